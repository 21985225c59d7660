//! Tracing spans, named and attributed by OpenTelemetry's GenAI conventions.

use art_core::{
    Error, FinishReason, Message, Metadata, Part, Prompt, ProviderConfig, ThreadId, ToolCall, ToolOutput, Usage,
};
use serde_json::{Value, json};
use tracing::{Span, field::Empty, info_span};

use crate::{RunResult, state::RunState};

pub(crate) fn run(thread: &ThreadId, run: &RunState, model: &ProviderConfig) -> Span {
    let agent = run.current().name.as_deref().unwrap_or(run.settings().agent.name());
    info_span!(
        "invoke_agent",
        otel.name = format!("invoke_agent {agent}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = agent,
        gen_ai.conversation.id = thread.as_str(),
        gen_ai.provider.name = provider_name(model),
        gen_ai.request.model = model.model_id(),
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        art.cost.usd = Empty,
        art.cost.at_least_usd = Empty,
        art.trace_id = run.trace_id.as_str(),
        art.status = Empty,
        "error.type" = Empty,
    )
}

pub(crate) fn model_call(parent: &Span, thread: &ThreadId, run: &RunState, model: &ProviderConfig) -> Span {
    info_span!(
        parent: parent,
        "chat",
        otel.name = format!("chat {}", model.model_id()),
        otel.kind = "client",
        otel.status_code = Empty,
        gen_ai.operation.name = "chat",
        gen_ai.conversation.id = thread.as_str(),
        gen_ai.provider.name = provider_name(model),
        gen_ai.request.model = model.model_id(),
        gen_ai.request.temperature = run.settings().params.temperature,
        gen_ai.request.max_tokens = run.settings().params.max_tokens.map(i64::from),
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        art.cost.usd = Empty,
        art.cost.at_least_usd = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
        "error.type" = Empty,
    )
}

pub(crate) fn tool(parent: &Span, call: &ToolCall, with_content: bool) -> Span {
    info_span!(
        parent: parent,
        "execute_tool",
        otel.name = format!("execute_tool {}", call.name()),
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.name(),
        "gen_ai.tool.type" = "function",
        gen_ai.tool.call.id = call.id().as_str(),
        gen_ai.tool.call.arguments = with_content.then(|| call.arguments()),
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
    )
}

pub(crate) fn record_input(span: &Span, prompt: &Prompt) {
    record_json(span, "gen_ai.input.messages", || prompt.iter().map(message).collect());
}

pub(crate) fn record_output(span: &Span, reply: &Message, metadata: &Metadata) {
    record_json(span, "gen_ai.output.messages", || {
        let mut output = message(reply);
        output["finish_reason"] = match &metadata.finish {
            Some(FinishReason::ToolCalls) => "tool_call".into(),
            finish => finish.as_ref().map_or("stop".into(), finish_reason),
        };
        json!([output])
    });
}

pub(crate) fn record_reply(span: &Span, metadata: &Metadata) {
    record_usage(span, &metadata.usage);
    span.record("gen_ai.usage.cache_read.input_tokens", signed(metadata.usage.cached_tokens));
    span.record("gen_ai.usage.cache_creation.input_tokens", signed(metadata.usage.cache_write_tokens));
    if let Some(finish) = &metadata.finish {
        record_json(span, "gen_ai.response.finish_reasons", || json!([finish_reason(finish)]));
    }
    let served_by = metadata.served_by.as_deref().and_then(|model| model.split_once(':'));
    span.record("gen_ai.response.model", served_by.map(|(_provider, model)| model));
}

pub(crate) fn record_tool_output(span: &Span, output: &ToolOutput, with_content: bool) {
    if !output.is_success() {
        span.record("otel.status_code", "ERROR").record("error.type", "tool_error");
    }
    if with_content {
        span.record("gen_ai.tool.call.result", &*output.render());
    }
}

pub(crate) fn record_result(span: &Span, result: &RunResult) {
    record_usage(span, &result.usage);
    span.record("art.status", tracing::field::display(result.status));
    if let Some(error) = &result.error {
        record_error(span, error);
    }
}

pub(crate) fn record_error(span: &Span, error: &Error) {
    span.record("otel.status_code", "ERROR").record("error.type", tracing::field::display(error.kind()));
}

pub(crate) fn record_usage(span: &Span, usage: &Usage) {
    span.record("gen_ai.usage.input_tokens", signed(usage.input_tokens));
    span.record("gen_ai.usage.output_tokens", signed(usage.output_tokens));
    if let Some(cost) = &usage.cost {
        span.record(if cost.usd().is_some() { "art.cost.usd" } else { "art.cost.at_least_usd" }, cost.known_usd);
    }
}

/// OpenTelemetry has no unsigned numbers.
fn signed(count: Option<u64>) -> Option<i64> {
    i64::try_from(count?).ok()
}

/// `tracing` has no lists or objects, so they travel as JSON text.
fn record_json(span: &Span, field: &str, value: impl FnOnce() -> Value) {
    if !span.is_disabled() {
        span.record(field, value().to_string());
    }
}

/// The conventions have their own names for a few providers.
fn provider_name(model: &ProviderConfig) -> &str {
    match model.provider_name() {
        "gemini" | "google" => "gcp.gemini",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        name => name,
    }
}

fn finish_reason(finish: &FinishReason) -> Value {
    if let FinishReason::Other(word) = finish { json!(word) } else { json!(finish) }
}

/// A message in the conventions' form. Signatures and the bytes of media stay behind.
fn message(message: &Message) -> Value {
    let parts = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({"type": "text", "content": text.text})),
        Part::Reasoning(text) => Some(json!({"type": "reasoning", "content": text.text})),
        Part::Image(media) => Some(json!({"type": "image", "mime_type": media.media_type})),
        Part::Document(media) => Some(json!({"type": "document", "mime_type": media.media_type})),
        Part::ToolCall(call) => {
            let arguments = call.parse_arguments().unwrap_or_else(|_| call.arguments().into());
            Some(json!({"type": "tool_call", "id": call.id(), "name": call.name(), "arguments": arguments}))
        }
        Part::ToolResult(result) => {
            Some(json!({"type": "tool_call_response", "id": result.call.id(), "response": result.content}))
        }
        _ => None,
    });
    json!({"role": message.role(), "parts": parts.collect::<Value>()})
}
