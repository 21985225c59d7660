//! Synthetic Chat Completions replies, with the fields that OpenAI sends.

use workload::{
    Wire, text,
    tools::{self, Arguments},
};

use super::wires::{Events, SSE, padding, quoted};

const ID: &str = "chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG";
const COMMON: &str = r#""created":1767607200,"model":"gpt-4o-mini-2024-07-18","service_tier":"default","system_fingerprint":"fp_560af6e559""#;
/// What the model says before it calls a tool.
const PREFACE_TOKENS: usize = 10;
const ARGUMENT_PIECE_BYTES: usize = 6;

pub fn text(wire: Wire, length: usize) -> Events {
    let token = |(index, token)| {
        let choice = choice(&format!(r#"{{"content":{}}}"#, quoted(token)), "null");
        match wire {
            Wire::ChatObfuscated => chunk(ID, &format!(r#"{choice},"obfuscation":"{}""#, padding(index))),
            Wire::ChatIrregular => chunk(&format!("chatcmpl-{:029x}", text::scatter(index)), &choice),
            _ => chunk(ID, &choice),
        }
    };
    Events {
        content_type: SSE,
        start: vec![delta(r#"{"role":"assistant","content":"","refusal":null}"#)],
        tokens: text::tokens().take(length).enumerate().map(token).collect(),
        end: end("stop", length),
    }
}

/// A few words, then one call with its arguments in pieces.
pub fn tool_call(step: usize) -> Events {
    let mut events = text(Wire::Chat, PREFACE_TOKENS);
    let (id, name) = (format!("call_{:024x}", text::scatter(step)), tools::name(step));
    events.tokens.push(delta(&format!(
        r#"{{"tool_calls":[{{"index":0,"id":"{id}","type":"function","function":{{"name":"{name}","arguments":""}}}}]}}"#
    )));
    let arguments = serde_json::json!(Arguments::of_step(step)).to_string();
    for piece in arguments.as_bytes().chunks(ARGUMENT_PIECE_BYTES) {
        let piece = quoted(&String::from_utf8_lossy(piece));
        events.tokens.push(delta(&format!(r#"{{"tool_calls":[{{"index":0,"function":{{"arguments":{piece}}}}}]}}"#)));
    }
    Events { end: end("tool_calls", events.tokens.len()), ..events }
}

pub fn whole(length: usize) -> String {
    let (content, usage) = (quoted(&text::reply(length)), usage(length));
    let message = format!(r#"{{"role":"assistant","content":{content},"refusal":null,"annotations":[]}}"#);
    let choice = format!(r#"{{"index":0,"message":{message},"logprobs":null,"finish_reason":"stop"}}"#);
    format!(r#"{{"id":"{ID}","object":"chat.completion",{COMMON},"choices":[{choice}],"usage":{usage}}}"#)
}

fn end(reason: &str, length: usize) -> Vec<String> {
    let totals = format!(r#""choices":[],"usage":{}"#, usage(length));
    vec![chunk(ID, &choice("{}", &quoted(reason))), chunk(ID, &totals), "data: [DONE]\n\n".into()]
}

fn usage(length: usize) -> String {
    let details = r#""prompt_tokens_details":{"cached_tokens":0,"audio_tokens":0},"completion_tokens_details":{"reasoning_tokens":0,"audio_tokens":0,"accepted_prediction_tokens":0,"rejected_prediction_tokens":0}"#;
    format!(r#"{{"prompt_tokens":25,"completion_tokens":{length},"total_tokens":{},{details}}}"#, length + 25)
}

fn delta(delta: &str) -> String {
    chunk(ID, &choice(delta, "null"))
}

fn choice(delta: &str, reason: &str) -> String {
    format!(r#""choices":[{{"index":0,"delta":{delta},"logprobs":null,"finish_reason":{reason}}}],"usage":null"#)
}

fn chunk(id: &str, fields: &str) -> String {
    format!("data: {{\"id\":\"{id}\",\"object\":\"chat.completion.chunk\",{COMMON},{fields}}}\n\n")
}
