//! Carries a folder's tokenizer, chat template and end tokens into GGUF metadata.

use std::path::Path;

use art_core::Result;
use candle_core::quantized::gguf_file::Value as Gguf;
use serde_json::Value;

use super::{CONFIG, read_json, read_text};
use crate::{
    gguf::{BOS_TOKEN, CHAT_TEMPLATE, END_TOKENS, EOS_TOKEN, TOKENIZER_JSON},
    text::{ChatTemplate, parse_tokenizer},
};

pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const GENERATION_CONFIG: &str = "generation_config.json";
pub(crate) const TEMPLATE: &str = "chat_template.jinja";

pub(super) fn metadata(folder: &Path) -> Result<Vec<(String, Gguf)>> {
    let optional = |name| if folder.join(name).exists() { read_json(&folder.join(name)) } else { Ok(Value::Null) };
    let config = optional(CONFIG)?;
    let generation = optional(GENERATION_CONFIG)?;
    let settings = optional(TOKENIZER_CONFIG)?;
    let template = chat_template(folder, &settings)?;
    ChatTemplate::new(template.as_deref(), "", "")?;
    let json = read_text(&folder.join(TOKENIZER))?;
    let tokenizer = parse_tokenizer(&json)?;

    let ids = |role: &str| -> Vec<Gguf> {
        let named = settings[role].as_str().or(settings[role]["content"].as_str());
        let numbered = [&generation, &config].into_iter().flat_map(|file| token_ids(&file[format!("{role}_id")]));
        named.and_then(|token| tokenizer.token_to_id(token)).into_iter().chain(numbered).map(Gguf::U32).collect()
    };
    let (starts, ends) = (ids("bos_token"), ids("eos_token"));
    let entries = [
        // Other programs can load the weights, but find no vocabulary in the form that they read.
        ("tokenizer.ggml.model", Some(Gguf::String("no_vocab".into()))),
        (TOKENIZER_JSON, Some(Gguf::String(json))),
        (CHAT_TEMPLATE, template.map(Gguf::String)),
        (BOS_TOKEN, starts.first().cloned()),
        (EOS_TOKEN, ends.first().cloned()),
        (END_TOKENS, Some(Gguf::Array(ends))),
    ];
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect())
}

/// One id or a list of them.
fn token_ids(value: &Value) -> Vec<u32> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(|id| id.as_u64()?.try_into().ok()).collect()
}

fn chat_template(folder: &Path, settings: &Value) -> Result<Option<String>> {
    if folder.join(TEMPLATE).exists() {
        return read_text(&folder.join(TEMPLATE)).map(Some);
    }
    let stated = &settings["chat_template"];
    let default = stated.as_array().into_iter().flatten().find(|entry| entry["name"] == "default");
    Ok(default.map_or(stated, |entry| &entry["template"]).as_str().map(String::from))
}
