//! Replies in the form of `generateContent`.

use art_core::FinishReason;
use serde_json::{Value, json};

use super::signed_block;
use crate::strict::{Block, Content, Frames, Turn};

pub(super) fn whole(turn: &Turn) -> Value {
    finished(turn, turn.blocks.iter().map(|block| signed(turn, block, part(block, &block.text()))).collect())
}

pub(super) fn streamed(turn: &Turn) -> Frames {
    let mut parts = Vec::new();
    for block in &turn.blocks {
        if let Content::Call(_) = block.content {
            parts.push(signed(turn, block, part(block, "")));
            continue;
        }
        parts.extend(block.pieces.iter().map(|piece| part(block, piece)));
        if signed_block(turn) == Some(block) {
            parts.push(signed(turn, block, part(block, "")));
        }
    }
    let content = parts.into_iter().map(|part| event(&chunk(turn, vec![part])));
    Frames::sse(content.collect(), vec![event(&finished(turn, vec![json!({"text": ""})]))])
}

pub(super) fn event(data: &Value) -> String {
    format!("data: {data}\r\n\r\n")
}

fn part(block: &Block, text: &str) -> Value {
    match &block.content {
        Content::Text => json!({"text": text}),
        Content::Thinking => json!({"text": text, "thought": true}),
        Content::Call(name) => json!({"functionCall": {"name": name, "args": block.arguments()}}),
    }
}

fn signed(turn: &Turn, block: &Block, mut part: Value) -> Value {
    if signed_block(turn) == Some(block) {
        part["thoughtSignature"] = block.signature().into();
    }
    part
}

fn chunk(turn: &Turn, parts: Vec<Value>) -> Value {
    let candidate = json!({"content": {"role": "model", "parts": parts}, "index": 0});
    json!({"candidates": [candidate], "modelVersion": turn.model, "responseId": turn.id})
}

fn finished(turn: &Turn, parts: Vec<Value>) -> Value {
    let mut chunk = chunk(turn, parts);
    chunk["candidates"][0]["finishReason"] = match &turn.finish {
        FinishReason::Length => "MAX_TOKENS",
        FinishReason::ContentFilter | FinishReason::Refusal => "SAFETY",
        FinishReason::Other(word) => word,
        _ => "STOP",
    }
    .into();
    if let Some((input, output)) = turn.tokens() {
        chunk["usageMetadata"] = json!({
            "promptTokenCount": input,
            "candidatesTokenCount": output.saturating_sub(turn.usage.reasoning_tokens.unwrap_or(0)),
            "thoughtsTokenCount": turn.usage.reasoning_tokens,
            "cachedContentTokenCount": turn.usage.cached_tokens,
            "totalTokenCount": input.saturating_add(output),
        });
    }
    chunk
}
