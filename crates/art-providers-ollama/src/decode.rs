//! Reads a reply: one JSON object a line, or one for the whole.

use std::sync::Arc;

use art_core::{
    CallOptions, Channel, Error, ErrorKind, EventKind, FinishReason, Metadata, Opaque, Result, ToolCall, ToolSet,
};
use art_http::{Decoder, Frame, Output, Str, parse, reported_error};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};

use crate::{advice::explain, window::Window};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    message: Option<Delta<'a>>,
    done: Option<bool>,
    done_reason: Option<String>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<Str<'a>>,
    #[serde(borrow)]
    thinking: Option<Str<'a>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Call<'a>>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    id: Option<String>,
    #[serde(borrow)]
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

pub(crate) struct ChatDecoder {
    provider: Arc<str>,
    tools: ToolSet,
    window: Window,
    is_thinking: bool,
}

impl Decoder for ChatDecoder {
    const IGNORED_FIELDS: &'static [&'static str] = &["created_at"];

    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        let chunk = parse_chunk(frame.data())?;
        self.read_message(&chunk, out);
        if chunk.done == Some(true) {
            self.finish(chunk, out);
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        let chunk = parse_chunk(body)?;
        // This is what the server sends when the process that runs its model has died.
        if !chunk.done.unwrap_or(chunk.message.is_some()) {
            return Err(Error::new(ErrorKind::Truncated, "the server answered before the reply was complete"));
        }
        self.read_message(&chunk, out);
        self.finish(chunk, out);
        Ok(())
    }
}

fn parse_chunk(json: &str) -> Result<Chunk<'_>> {
    let chunk: Chunk = parse(json)?;
    if chunk.error.is_some() { Err(explain(reported_error(json))) } else { Ok(chunk) }
}

impl ChatDecoder {
    pub(crate) fn new(provider: Arc<str>, options: &CallOptions, window: Window) -> Self {
        Self { provider, tools: options.tools().clone(), window, is_thinking: false }
    }

    fn read_message(&mut self, chunk: &Chunk<'_>, out: &mut Output) {
        let Some(Delta { content, thinking, tool_calls }) = &chunk.message else { return };
        if let Some(text) = thinking.as_deref().filter(|text| !text.is_empty()) {
            self.is_thinking = true;
            out.delta(Channel::Thinking, text);
        }
        if let Some(text) = content.as_deref().filter(|text| !text.is_empty()) {
            self.end_thinking(out);
            out.delta(Channel::Response, text);
        }
        for call in tool_calls.iter().flatten() {
            self.end_thinking(out);
            out.push(self.tool_call(call));
        }
    }

    /// The tag holds no data: it only says whose reasoning this is, so that it comes back here alone.
    fn end_thinking(&mut self, out: &mut Output) {
        if std::mem::take(&mut self.is_thinking) {
            out.push(EventKind::part_end(Channel::Thinking, Some(Opaque::new(&*self.provider, json!({})))));
        }
    }

    fn tool_call(&self, Call { id, function }: &Call<'_>) -> ToolCall {
        let json = function.arguments.map_or("", RawValue::get);
        // Imitations of this wire send the arguments as a string.
        let arguments = serde_json::from_str::<String>(json).unwrap_or_else(|_| json.into());
        ToolCall::new(self.tools.registered_name(&function.name), arguments)
            .with_provider_id(&*self.provider, id.as_deref().unwrap_or_default())
    }

    fn finish(&mut self, last: Chunk<'_>, out: &mut Output) {
        self.end_thinking(out);
        if let Some(warning) = last.prompt_eval_count.and_then(|read| self.window.warning(read)) {
            out.push(EventKind::warning(warning));
        }
        let mut metadata = Metadata::new().with_finish(match last.done_reason.as_deref() {
            None | Some("" | "stop") => FinishReason::Stop,
            Some("length") => FinishReason::Length,
            Some(other) => FinishReason::Other(other.into()),
        });
        metadata.usage.input_tokens = last.prompt_eval_count;
        metadata.usage.output_tokens = last.eval_count;
        out.push(metadata);
        out.done();
    }
}
