//! Pieces of a reply that both wires read alike.

use art_core::{
    CallOptions, Citation, Error, ErrorKind, EventKind, FinishReason, Metadata, Opaque, ProviderConfig, Result,
    ToolCall, ToolSet, Usage,
};
use art_http::{ArgumentDeltas, Output, Str, parse};
use serde_json::{Value, value::RawValue};

use super::usage;

pub(crate) const MOST_CALLS: usize = 4096;

/// The provider and the tools of a call, by which a reply's ids and names are read.
pub(crate) struct ReplyContext {
    config: ProviderConfig,
    tools: ToolSet,
    shows_arguments: bool,
}

impl ReplyContext {
    pub(crate) fn new(config: &ProviderConfig, options: &CallOptions) -> Self {
        Self { config: config.clone(), tools: options.tools().clone(), shows_arguments: options.argument_deltas() }
    }

    /// Passes on what a call's arguments have gained, if that was asked for and the call has a name by now.
    pub(crate) fn show_arguments(&self, deltas: &mut ArgumentDeltas, name: &str, arguments: &str, out: &mut Output) {
        if self.shows_arguments && !name.is_empty() {
            deltas.update(&self.tools, name, arguments, out);
        }
    }

    pub(crate) fn opaque(&self, data: Value) -> Opaque {
        Opaque::new(self.config.provider_name(), data)
    }

    pub(crate) fn call(&self, id: &str, name: &str, arguments: String, data: Option<Value>) -> Result<ToolCall> {
        if name.is_empty() {
            return Err(Error::new(ErrorKind::Protocol, "the reply has a tool call without a name"));
        }
        let call = ToolCall::new(self.tools.registered_name(name), arguments);
        let call = call.with_provider_id(self.config.provider_name(), id);
        Ok(match data {
            Some(data) => call.with_opaque(self.opaque(data)),
            None => call,
        })
    }
}

/// What is known about how a reply ends.
#[derive(Default)]
pub(crate) struct Ending {
    pub(crate) reason: Option<FinishReason>,
    pub(crate) is_refusal: bool,
    pub(crate) has_calls: bool,
    metadata: Option<Box<Metadata>>,
}

impl Ending {
    /// Keeps a usage report in place of any earlier one. False if it holds no count.
    pub(crate) fn read_usage(&mut self, report: &RawValue) -> bool {
        let Some(usage) = usage::read(report.get()) else { return false };
        let metadata = self.metadata.get_or_insert_default();
        metadata.usage = usage;
        metadata.raw_usage = Some(report.get().into());
        true
    }

    /// Ollama calls a response completed even if the token cap cut it, so only the count shows that.
    pub(crate) fn take_as_cut_at(&mut self, token_cap: u32) {
        let written = self.metadata.as_ref().and_then(|metadata| metadata.usage.output_tokens);
        if self.reason == Some(FinishReason::Stop) && written == Some(token_cap.into()) {
            self.reason = Some(FinishReason::Length);
        }
    }

    pub(crate) fn usage_so_far(&mut self) -> Usage {
        let mut usage = self.metadata.take().map(|metadata| metadata.usage).unwrap_or_default();
        if self.reason.is_none() {
            usage.output_tokens = None;
        }
        usage
    }

    /// Notes the page that an annotation or a citation names, if it names one.
    pub(crate) fn cite(&mut self, annotation: &Value) {
        // Chat Completions nests what Responses has at the top, and Perplexity gives the address alone.
        let page = annotation.get("url_citation").unwrap_or(annotation);
        if let Some(url) = page.as_str().or(page["url"].as_str()) {
            Citation::add_to(&mut self.metadata.get_or_insert_default().citations, url, page["title"].as_str());
        }
    }

    pub(crate) fn count_provider_tool_call(&mut self) {
        *self.metadata.get_or_insert_default().provider_tool_calls.get_or_insert(0) += 1;
    }

    pub(crate) fn finish(&mut self, out: &mut Output) {
        let mut metadata = self.metadata.take().unwrap_or_default();
        metadata.finish = match self.reason.take() {
            _ if self.is_refusal => Some(FinishReason::Refusal),
            None | Some(FinishReason::Stop) if self.has_calls => Some(FinishReason::ToolCalls),
            reason => reason,
        };
        out.push(EventKind::Metadata(metadata));
        out.done();
    }
}

/// A call's arguments as JSON text, whether they came as a string or as an object.
pub(crate) fn arguments_text(arguments: Option<&RawValue>) -> Result<String> {
    match arguments.map(RawValue::get) {
        Some(string) if string.starts_with('"') => parse::<Str>(string).map(String::from),
        other => Ok(other.unwrap_or_default().into()),
    }
}

/// Parses data that goes back to the provider later, counting what its tree takes against the reply's limit.
pub(crate) fn hold_and_parse(json: &RawValue, out: &mut Output) -> Result<Value> {
    out.hold_json(json.get())?;
    parse(json.get())
}

pub(crate) fn too_many_calls() -> Error {
    Error::new(ErrorKind::TooLarge, format!("the reply has more than {MOST_CALLS} tool calls or open items"))
}
