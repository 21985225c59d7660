//! Replies in the form of Messages.

use art_core::FinishReason;
use serde_json::{Value, json};

use super::call_id;
use crate::strict::{Block, Content, Frames, Turn, json::typed_event};

pub(super) fn whole(turn: &Turn) -> Value {
    let blocks = turn.blocks.iter().map(|block| {
        let mut filled = empty_block(block);
        match block.content {
            Content::Text => filled["text"] = block.text().into(),
            Content::Thinking => {
                filled["thinking"] = block.text().into();
                filled["signature"] = block.signature().into();
            }
            Content::Call(_) => filled["input"] = block.arguments(),
        }
        filled
    });
    let mut message = opened(turn);
    message["content"] = blocks.collect();
    message["stop_reason"] = stop_reason(turn).into();
    message["usage"]["output_tokens"] = turn.usage.output_tokens.into();
    message
}

pub(super) fn streamed(turn: &Turn) -> Frames {
    let mut events = vec![json!({"type": "message_start", "message": opened(turn)}), json!({"type": "ping"})];
    for (index, block) in turn.blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty_block(block)}));
        events
            .extend(deltas(block).map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"output_tokens": turn.usage.output_tokens});
    let closing = [
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason(turn)}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    Frames::sse(events.iter().map(typed_event).collect(), closing.iter().map(typed_event).collect())
}

/// Its output count is a running total, and its input count leaves out the cache.
fn opened(turn: &Turn) -> Value {
    let read = turn.usage.cached_tokens;
    let written = turn.usage.cache_write_tokens;
    let uncached = |all: u64| all.saturating_sub(read.unwrap_or(0)).saturating_sub(written.unwrap_or(0));
    json!({
        "id": format!("msg_{}", turn.id),
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": [],
        "stop_reason": null,
        "usage": {
            "input_tokens": turn.usage.input_tokens.map(uncached),
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": turn.usage.output_tokens.map(|all| all.min(1)),
        },
    })
}

fn empty_block(block: &Block) -> Value {
    match &block.content {
        Content::Text => json!({"type": "text", "text": ""}),
        Content::Thinking => json!({"type": "thinking", "thinking": "", "signature": ""}),
        Content::Call(name) => json!({"type": "tool_use", "id": call_id(block), "name": name, "input": {}}),
    }
}

fn deltas(block: &Block) -> impl Iterator<Item = Value> {
    let signature = json!({"type": "signature_delta", "signature": block.signature()});
    let pieces = block.pieces.iter().map(|piece| match block.content {
        Content::Text => json!({"type": "text_delta", "text": piece}),
        Content::Thinking => json!({"type": "thinking_delta", "thinking": piece}),
        Content::Call(_) => json!({"type": "input_json_delta", "partial_json": piece}),
    });
    pieces.chain((block.content == Content::Thinking).then_some(signature))
}

fn stop_reason(turn: &Turn) -> &str {
    match &turn.finish {
        FinishReason::Length => "max_tokens",
        FinishReason::ToolCalls => "tool_use",
        FinishReason::ContentFilter | FinishReason::Refusal => "refusal",
        FinishReason::Paused => "pause_turn",
        FinishReason::Other(word) => word,
        _ => "end_turn",
    }
}
