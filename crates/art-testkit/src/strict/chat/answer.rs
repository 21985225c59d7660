//! Replies in the form of Chat Completions.

use art_core::FinishReason;
use serde_json::{Value, json};

use super::ChatHost;
use crate::strict::{Block, Content, Frames, Turn, json::data_event};

pub(super) fn whole(host: ChatHost, turn: &Turn) -> Value {
    let text = turn.joined(&Content::Text);
    let thinking = turn.joined(&Content::Thinking);
    let mut message = json!({"role": "assistant", "content": (!text.is_empty()).then_some(text)});
    if !thinking.is_empty() {
        message[reasoning_field(host)] = thinking.into();
    }
    if let Some(details) = reasoning_details(host, turn) {
        message["reasoning_details"] = details;
    }
    let calls = turn.calls().enumerate().map(|(index, (block, name))| call(host, index, block, name, &block.text()));
    if turn.calls().next().is_some() {
        message["tool_calls"] = calls.collect();
    }
    let choice = json!({"index": 0, "message": message, "finish_reason": finish(turn)});
    envelope(turn, "chat.completion", &json!([choice]), usage(turn))
}

pub(super) fn streamed(host: ChatHost, turn: &Turn) -> Frames {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let mut index = 0;
    for block in &turn.blocks {
        let pieces = block.pieces.iter();
        match &block.content {
            Content::Text => deltas.extend(pieces.map(|piece| json!({"content": piece}))),
            Content::Thinking => deltas.extend(pieces.map(|piece| json!({reasoning_field(host): piece}))),
            Content::Call(name) => {
                deltas.push(json!({"tool_calls": [call(host, index, block, name, "")]}));
                deltas
                    .extend(pieces.map(|it| json!({"tool_calls": [{"index": index, "function": {"arguments": it}}]})));
                index += 1;
            }
        }
    }
    deltas.extend(reasoning_details(host, turn).map(|details| json!({"reasoning_details": details})));

    let chunk = |choices: Value, usage| data_event(&envelope(turn, "chat.completion.chunk", &choices, usage));
    let content = deltas.iter().map(|delta| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), None));
    let mut closing = vec![chunk(json!([{"index": 0, "delta": {}, "finish_reason": finish(turn)}]), None)];
    let reports_unasked = matches!(host, ChatHost::Mistral | ChatHost::OpenRouter);
    if reports_unasked || turn.request.body["stream_options"]["include_usage"] == true {
        closing.extend(usage(turn).map(|usage| chunk(json!([]), Some(usage))));
    }
    closing.push("data: [DONE]\n\n".into());
    Frames::sse(content.collect(), closing)
}

fn envelope(turn: &Turn, object: &str, choices: &Value, usage: Option<Value>) -> Value {
    let id = format!("chatcmpl-{}", turn.id);
    json!({"id": id, "object": object, "created": 0, "model": turn.model, "choices": choices, "usage": usage})
}

fn call(host: ChatHost, index: usize, block: &Block, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    let mut call = json!({"index": index, "id": host.call_id(block), "type": "function", "function": function});
    if host == ChatHost::Gemini && index == 0 {
        call["extra_content"] = json!({"google": {"thought_signature": block.signature()}});
    }
    call
}

fn reasoning_field(host: ChatHost) -> &'static str {
    if host == ChatHost::OpenRouter { "reasoning" } else { "reasoning_content" }
}

fn reasoning_details(host: ChatHost, turn: &Turn) -> Option<Value> {
    let (call, _) = turn.calls().next().filter(|_| host == ChatHost::OpenRouter)?;
    Some(json!([{
        "type": "reasoning.encrypted",
        "data": call.signature(),
        "id": host.call_id(call),
        "format": "google-gemini-v1",
        "index": 0,
    }]))
}

fn finish(turn: &Turn) -> &str {
    match &turn.finish {
        FinishReason::Length => "length",
        FinishReason::ToolCalls => "tool_calls",
        FinishReason::ContentFilter | FinishReason::Refusal => "content_filter",
        FinishReason::Other(word) => word,
        _ => "stop",
    }
}

fn usage(turn: &Turn) -> Option<Value> {
    let (input, output) = turn.tokens()?;
    Some(json!({
        "prompt_tokens": input,
        "completion_tokens": output,
        "total_tokens": input.saturating_add(output),
        "prompt_tokens_details": {"cached_tokens": turn.usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": turn.usage.reasoning_tokens},
    }))
}
