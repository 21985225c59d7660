//! Groq checks the model's tool calls itself, and fails the request over a bad one. The model can correct such a call,
//! so it becomes a reply with a call that cannot run.

use art_core::{CallOptions, Error, EventKind, EventStream, FinishReason, Metadata, ToolCall, ToolSet};
use art_http::shared::failed_generation;
use futures_util::{StreamExt, stream};
use serde::Deserialize;

#[derive(Deserialize)]
struct NamedCall {
    name: String,
}

/// The end of the reply that `error` stands for, if it is the refusal of a call.
pub(super) fn as_reply(error: &Error, tools: &ToolSet) -> Option<[EventKind; 3]> {
    let written = failed_generation(error)?;
    let name = match serde_json::from_str(written) {
        Ok(NamedCall { name }) => name,
        Err(_) => first_named(written, tools)?,
    };
    // These arguments are no JSON, so no tool runs with them, and the failed result quotes them to the model.
    let arguments = format!("(refused by {error}) {written}");
    let call = ToolCall::new(tools.registered_name(&name), arguments);
    Some([call.into(), Metadata::new().with_finish(FinishReason::ToolCalls).into(), EventKind::End])
}

/// [`as_reply`], for a refusal that comes inside a stream.
pub(super) fn in_stream(events: EventStream, options: &CallOptions) -> EventStream {
    let tools = options.tools().clone();
    let mend = move |event| {
        let reply = match &event {
            EventKind::Error(error) => as_reply(error, &tools),
            _ => None,
        };
        match reply {
            Some(reply) => stream::iter(reply).left_stream(),
            None => stream::iter([event]).right_stream(),
        }
    };
    EventStream::new(options, events.into_kinds().flat_map(mend))
}

/// The tool that broken markup, such as `<function=NAME>{`, names first.
fn first_named(written: &str, tools: &ToolSet) -> Option<String> {
    let mut words = written.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter));
    words.find(|word| tools.iter().any(|tool| tool.wire_name() == *word)).map(Into::into)
}
