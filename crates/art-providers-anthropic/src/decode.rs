//! Reads a reply: its server-sent events, or the whole message.

use std::sync::Arc;

use art_core::{CallOptions, Channel, Error, ErrorKind, EventKind, FinishReason, Metadata, Result, ToolSet, Usage};
use art_http::{Decoder, Frame, Output, Str, parse, reported_error};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, value::RawValue};

use crate::reply_block::ReplyBlock;

const MOST_OPEN_BLOCKS: usize = 1024;

/// Every kind of event in one struct, which reads in one pass wherever `type` stands.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Str<'a>>,
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    content_block: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Str<'a>>,
    #[serde(borrow)]
    text: Option<Str<'a>>,
    #[serde(borrow)]
    thinking: Option<Str<'a>>,
    #[serde(borrow, alias = "signature")]
    partial_json: Option<Str<'a>>,
}

/// A `content_block_delta` of a rare kind, read again.
#[derive(Deserialize)]
struct OtherDelta {
    delta: Map<String, Value>,
}

/// A `message_delta`, read again.
#[derive(Deserialize)]
struct MessageDelta<'a> {
    #[serde(borrow)]
    delta: Option<WireMessage<'a>>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct WireMessage<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    stop_reason: Option<String>,
    #[serde(borrow)]
    stop_details: Option<&'a RawValue>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct StopDetails {
    explanation: String,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheWrites>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

pub(crate) struct MessageDecoder {
    provider: Arc<str>,
    tools: ToolSet,
    shows_arguments: bool,
    open: Vec<(Option<u64>, ReplyBlock)>,
    /// Until the end, its input count leaves out the cache, as the provider's does.
    usage: Usage,
    raw_usage: Option<String>,
    finish: Option<FinishReason>,
    /// What the finished blocks have reported.
    metadata: Metadata,
}

impl Decoder for MessageDecoder {
    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        let json = frame.data();
        if json.trim_ascii() == "[DONE]" {
            return self.end(out);
        }
        let event: Event = parse(json)?;
        match event.kind.as_deref().unwrap_or(frame.event()) {
            kind if kind == "error" || event.error.is_some() => Err(reported_error(json)),
            "content_block_delta" => self.block_delta(&event, json, out),
            "content_block_start" => self.block_start(&event, out),
            "content_block_stop" => {
                self.block_stop(event.index, out);
                Ok(())
            }
            "message_start" => self.read_message(parse(event.message.map_or("{}", RawValue::get))?, out),
            "message_delta" => {
                let MessageDelta { delta, usage } = parse(json)?;
                self.read_message(WireMessage { usage, ..delta.unwrap_or_default() }, out)
            }
            "message_stop" => self.end(out),
            // Pings, and the new kinds of event that the API asks clients to pass over.
            _ => Ok(()),
        }
    }

    fn usage_so_far(&mut self) -> Usage {
        let mut usage = self.usage_with_cache();
        if self.finish.is_none() {
            usage.output_tokens = None;
        }
        usage
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        let message: WireMessage = parse(body)?;
        if message.error.is_some() {
            return Err(reported_error(body));
        }
        if message.content.is_none() && message.stop_reason.is_none() {
            return Err(unreadable("it is not a message of this API; check the base URL"));
        }
        self.read_message(message, out)?;
        self.complete(out);
        Ok(())
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        if self.finish.is_none() {
            return Err(Error::new(ErrorKind::Truncated, "the stream ended before the reply was complete"));
        }
        self.complete(out);
        Ok(())
    }
}

impl MessageDecoder {
    pub(crate) fn new(provider: Arc<str>, options: &CallOptions) -> Self {
        Self {
            provider,
            tools: options.tools().clone(),
            shows_arguments: options.argument_deltas(),
            open: Vec::new(),
            usage: Usage::default(),
            raw_usage: None,
            finish: None,
            metadata: Metadata::new(),
        }
    }

    fn block_start(&mut self, event: &Event<'_>, out: &mut Output) -> Result<()> {
        let json = event.content_block.ok_or_else(|| unreadable("a block's start has no block"))?.get();
        self.block_stop(event.index, out);
        if self.open.len() >= MOST_OPEN_BLOCKS {
            return Err(Error::new(ErrorKind::TooLarge, format!("the reply has over {MOST_OPEN_BLOCKS} open blocks")));
        }
        self.open.push((event.index, ReplyBlock::start(json, out)?));
        Ok(())
    }

    fn block_delta(&mut self, event: &Event<'_>, json: &str, out: &mut Output) -> Result<()> {
        let delta = event.delta.as_ref().ok_or_else(|| unreadable("a block's delta is missing"))?;
        match (delta.kind.as_deref(), &delta.text, &delta.thinking, &delta.partial_json) {
            (Some("text_delta") | None, Some(text), ..) => out.delta(Channel::Response, text),
            (Some("thinking_delta") | None, _, Some(text), _) => out.delta(Channel::Thinking, text),
            (Some("input_json_delta" | "signature_delta") | None, .., Some(piece)) => {
                out.hold_json(piece)?;
                let block = open_block(&mut self.open, event.index)?;
                block.append(piece);
                if self.shows_arguments {
                    block.show_arguments(&self.tools, out);
                }
            }
            _ => {
                out.hold_json(json)?;
                open_block(&mut self.open, event.index)?.absorb(parse::<OtherDelta>(json)?.delta);
            }
        }
        Ok(())
    }

    fn block_stop(&mut self, index: Option<u64>, out: &mut Output) {
        if let Some(at) = self.open.iter().position(|(open, _)| *open == index) {
            let (_, block) = self.open.remove(at);
            self.stop(block, out);
        }
    }

    fn stop(&mut self, block: ReplyBlock, out: &mut Output) {
        block.report(&mut self.metadata);
        block.stop(&self.provider, &self.tools, out);
    }

    fn read_message(&mut self, message: WireMessage<'_>, out: &mut Output) -> Result<()> {
        for json in message.content.into_iter().flatten() {
            let block = ReplyBlock::start(json.get(), out)?;
            self.stop(block, out);
        }
        if let Some(Ok(StopDetails { explanation })) = message.stop_details.map(|details| parse(details.get())) {
            out.push(EventKind::warning(format!("the provider stopped the reply: {explanation}")));
        }
        if let Some(reason) = message.stop_reason {
            self.finish = Some(finish_reason(reason));
        }
        if let Some(report) = message.usage {
            self.read_usage(report.get())?;
        }
        Ok(())
    }

    /// Each report is a running total, and may leave out what an earlier one said.
    fn read_usage(&mut self, report: &str) -> Result<()> {
        let counts: Counts = parse(report)?;
        let usage = &mut self.usage;
        let for_an_hour = counts.cache_creation.and_then(|writes| writes.ephemeral_1h_input_tokens);
        for (known, reported) in [
            (&mut usage.input_tokens, counts.input_tokens),
            (&mut usage.output_tokens, counts.output_tokens),
            (&mut usage.cached_tokens, counts.cache_read_input_tokens),
            (&mut usage.cache_write_tokens, counts.cache_creation_input_tokens),
            (&mut usage.cache_write_1h_tokens, for_an_hour.filter(|&tokens| tokens > 0)),
            (&mut usage.reasoning_tokens, counts.output_tokens_details.and_then(|details| details.thinking_tokens)),
        ] {
            *known = reported.or(*known);
        }
        self.raw_usage = Some(report.into());
        Ok(())
    }

    fn usage_with_cache(&self) -> Usage {
        let mut usage = self.usage.clone();
        let inputs = [usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens];
        usage.input_tokens = inputs.into_iter().flatten().reduce(u64::saturating_add);
        usage
    }

    fn complete(&mut self, out: &mut Output) {
        // The token cap can end a reply without stopping its last block.
        for (_, block) in std::mem::take(&mut self.open) {
            self.stop(block, out);
        }
        let mut metadata = std::mem::take(&mut self.metadata).with_usage(self.usage_with_cache());
        metadata.finish = self.finish.take();
        metadata.raw_usage = self.raw_usage.take();
        out.push(metadata);
        out.done();
    }
}

fn open_block(open: &mut [(Option<u64>, ReplyBlock)], index: Option<u64>) -> Result<&mut ReplyBlock> {
    let found = open.iter_mut().find(|(at, _)| *at == index);
    found.map(|(_, block)| block).ok_or_else(|| unreadable("a delta belongs to no open block"))
}

fn finish_reason(stop_reason: String) -> FinishReason {
    match stop_reason.as_str() {
        "end_turn" | "stop_sequence" => FinishReason::Stop,
        "max_tokens" | "model_context_window_exceeded" => FinishReason::Length,
        "tool_use" => FinishReason::ToolCalls,
        "refusal" => FinishReason::Refusal,
        "pause_turn" => FinishReason::Paused,
        _ => FinishReason::Other(stop_reason),
    }
}

fn unreadable(why: &str) -> Error {
    Error::new(ErrorKind::Protocol, format!("the reply cannot be read: {why}"))
}
