//! Thinking that is valid only after the system prompt, tools and messages that led to it.

use art_core::Result;
use serde_json::{Value, json};

use crate::strict::{
    Turn, WireRequest,
    json::{is_of, items, text},
};

const BETA: &str = "thinking-binding-controls-2026-08-01";
const MODELS: &[&str] = &[
    "claude-fable-5-1",
    "claude-fable-5-2",
    "claude-haiku-5-5",
    "claude-mythos-5-2",
    "claude-opus-5-5",
    "claude-sonnet-5-5",
];

pub(super) fn binds(body: &Value) -> bool {
    is_of(text(&body["model"]), MODELS)
}

pub(super) fn check(request: &WireRequest, earlier: &[Turn]) -> Result<()> {
    let body = &request.body;
    let binding = &request.body["thinking"]["block_binding"];
    let has_beta = request.headers.get("anthropic-beta").is_some_and(|betas| betas.contains(BETA));
    require!(
        binding.is_null() || has_beta && body["thinking"]["type"] == "adaptive",
        "thinking.block_binding: Extra inputs are not permitted"
    );
    if !binds(body) || binding["prefix_mismatch_behavior"] == "drop_block" {
        return Ok(());
    }
    let messages = items(&body["messages"]);
    for (index, message) in messages.iter().enumerate() {
        let is_replayed = |turn: &&Turn| {
            let mut signatures = items(&message["content"]).iter().map(|block| &block["signature"]);
            signatures.any(|signature| turn.blocks.iter().any(|issued| *signature == issued.signature()))
        };
        let Some(first) = earlier.iter().find(is_replayed).map(|turn| &turn.request.body) else { continue };
        require!(
            prefix(body, &messages[..index]) == prefix(first, items(&first["messages"])),
            "messages.{index}.content.0: The block is bound to a different conversation"
        );
    }
    Ok(())
}

fn prefix(body: &Value, messages: &[Value]) -> Value {
    let mut prefix = json!([body["system"], body["tools"], messages]);
    remove_cache_marks(&mut prefix);
    prefix
}

fn remove_cache_marks(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_cache_marks),
        Value::Object(fields) => {
            fields.remove("cache_control");
            fields.values_mut().for_each(remove_cache_marks);
        }
        _ => {}
    }
}
