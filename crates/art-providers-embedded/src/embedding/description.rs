//! What a model's JSON files say about it.

use std::path::Path;

use art_core::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    convert::{CONFIG, TOKENIZER, TOKENIZER_CONFIG, read_json},
    error::{malformed, unsupported},
    hub::Layout,
};

const MODULES: &str = "modules.json";
const POOLING: &str = "1_Pooling/config.json";
const INPUT: &str = "sentence_bert_config.json";
const PROMPTS: &str = "config_sentence_transformers.json";

pub(super) const LAYOUT: Layout = Layout {
    required: &[CONFIG, MODULES, POOLING, TOKENIZER],
    optional: &[INPUT, PROMPTS, TOKENIZER_CONFIG],
    check_config: |folder| Shape::read(folder).map(drop),
    advice: "name a sentence-transformers model with safetensors weights",
};

pub(super) struct Description {
    pub(super) shape: Shape,
    pub(super) pooling: Pooling,
    pub(super) normalizes: bool,
    pub(super) lowercases: bool,
    /// Special tokens included.
    pub(super) most_tokens: usize,
    pub(super) query_prompt: String,
    pub(super) document_prompt: String,
}

pub(super) enum Pooling {
    Mean,
    FirstToken,
}

#[derive(Clone, Deserialize)]
pub(super) struct Shape {
    pub(super) vocab_size: usize,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) num_attention_heads: usize,
    pub(super) max_position_embeddings: usize,
    pub(super) type_vocab_size: usize,
    pub(super) layer_norm_eps: f32,
}

impl Description {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let shape = Shape::read(folder)?;
        let optional = |name| if folder.join(name).exists() { read_json(&folder.join(name)) } else { Ok(Value::Null) };
        let input = optional(INPUT)?;
        let prompts = optional(PROMPTS)?;
        let stated = input["max_seq_length"].as_u64().or(optional(TOKENIZER_CONFIG)?["model_max_length"].as_u64());
        let prompt = |names: &[&str]| {
            let mut candidates = names.iter().copied().chain(prompts["default_prompt_name"].as_str());
            candidates.find_map(|name| prompts["prompts"][name].as_str()).unwrap_or_default().to_owned()
        };
        Ok(Self {
            normalizes: normalizes(&read_json(&folder.join(MODULES))?)?,
            pooling: pooling(&read_json(&folder.join(POOLING))?)?,
            lowercases: input["do_lower_case"] == true,
            most_tokens: stated.map_or(usize::MAX, |tokens| tokens as usize).min(shape.max_position_embeddings),
            query_prompt: prompt(&["query"]),
            document_prompt: prompt(&["document", "passage", "corpus"]),
            shape,
        })
    }
}

impl Shape {
    fn read(folder: &Path) -> Result<Self> {
        let config = read_json(&folder.join(CONFIG))?;
        for (key, only) in [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")] {
            if let Some(other) = config[key].as_str().filter(|&value| value != only) {
                let advice = "serve it with Ollama or llama-server";
                return Err(unsupported(format!(
                    "its {key} is `{other}`, and only `{only}` embeds in process; {advice}"
                )));
            }
        }
        let shape = Self::deserialize(config).map_err(|error| malformed(format!("its {CONFIG} is wrong: {error}")))?;
        let has_zero = [shape.hidden_size, shape.intermediate_size, shape.type_vocab_size].contains(&0);
        if has_zero || !shape.hidden_size.is_multiple_of(shape.num_attention_heads) {
            return Err(malformed(format!("the sizes in its {CONFIG} do not fit together")));
        }
        Ok(shape)
    }
}

/// A module that is left out would change every vector, so any other list is refused.
fn normalizes(modules: &Value) -> Result<bool> {
    let classes = modules.as_array().into_iter().flatten().map(|module| module["type"].as_str().unwrap_or_default());
    let names: Vec<_> = classes.filter_map(|class| class.rsplit('.').next()).collect();
    match names[..] {
        ["Transformer", "Pooling"] => Ok(false),
        ["Transformer", "Pooling", "Normalize"] => Ok(true),
        _ => Err(unsupported(format!("its modules are {names:?}; only Transformer, Pooling and Normalize run here"))),
    }
}

/// Older files have a flag for each mode, and newer ones name it.
fn pooling(config: &Value) -> Result<Pooling> {
    let flags = config.as_object().into_iter().flatten().filter(|(_, is_on)| **is_on == true);
    let flagged = flags.filter_map(|(name, _)| name.strip_prefix("pooling_mode_"));
    let modes: Vec<_> = flagged.chain(config["pooling_mode"].as_str()).collect();
    match modes[..] {
        _ if config["include_prompt"] == false => Err(unsupported("its pooling leaves out the prompt's tokens")),
        ["mean" | "mean_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::FirstToken),
        _ => Err(unsupported(format!("its pooling is {modes:?}; only the mean and the first token are taken here"))),
    }
}
