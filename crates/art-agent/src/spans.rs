//! Tracing spans, named and attributed by OpenTelemetry's GenAI conventions.

use art_core::{Error, Metadata, ProviderConfig, ThreadId, ToolCall, ToolOutput, Usage};
use serde::Serialize;
use tracing::{Span, field::Empty, info_span};

use crate::{RunResult, state::RunState};

pub(crate) fn run(thread: &ThreadId, run: &RunState, model: &ProviderConfig) -> Span {
    let agent = run.settings.agent.name();
    info_span!(
        "invoke_agent",
        otel.name = format!("invoke_agent {agent}"),
        otel.status_code = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = agent,
        gen_ai.conversation.id = thread.as_str(),
        gen_ai.provider.name = model.provider_name(),
        gen_ai.request.model = model.model_id(),
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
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
        gen_ai.provider.name = model.provider_name(),
        gen_ai.request.model = model.model_id(),
        gen_ai.request.temperature = run.settings.params.temperature,
        gen_ai.request.max_tokens = run.settings.params.max_tokens.map(i64::from),
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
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

pub(crate) fn record_content(span: &Span, field: &str, content: &(impl Serialize + ?Sized)) {
    if !span.is_disabled() {
        span.record(field, serde_json::to_string(content).ok());
    }
}

pub(crate) fn record_reply(span: &Span, metadata: &Metadata) {
    record_usage(span, &metadata.usage);
    record_content(span, "gen_ai.response.finish_reasons", metadata.finish.as_slice());
    span.record("gen_ai.response.model", metadata.served_by.as_deref());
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
    result.error.iter().for_each(|error| record_error(span, error));
}

pub(crate) fn record_error(span: &Span, error: &Error) {
    span.record("otel.status_code", "ERROR").record("error.type", tracing::field::display(error.kind()));
}

/// As signed numbers, since OpenTelemetry has no others.
fn record_usage(span: &Span, usage: &Usage) {
    let signed = |count: Option<u64>| count.and_then(|count| i64::try_from(count).ok());
    span.record("gen_ai.usage.input_tokens", signed(usage.input_tokens));
    span.record("gen_ai.usage.output_tokens", signed(usage.output_tokens));
}
