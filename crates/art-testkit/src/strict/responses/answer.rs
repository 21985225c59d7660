//! Replies in the form of Responses.

use art_core::FinishReason;
use serde_json::{Value, json};

use super::{call_id, item_id};
use crate::strict::{
    Block, Content, Frames, Turn,
    json::{items, text, typed_event},
};

pub(super) fn whole(turn: &Turn) -> Value {
    let reason = match &turn.finish {
        FinishReason::Length => Some("max_output_tokens"),
        FinishReason::ContentFilter | FinishReason::Refusal => Some("content_filter"),
        FinishReason::Other(word) => Some(word.as_str()),
        _ => None,
    };
    let mut response = opened(turn);
    response["status"] = if reason.is_some() { "incomplete" } else { "completed" }.into();
    response["incomplete_details"] = reason.map(|reason| json!({"reason": reason})).into();
    response["output"] = turn.blocks.iter().map(|block| item(turn, block)).collect();
    response["usage"] = usage(turn).into();
    response
}

pub(super) fn streamed(turn: &Turn) -> Frames {
    let mut events = vec![json!({"type": "response.created", "response": opened(turn)})];
    for (index, block) in turn.blocks.iter().enumerate() {
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": empty_item(block)}));
        events.extend(block.pieces.iter().map(|piece| delta(index, block, piece)));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item(turn, block)}));
    }
    let response = whole(turn);
    events.push(json!({"type": format!("response.{}", text(&response["status"])), "response": response}));
    let numbered = events.into_iter().enumerate().map(|(number, mut event)| {
        event["sequence_number"] = number.into();
        typed_event(&event)
    });
    let mut content: Vec<_> = numbered.collect();
    let closing = content.split_off(content.len() - 1);
    Frames::sse(content, closing)
}

fn opened(turn: &Turn) -> Value {
    let id = format!("resp_{}", turn.id);
    json!({"id": id, "object": "response", "created_at": 0, "model": turn.model, "status": "in_progress", "output": []})
}

fn empty_item(block: &Block) -> Value {
    let id = item_id(block);
    match &block.content {
        Content::Text => json!({"type": "message", "id": id, "role": "assistant", "content": []}),
        Content::Thinking => json!({"type": "reasoning", "id": id, "summary": []}),
        Content::Call(name) => {
            json!({"type": "function_call", "id": id, "call_id": call_id(block), "name": name, "arguments": ""})
        }
    }
}

fn item(turn: &Turn, block: &Block) -> Value {
    let mut item = empty_item(block);
    match block.content {
        Content::Text => item["content"] = json!([{"type": "output_text", "text": block.text(), "annotations": []}]),
        Content::Thinking => item["summary"] = json!([{"type": "summary_text", "text": block.text()}]),
        Content::Call(_) => item["arguments"] = block.text().into(),
    }
    if block.content != Content::Thinking {
        item["status"] = "completed".into();
    } else if items(&turn.request.body["include"]).iter().any(|wanted| wanted == "reasoning.encrypted_content") {
        item["encrypted_content"] = block.signature().into();
    }
    item
}

fn delta(index: usize, block: &Block, piece: &str) -> Value {
    let mut event = match block.content {
        Content::Text => json!({"type": "response.output_text.delta", "content_index": 0}),
        Content::Thinking => json!({"type": "response.reasoning_summary_text.delta", "summary_index": 0}),
        Content::Call(_) => json!({"type": "response.function_call_arguments.delta"}),
    };
    event["item_id"] = item_id(block).into();
    event["output_index"] = index.into();
    event["delta"] = piece.into();
    event
}

fn usage(turn: &Turn) -> Option<Value> {
    let (input, output) = turn.tokens()?;
    Some(json!({
        "input_tokens": input,
        "output_tokens": output,
        "total_tokens": input.saturating_add(output),
        "input_tokens_details": {"cached_tokens": turn.usage.cached_tokens},
        "output_tokens_details": {"reasoning_tokens": turn.usage.reasoning_tokens},
    }))
}
