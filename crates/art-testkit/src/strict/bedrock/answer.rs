//! Replies in the form of Converse.

use art_core::FinishReason;
use serde_json::{Value, json};

use super::call_id;
use crate::strict::{Block, Content, Frames, Turn};

const STRING_HEADER: u8 = 7;
/// Two lengths and two checksums.
const FRAMING_BYTES: usize = 16;

pub(super) fn whole(turn: &Turn) -> Value {
    let blocks = turn.blocks.iter().map(|block| match &block.content {
        Content::Text => json!({"text": block.text()}),
        Content::Thinking => {
            json!({"reasoningContent": {"reasoningText": {"text": block.text(), "signature": block.signature()}}})
        }
        Content::Call(name) => {
            json!({"toolUse": {"toolUseId": call_id(block), "name": name, "input": block.arguments()}})
        }
    });
    json!({
        "output": {"message": {"role": "assistant", "content": blocks.collect::<Value>()}},
        "stopReason": stop_reason(turn),
        "usage": usage(turn),
        "metrics": {"latencyMs": 1},
    })
}

pub(super) fn streamed(turn: &Turn) -> Frames {
    let mut content = vec![frame("messageStart", &json!({"role": "assistant"}))];
    for (index, block) in turn.blocks.iter().enumerate() {
        if let Content::Call(name) = &block.content {
            let start = json!({"toolUse": {"toolUseId": call_id(block), "name": name}});
            content.push(frame("contentBlockStart", &json!({"contentBlockIndex": index, "start": start})));
        }
        for (padding, delta) in (1..9).cycle().zip(deltas(block)) {
            let event = json!({"contentBlockIndex": index, "delta": delta, "p": "abcdefgh"[..padding]});
            content.push(frame("contentBlockDelta", &event));
        }
        content.push(frame("contentBlockStop", &json!({"contentBlockIndex": index})));
    }
    let closing = vec![
        frame("messageStop", &json!({"stopReason": stop_reason(turn)})),
        frame("metadata", &json!({"usage": usage(turn), "metrics": {"latencyMs": 1}})),
    ];
    Frames::new("application/vnd.amazon.eventstream", content, closing)
}

/// An event's name and its payload, until [`message`] makes them binary.
pub(super) fn frame(name: &str, payload: &Value) -> String {
    format!("{name} {payload}")
}

/// Written by hand, so that it checks the library that the adapter reads it with.
pub(super) fn message(frame: &str) -> Vec<u8> {
    let (name, payload) = frame.split_once(' ').unwrap_or((frame, ""));
    let (kind, name_header) =
        if name.ends_with("Exception") { ("exception", ":exception-type") } else { ("event", ":event-type") };
    let mut headers = Vec::new();
    for (name, value) in [(name_header, name), (":content-type", "application/json"), (":message-type", kind)] {
        headers.push(name.len() as u8);
        headers
            .extend(name.bytes().chain([STRING_HEADER]).chain((value.len() as u16).to_be_bytes()).chain(value.bytes()));
    }
    let lengths = [headers.len() + payload.len() + FRAMING_BYTES, headers.len()];
    let mut bytes = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes.extend(headers.into_iter().chain(payload.bytes()));
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

fn deltas(block: &Block) -> impl Iterator<Item = Value> {
    let signature = json!({"reasoningContent": {"signature": block.signature()}});
    let pieces = block.pieces.iter().map(|piece| match block.content {
        Content::Text => json!({"text": piece}),
        Content::Thinking => json!({"reasoningContent": {"text": piece}}),
        Content::Call(_) => json!({"toolUse": {"input": piece}}),
    });
    pieces.chain((block.content == Content::Thinking).then_some(signature))
}

/// Its input count leaves out the cache.
fn usage(turn: &Turn) -> Value {
    let Some((input, output)) = turn.tokens() else { return Value::Null };
    let read = turn.usage.cached_tokens.unwrap_or(0);
    let written = turn.usage.cache_write_tokens.unwrap_or(0);
    json!({
        "inputTokens": input.saturating_sub(read).saturating_sub(written),
        "outputTokens": output,
        "totalTokens": input.saturating_add(output),
        "cacheReadInputTokens": turn.usage.cached_tokens,
        "cacheWriteInputTokens": turn.usage.cache_write_tokens,
    })
}

fn stop_reason(turn: &Turn) -> &str {
    match &turn.finish {
        FinishReason::Length => "max_tokens",
        FinishReason::ToolCalls => "tool_use",
        FinishReason::ContentFilter | FinishReason::Refusal => "content_filtered",
        FinishReason::Other(word) => word,
        _ => "end_turn",
    }
}
