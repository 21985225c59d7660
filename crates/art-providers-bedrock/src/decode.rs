//! Reads a reply: its events, or the whole message.

use art_core::{
    CallOptions, Channel, Citation, Error, ErrorKind, EventKind, FinishReason, Metadata, Result, ToolSet, Usage,
};
use art_http::{Decoder, Frame, Output, Str, parse, reported_error};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use crate::{
    failure::{self, unreadable},
    family::Author,
    reply_block::{ReplyBlock, ToolUse},
};

const MOST_OPEN_BLOCKS: usize = 1024;

/// Every kind of event in one struct, and a whole reply too.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(default)]
    content_block_index: u64,
    #[serde(borrow)]
    start: Option<Content<'a>>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    output: Option<WholeOutput<'a>>,
    stop_reason: Option<String>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    message: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct WholeOutput<'a> {
    #[serde(borrow)]
    message: Option<WholeMessage<'a>>,
}

#[derive(Deserialize)]
struct WholeMessage<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
}

/// A whole block, or the start of a streamed one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    #[serde(borrow)]
    reasoning_content: Option<ReasoningContent<'a>>,
    #[serde(borrow)]
    tool_use: Option<ToolUse<'a>>,
    #[serde(borrow)]
    tool_result: Option<&'a RawValue>,
    #[serde(borrow)]
    citations_content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    #[serde(borrow)]
    reasoning_content: Option<ReasoningContent<'a>>,
    #[serde(borrow)]
    tool_use: Option<InputDelta<'a>>,
    #[serde(borrow)]
    tool_result: Option<&'a RawValue>,
    #[serde(borrow)]
    citation: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct InputDelta<'a> {
    #[serde(borrow)]
    input: Option<Str<'a>>,
}

/// In a whole reply, the text and the signature lie one level down.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReasoningContent<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    signature: Option<String>,
    redacted_content: Option<String>,
    #[serde(borrow)]
    reasoning_text: Option<Box<ReasoningContent<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    cache_details: Option<Vec<CacheWrite>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CacheWrite {
    ttl: Option<String>,
    input_tokens: Option<u64>,
}

pub(crate) struct ConverseDecoder {
    author: Author,
    tools: ToolSet,
    shows_arguments: bool,
    /// Text needs no state, so its blocks are not among them.
    open: Vec<(u64, ReplyBlock)>,
    metadata: Metadata,
    has_metadata_event: bool,
}

impl Decoder for ConverseDecoder {
    /// Padding, of random length.
    const IGNORED_FIELDS: &'static [&'static str] = &["p"];

    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        let (name, json) = (frame.event(), frame.data());
        if name.ends_with("Exception") {
            return Err(failure::exception(name, json));
        }
        let event: Event = parse(json)?;
        let index = event.content_block_index;
        match name {
            "contentBlockDelta" => {
                self.read_delta(index, event.delta.ok_or_else(|| unreadable("a delta is missing"))?, out)
            }
            "contentBlockStart" => {
                out.hold_json(json)?;
                if let Some(start) = event.start
                    && let Some(block) = started(start)?
                {
                    self.open(index, block)?;
                }
                Ok(())
            }
            "contentBlockStop" => {
                self.stop(index, out);
                Ok(())
            }
            "messageStop" | "metadata" => {
                self.has_metadata_event |= name == "metadata";
                self.read_ending(event, out)?;
                if self.has_metadata_event && self.metadata.finish.is_some() { self.end(out) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        let mut reply: Event = parse(body)?;
        let Some(output) = reply.output.take() else {
            return Err(match reply.message {
                Some(_) => reported_error(body),
                None => unreadable("it is not a reply of Converse; check the base URL"),
            });
        };
        for json in output.message.and_then(|message| message.content).into_iter().flatten() {
            out.hold_json(json.get())?;
            self.read_block(parse(json.get())?, out)?;
        }
        self.read_ending(reply, out)?;
        self.complete(out);
        Ok(())
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        if self.metadata.finish.is_none() {
            return Err(Error::new(ErrorKind::Truncated, "the stream ended before the reply was complete"));
        }
        self.complete(out);
        Ok(())
    }

    fn refusal_kind(status: u16, body: &str) -> Option<ErrorKind> {
        failure::refusal_kind(status, body)
    }
}

impl ConverseDecoder {
    pub(crate) fn new(author: Author, options: &CallOptions) -> Self {
        Self {
            author,
            tools: options.tools().clone(),
            shows_arguments: options.argument_deltas(),
            open: Vec::new(),
            metadata: Metadata::new(),
            has_metadata_event: false,
        }
    }

    fn read_block(&mut self, mut content: Content<'_>, out: &mut Output) -> Result<()> {
        if let Some(text) = &content.text {
            out.text(Channel::Response, text);
        } else if let Some(reasoning) = content.reasoning_content.take() {
            let reasoning = match reasoning.reasoning_text {
                Some(inner) => *inner,
                None => reasoning,
            };
            self.read_reasoning(0, reasoning, out)?;
        } else if let Some(json) = content.citations_content {
            let cited: Value = parse(json.get())?;
            let items = |field: &str| cited[field].as_array().into_iter().flatten();
            for text in items("content").filter_map(|item| item["text"].as_str()) {
                out.text(Channel::Response, text);
            }
            for citation in items("citations") {
                self.read_citation(citation);
            }
        } else {
            self.open(0, started(content)?.unwrap_or(ReplyBlock::Other))?;
        }
        self.stop(0, out);
        Ok(())
    }

    fn read_delta(&mut self, index: u64, delta: Delta<'_>, out: &mut Output) -> Result<()> {
        if let Some(text) = &delta.text {
            out.delta(Channel::Response, text);
        } else if let Some(reasoning) = delta.reasoning_content {
            self.read_reasoning(index, reasoning, out)?;
        } else if let Some(InputDelta { input }) = delta.tool_use {
            let piece = input.unwrap_or_default();
            out.hold_json(&piece)?;
            let shown = self.shows_arguments.then_some(&self.tools);
            open_block(&mut self.open, index)?.add_input(&piece, shown, out)?;
        } else if let Some(json) = delta.tool_result {
            out.hold_json(json.get())?;
            open_block(&mut self.open, index)?.add_content(parse(json.get())?)?;
        } else if let Some(json) = delta.citation {
            out.hold_json(json.get())?;
            self.read_citation(&parse(json.get())?);
        } else if open_block(&mut self.open, index).is_err() {
            self.open(index, ReplyBlock::Other)?;
        }
        Ok(())
    }

    /// A block of reasoning has no start of its own.
    fn read_reasoning(&mut self, index: u64, reasoning: ReasoningContent<'_>, out: &mut Output) -> Result<()> {
        if self.open.iter().all(|(open, _)| *open != index) {
            self.open(index, ReplyBlock::reasoning())?;
        }
        let text = reasoning.text.unwrap_or_default();
        let signature = reasoning.signature.unwrap_or_default();
        let redacted = reasoning.redacted_content.unwrap_or_default();
        if signature.is_empty() && redacted.is_empty() {
            out.delta(Channel::Thinking, &text);
            return Ok(());
        }
        out.text(Channel::Thinking, &text);
        out.hold(signature.len() + redacted.len())?;
        open_block(&mut self.open, index)?.add_signature(&signature, &redacted)
    }

    fn read_citation(&mut self, citation: &Value) {
        if let Some(url) = citation["location"]["web"]["url"].as_str() {
            Citation::add_to(&mut self.metadata.citations, url, citation["title"].as_str());
        }
    }

    fn open(&mut self, index: u64, block: ReplyBlock) -> Result<()> {
        if self.open.len() >= MOST_OPEN_BLOCKS {
            return Err(Error::new(ErrorKind::TooLarge, format!("the reply has over {MOST_OPEN_BLOCKS} open blocks")));
        }
        self.open.push((index, block));
        Ok(())
    }

    fn stop(&mut self, index: u64, out: &mut Output) {
        match self.open.iter().position(|(open, _)| *open == index) {
            Some(at) => self.open.remove(at).1.stop(&self.author, &self.tools, out),
            None => out.push(EventKind::part_end(Channel::Response, None)),
        }
    }

    fn read_ending(&mut self, event: Event<'_>, out: &mut Output) -> Result<()> {
        if let Some(reason) = event.stop_reason {
            if matches!(&*reason, "guardrail_intervened" | "malformed_model_output" | "malformed_tool_use") {
                out.push(EventKind::warning(format!("the provider stopped the reply: {reason}")));
            }
            self.metadata.finish = Some(finish_reason(reason));
        }
        if let Some(report) = event.usage {
            self.metadata.usage = usage(&parse(report.get())?);
            self.metadata.raw_usage = Some(report.get().into());
        }
        Ok(())
    }

    fn complete(&mut self, out: &mut Output) {
        // The token cap can end a reply without stopping its last block.
        for (_, block) in self.open.drain(..) {
            block.stop(&self.author, &self.tools, out);
        }
        out.push(std::mem::take(&mut self.metadata));
        out.done();
    }
}

/// The block that a start opens, if it needs one.
fn started(content: Content<'_>) -> Result<Option<ReplyBlock>> {
    let result = content.tool_result.map(|json| parse(json.get())).transpose()?;
    Ok(content.tool_use.map(ReplyBlock::call).or(result.map(ReplyBlock::Result)))
}

fn open_block(open: &mut [(u64, ReplyBlock)], index: u64) -> Result<&mut ReplyBlock> {
    let found = open.iter_mut().rfind(|(at, _)| *at == index);
    found.map(|(_, block)| block).ok_or_else(|| unreadable("a delta belongs to no open block"))
}

/// Bedrock's input count leaves out the cache.
fn usage(counts: &Counts) -> Usage {
    let mut usage = Usage::default();
    let inputs = [counts.input_tokens, counts.cache_read_input_tokens, counts.cache_write_input_tokens];
    usage.input_tokens = inputs.into_iter().flatten().reduce(u64::saturating_add);
    usage.output_tokens = counts.output_tokens;
    usage.cached_tokens = counts.cache_read_input_tokens;
    usage.cache_write_tokens = counts.cache_write_input_tokens;
    usage.cache_write_1h_tokens = counts.cache_details.as_ref().map(|writes| {
        let for_an_hour = writes.iter().filter(|write| write.ttl.as_deref() == Some("1h"));
        for_an_hour.filter_map(|write| write.input_tokens).fold(0, u64::saturating_add)
    });
    usage
}

fn finish_reason(stop_reason: String) -> FinishReason {
    match stop_reason.as_str() {
        "end_turn" | "stop_sequence" => FinishReason::Stop,
        "max_tokens" | "model_context_window_exceeded" => FinishReason::Length,
        "tool_use" => FinishReason::ToolCalls,
        "guardrail_intervened" | "content_filtered" => FinishReason::ContentFilter,
        "refusal" => FinishReason::Refusal,
        _ => FinishReason::Other(stop_reason),
    }
}
