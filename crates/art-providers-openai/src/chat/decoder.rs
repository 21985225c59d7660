//! Turns chunks and whole replies into events.

use std::mem::{replace, take};

use art_core::{Channel, Error, ErrorKind, EventKind, FinishReason, Result, Usage, parse_bounded_json};
use art_http::{Decoder, Frame, Output, parse, reported_error};
use serde_json::{Value, value::RawValue};

use super::{
    calls::Calls,
    reasoning::KeptReasoning,
    wire::{Choice, Chunk, Content, Delta, LonePiece, ReasoningField},
};
use crate::shared::{Ending, List, ReplyContext, hold_and_parse};

pub(crate) struct ChatDecoder {
    context: ReplyContext,
    calls: Calls,
    /// The index that the last chunk of nothing but arguments gave its call.
    last_call_index: Option<i64>,
    reasoning: KeptReasoning,
    ending: Ending,
    /// Whether the last chunk had usage and no choices, which is how hosts without finish reasons close.
    after_closing_usage: bool,
    has_deltas: bool,
    has_warned: bool,
}

impl Decoder for ChatDecoder {
    /// The random padding of OpenAI and of Mistral.
    const IGNORED_FIELDS: &'static [&'static str] = &["obfuscation", "p"];

    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        match frame.data().trim() {
            "[DONE]" if self.after_closing_usage => self.finish(out),
            "[DONE]" => self.end(out),
            _ if matches!(frame.event(), "ping" | "keepalive") => Ok(()),
            json => self.read_chunk(&parse(json)?, json, true, out),
        }
    }

    fn usage_so_far(&mut self) -> Usage {
        self.ending.usage_so_far()
    }

    fn more_arguments(&mut self, piece: String, out: &mut Output) -> Result<()> {
        self.calls.add_arguments(self.last_call_index, piece, &self.context, out)
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        let chunk: Chunk = parse(body)?;
        self.read_chunk(&chunk, body, false, out)?;
        if List::items(&chunk.choices).is_empty() {
            return Err(Error::new(ErrorKind::Protocol, format!("the reply has no choices: {body:.60000}")));
        }
        self.finish(out)
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        match self.ending.reason {
            Some(_) => self.finish(out),
            None => Err(Error::new(ErrorKind::Truncated, "the stream ended before the reply was complete")),
        }
    }
}

impl ChatDecoder {
    pub(crate) fn new(context: ReplyContext) -> Self {
        Self {
            context,
            calls: Calls::default(),
            last_call_index: None,
            reasoning: KeptReasoning::default(),
            ending: Ending::default(),
            after_closing_usage: false,
            has_deltas: false,
            has_warned: false,
        }
    }

    /// `chunk` was parsed from `json`.
    fn read_chunk(&mut self, chunk: &Chunk<'_>, json: &str, streamed: bool, out: &mut Output) -> Result<()> {
        if let Some(report) = chunk.error_report(json) {
            return Err(reported_error(report));
        }
        self.cite(chunk.citations);
        let choices = List::items(&chunk.choices);
        for choice in choices {
            // Some hosts number a reply's only choice from 1.
            if choice.index.unwrap_or(0) == 0 || !streamed && choices.len() == 1 {
                self.read_choice(choice, streamed, choices.len() == 1, out)?;
            } else {
                self.warn("the reply has several choices; only the first is read", out);
            }
        }
        let mut reports = [chunk.usage, chunk.x_groq.as_ref().and_then(|groq| groq.usage)].into_iter().flatten();
        let has_usage = reports.any(|report| self.ending.read_usage(report));
        self.after_closing_usage = has_usage && choices.is_empty();
        Ok(())
    }

    fn read_choice(&mut self, choice: &Choice<'_>, streamed: bool, is_only: bool, out: &mut Output) -> Result<()> {
        self.has_deltas |= streamed && choice.delta.is_some();
        for said in choice.message.iter().chain(&choice.delta) {
            self.cite(said.annotations);
        }
        // Once a stream has had deltas, a `message` only repeats them.
        let message = choice.message.as_ref().filter(|_| !self.has_deltas);
        match message.or(choice.delta.as_ref()) {
            Some(delta) if is_only => self.read_only_delta(delta, streamed, out)?,
            Some(delta) => self.read_delta(delta, streamed, out)?,
            None => {}
        }
        if let Some(reason) = choice.finish_reason.as_deref().filter(|reason| !reason.is_empty()) {
            let reason = finish_reason(reason)?;
            // A `stop` that follows another ending does not make the reply whole.
            if matches!(self.ending.reason, None | Some(FinishReason::Stop | FinishReason::ToolCalls)) {
                self.ending.reason = Some(reason);
            }
        }
        Ok(())
    }

    /// A list that cannot be read does not fail a reply.
    fn cite(&mut self, list: Option<&RawValue>) {
        if let Some(Ok(Value::Array(items))) = list.map(|list| parse_bounded_json(list.get())) {
            items.iter().for_each(|item| self.ending.cite(item));
        }
    }

    /// A chunk's only delta is usually one token or one piece of arguments. If so, `out` is told, and like frames after
    /// it are read without being parsed.
    fn read_only_delta(&mut self, delta: &Delta<'_>, streamed: bool, out: &mut Output) -> Result<()> {
        if !matches!(delta.content, Some(Content::Blocks(_))) {
            self.reasoning.saw_reasoning_content |= delta.reasoning_content.is_some();
        }
        match delta.lone_piece() {
            Some(LonePiece::Answer(text)) => out.delta(Channel::Response, text),
            Some(LonePiece::Reasoning(field, text)) => {
                self.reasoning.field.get_or_insert(field);
                out.delta(Channel::Thinking, text);
            }
            Some(LonePiece::Arguments { index, json }) => {
                self.read_delta(delta, streamed, out)?;
                self.last_call_index = index;
                out.arguments_delta(json);
            }
            None => self.read_delta(delta, streamed, out)?,
        }
        Ok(())
    }

    fn read_delta(&mut self, delta: &Delta<'_>, streamed: bool, out: &mut Output) -> Result<()> {
        self.read_reasoning(delta, streamed, out)?;
        if let Some(content) = &delta.content {
            self.read_content(content, Channel::Response, out);
        }
        if let Some(refusal) = delta.refusal.as_deref().filter(|refusal| !refusal.is_empty()) {
            self.ending.is_refusal = true;
            out.text(Channel::Response, refusal);
        }
        if delta.has_media() {
            self.warn("the reply has audio or images, which are left out", out);
        }
        if let Some(extra) = delta.extra_content {
            self.reasoning.extra_content = Some(hold_and_parse(extra, out)?);
        }
        for piece in List::items(&delta.tool_calls) {
            self.calls.add(piece, streamed, &self.context, out)?;
        }
        Ok(())
    }

    /// Hosts send the same reasoning in up to three fields; the first that has any is the one that counts.
    fn read_reasoning(&mut self, delta: &Delta<'_>, streamed: bool, out: &mut Output) -> Result<()> {
        let plain = delta.reasoning_text();
        if let Some((field, text)) = plain {
            self.reasoning.field.get_or_insert(field);
            out.text(Channel::Thinking, text);
        }
        for detail in List::items(&delta.reasoning_details) {
            let words = self.reasoning.add_detail(detail, streamed, out)?;
            if plain.is_none() {
                out.text(Channel::Thinking, &words);
            }
        }
        Ok(())
    }

    fn read_content(&mut self, content: &Content<'_>, channel: Channel, out: &mut Output) {
        let blocks = match content {
            Content::Text(text) => return out.text(channel, text),
            Content::Blocks(blocks) => blocks,
        };
        for block in blocks {
            out.text(channel, block.text.as_deref().unwrap_or_default());
            if let Some(thinking) = &block.thinking {
                self.reasoning.field.get_or_insert(ReasoningField::Content);
                self.read_content(thinking, Channel::Thinking, out);
            }
        }
    }

    fn warn(&mut self, message: &str, out: &mut Output) {
        if !replace(&mut self.has_warned, true) {
            out.push(EventKind::warning(message));
        }
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        self.ending.has_calls = take(&mut self.calls).emit(&self.context, out)?;
        if let Some(data) = take(&mut self.reasoning).into_data(self.ending.has_calls) {
            out.push(self.context.opaque(data));
        }
        self.ending.finish(out);
        Ok(())
    }
}

/// Gateways pass on the words of whichever vendor is behind them.
fn finish_reason(reason: &str) -> Result<FinishReason> {
    let is = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(reason));
    Ok(if is(&["stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"]) {
        FinishReason::Stop
    } else if is(&["tool_calls", "tool_call", "tool_use", "function_call"]) {
        FinishReason::ToolCalls
    } else if is(&["length", "model_length", "model_context_window_exceeded", "max_tokens", "max_output_tokens"]) {
        FinishReason::Length
    } else if is(&["content_filter", "content_filtered", "safety", "sensitive", "guardrail_intervened"]) {
        FinishReason::ContentFilter
    } else if is(&["refusal"]) {
        FinishReason::Refusal
    } else if is(&["error", "network_error", "insufficient_system_resource"]) {
        return Err(Error::new(ErrorKind::Server, format!("the reply broke off with finish reason `{reason}`")));
    } else {
        FinishReason::Other(reason.into())
    })
}
