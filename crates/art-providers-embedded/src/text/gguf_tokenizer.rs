//! Rebuilds a tokenizer from the vocabulary in a GGUF file, by way of the `tokenizer.json` that it came from.

use std::collections::HashMap;

use art_core::Result;
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use super::parse_tokenizer;
use crate::{
    error::{malformed, unsupported},
    gguf::Metadata,
};

// The values of `tokenizer.ggml.token_type`.
const NORMAL: usize = 1;
const UNKNOWN: usize = 2;
const CONTROL: usize = 3;
const USER_DEFINED: usize = 4;

const LLAMA3_WORDS: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
);

struct Vocabulary<'a> {
    tokens: Vec<&'a str>,
    kinds: Vec<usize>,
    ids: HashMap<&'a str, usize>,
}

pub(super) fn build(metadata: &Metadata) -> Result<Tokenizer> {
    let tokens = metadata.texts("tokenizer.ggml.tokens");
    let ids = tokens.iter().copied().zip(0..).collect();
    let vocabulary = Vocabulary { tokens, ids, kinds: metadata.counts("tokenizer.ggml.token_type") };
    let mut description = match metadata.text("tokenizer.ggml.model") {
        _ if vocabulary.tokens.is_empty() => return Err(malformed("it holds no tokenizer")),
        Some("gpt2") => byte_level(metadata, &vocabulary)?,
        Some("llama") => sentencepiece(metadata, &vocabulary),
        other => return Err(unsupported(format!("its tokenizer is of the kind `{}`", other.unwrap_or("unnamed")))),
    };
    description["added_tokens"] = added_tokens(&vocabulary);
    parse_tokenizer(&description.to_string())
}

fn added_tokens(vocabulary: &Vocabulary<'_>) -> Value {
    let tokens = vocabulary.tokens.iter().zip(&vocabulary.kinds).enumerate();
    let added = tokens.filter(|(_, (_, kind))| matches!(**kind, UNKNOWN | CONTROL | USER_DEFINED));
    let entries = added.map(|(id, (token, &kind))| {
        json!({
            "id": id, "content": token, "special": kind != USER_DEFINED,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    entries.collect()
}

fn byte_level(metadata: &Metadata, vocabulary: &Vocabulary<'_>) -> Result<Value> {
    let bytes = |split: bool| json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": split });
    let (steps, whole_words) = match metadata.text("tokenizer.ggml.pre").unwrap_or("default") {
        "default" | "gpt-2" => (json!([bytes(true)]), false),
        "smollm" | "starcoder" => (json!([{ "type": "Digits", "individual_digits": true }, bytes(true)]), false),
        name @ ("llama3" | "llama-v3" | "llama-bpe" | "smaug-bpe") => {
            let pattern = json!({ "Regex": LLAMA3_WORDS });
            let words = json!({ "type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": false });
            (json!([words, bytes(false)]), name != "smaug-bpe")
        }
        other => return Err(unsupported(format!("its pre-tokenizer is `{other}`; use the model's safetensors"))),
    };
    let merges = metadata.texts("tokenizer.ggml.merges");
    Ok(json!({
        "pre_tokenizer": { "type": "Sequence", "pretokenizers": steps },
        "decoder": bytes(true),
        "model": { "type": "BPE", "vocab": vocabulary.ids, "merges": merges, "ignore_merges": whole_words },
    }))
}

fn sentencepiece(metadata: &Metadata, vocabulary: &Vocabulary<'_>) -> Value {
    let replace = |from: &str, to: &str| json!({ "type": "Replace", "pattern": { "String": from }, "content": to });
    let mut normalizers = vec![replace(" ", "▁")];
    let mut decoders = vec![replace("▁", " "), json!({ "type": "ByteFallback" }), json!({ "type": "Fuse" })];
    if metadata.flag("tokenizer.ggml.add_space_prefix").unwrap_or(true) {
        normalizers.push(json!({ "type": "Prepend", "prepend": "▁" }));
        decoders.push(json!({ "type": "Strip", "content": " ", "start": 1, "stop": 0 }));
    }
    let merges = merges_by_score(vocabulary, &metadata.floats("tokenizer.ggml.scores"));
    json!({
        "normalizer": { "type": "Sequence", "normalizers": normalizers },
        "decoder": { "type": "Sequence", "decoders": decoders },
        "model": { "type": "BPE", "vocab": vocabulary.ids, "merges": merges, "byte_fallback": true },
    })
}

/// SentencePiece joins whichever neighbours make the token with the best score; BPE wants that as a list of pairs.
fn merges_by_score<'a>(vocabulary: &Vocabulary<'a>, scores: &[f32]) -> Vec<(&'a str, &'a str)> {
    let is_normal = |id: &usize| vocabulary.kinds.get(*id).is_none_or(|&kind| kind == NORMAL);
    let score = |id: usize| scores.get(id).copied().unwrap_or_default();
    let mut ranked: Vec<_> = (0..vocabulary.tokens.len()).filter(is_normal).collect();
    ranked.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
    let splits = |token: &'a str| token.char_indices().skip(1).map(move |(at, _)| token.split_at(at));
    let pairs = ranked.into_iter().flat_map(|id| splits(vocabulary.tokens[id]));
    pairs.filter(|(left, right)| vocabulary.ids.contains_key(left) && vocabulary.ids.contains_key(right)).collect()
}
