//! Synthetic text streams of each wire, with the fields that its real server changes from event to event.

use workload::{Wire, text};

pub const SSE: &str = "text/event-stream; charset=utf-8";

pub struct Events {
    pub content_type: &'static str,
    pub start: Vec<String>,
    pub tokens: Vec<String>,
    pub end: Vec<String>,
}

impl Events {
    /// A reply of `length` tokens.
    pub fn text(wire: Wire, length: usize) -> Self {
        match wire {
            Wire::Chat | Wire::ChatObfuscated | Wire::ChatIrregular => super::chat::text(wire, length),
            Wire::Responses => responses(length),
            Wire::Anthropic => anthropic(length),
            Wire::Gemini => gemini(length),
            Wire::Ollama => ollama(length),
        }
    }
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Up to 15 random characters.
pub fn padding(index: usize) -> String {
    let random = text::scatter(index + 1_000_000);
    format!("{random:016x}")[..random as usize % 16].into()
}

/// An event for each token, from its index and its JSON.
fn each_token(length: usize, event: impl Fn(usize, String) -> String) -> Vec<String> {
    text::tokens().take(length).enumerate().map(|(index, token)| event(index, quoted(token))).collect()
}

fn named(name: &str, fields: &str) -> String {
    format!("event: {name}\ndata: {{\"type\":\"{name}\"{fields}}}\n\n")
}

fn responses(length: usize) -> Events {
    const ITEM: &str = "msg_0a7c41d9e2b85f360068f1c2d4a9b08197a3e5c7d1f02b64c8";
    let event = |name: &str, number: usize, fields: String| {
        named(&format!("response.{name}"), &format!(r#","sequence_number":{number},{fields}"#))
    };
    let item = |status: &str, content: &str| {
        format!(r#"{{"id":"{ITEM}","type":"message","status":"{status}","content":[{content}],"role":"assistant"}}"#)
    };
    let response = |status: &str, output: &str, usage: &str| {
        format!(
            r#""response":{{"id":"resp_0a7c41d9e2b85f36","object":"response","status":"{status}","error":null,"model":"gpt-4o-mini-2024-07-18","output":[{output}],"usage":{usage}}}"#
        )
    };
    let part = |text: &str| format!(r#"{{"type":"output_text","annotations":[],"logprobs":[],"text":{text}}}"#);
    let place = format!(r#""item_id":"{ITEM}","output_index":0,"content_index":0"#);
    let text = quoted(&text::reply(length));
    let whole = item("completed", &part(&text));
    let usage = format!(r#"{{"input_tokens":25,"output_tokens":{length},"total_tokens":{}}}"#, length + 25);
    Events {
        content_type: SSE,
        start: vec![
            event("created", 0, response("in_progress", "", "null")),
            event("output_item.added", 1, format!(r#""output_index":0,"item":{}"#, item("in_progress", ""))),
            event("content_part.added", 2, format!(r#"{place},"part":{}"#, part("\"\""))),
        ],
        tokens: each_token(length, |index, token| {
            let fields = format!(r#"{place},"delta":{token},"logprobs":[],"obfuscation":"{}""#, padding(index));
            event("output_text.delta", index + 3, fields)
        }),
        end: vec![
            event("output_text.done", length + 3, format!(r#"{place},"text":{text},"logprobs":[]"#)),
            event("content_part.done", length + 4, format!(r#"{place},"part":{}"#, part(&text))),
            event("output_item.done", length + 5, format!(r#""output_index":0,"item":{whole}"#)),
            event("completed", length + 6, response("completed", &whole, &usage)),
        ],
    }
}

fn anthropic(length: usize) -> Events {
    let message = r#","message":{"id":"msg_01XFDUDYJgAACzvnptvVoYEL","type":"message","role":"assistant","model":"claude-haiku-4-5","content":[],"stop_reason":null,"usage":{"input_tokens":25,"output_tokens":1}}"#;
    let stop = format!(r#","delta":{{"stop_reason":"end_turn"}},"usage":{{"output_tokens":{length}}}"#);
    Events {
        content_type: SSE,
        start: vec![
            named("message_start", message),
            named("content_block_start", r#","index":0,"content_block":{"type":"text","text":""}"#),
            named("ping", ""),
        ],
        tokens: each_token(length, |index, token| {
            let spaces = " ".repeat(padding(index).len());
            named(
                "content_block_delta",
                &format!(r#","index":0,"delta":{{"type":"text_delta","text":{token}}}{spaces}"#),
            )
        }),
        end: vec![
            named("content_block_stop", r#","index":0"#),
            named("message_delta", &stop),
            named("message_stop", ""),
        ],
    }
}

fn gemini(length: usize) -> Events {
    let event = |count: usize, token: &str, finish: &str| {
        let candidate =
            format!(r#"{{"content": {{"parts": [{{"text": {token}}}],"role": "model"}},{finish}"index": 0}}"#);
        let usage = format!(
            r#"{{"promptTokenCount": 25,"candidatesTokenCount": {count},"totalTokenCount": {},"promptTokensDetails": [{{"modality": "TEXT","tokenCount": 25}}]}}"#,
            count + 25
        );
        let model = r#""modelVersion": "gemini-2.5-flash","responseId": "Qx7paK3dLsWmz7IP4c2XoQk""#;
        format!("data: {{\"candidates\": [{candidate}],\"usageMetadata\": {usage},{model}}}\r\n\r\n")
    };
    Events {
        content_type: SSE,
        start: Vec::new(),
        tokens: each_token(length, |index, token| event(index + 1, &token, "")),
        end: vec![event(length, "\"\"", r#""finishReason": "STOP","#)],
    }
}

fn ollama(length: usize) -> Events {
    let line = |index: usize, token: &str, end: &str| {
        let micros = index * 12_347;
        let time = format!("2026-01-05T10:00:{:02}.{:06}Z", micros / 1_000_000 % 60, micros % 1_000_000);
        let message = format!(r#"{{"role":"assistant","content":{token}}}"#);
        format!("{{\"model\":\"qwen3:8b\",\"created_at\":\"{time}\",\"message\":{message},{end}}}\n")
    };
    let done = format!(r#""done":true,"done_reason":"stop","prompt_eval_count":25,"eval_count":{length}"#);
    Events {
        content_type: "application/x-ndjson",
        start: Vec::new(),
        tokens: each_token(length, |index, token| line(index, &token, r#""done":false"#)),
        end: vec![line(length, "\"\"", &done)],
    }
}
