//! Turns chunks and whole replies into events.

use std::mem::{replace, take};

use art_core::{Channel, Error, ErrorKind, EventKind, FinishReason, Result, Usage, parse_bounded_json};
use art_http::{Decoder, Frame, Output, parse, reported_error};
use serde_json::{Value, value::RawValue};

use super::{
    calls::Calls,
    fragment::Fragment,
    ordinary::Ordinary,
    reasoning::{Field, Thoughts},
    wire::{Choice, Chunk, Content, Delta},
};
use crate::shared::{Ending, List, Names, keep_json};

pub(crate) struct ChatDecoder {
    names: Names,
    calls: Calls,
    fragment: Option<Box<Fragment>>,
    thoughts: Thoughts,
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
            json => self.chunk(json, true, out).map(drop),
        }
    }

    fn usage_so_far(&mut self) -> Usage {
        self.ending.usage_so_far()
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        let Some(reply) = Ordinary::read(body) else { return self.whole_in_full(body, out) };
        if !reply.text.is_empty() {
            out.push(EventKind::text(reply.text));
        }
        self.ending.reason = Some(finish_reason(reply.finish_reason)?);
        self.ending.keep(reply.usage.0, reply.usage.1);
        self.ending.finish(out);
        Ok(())
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        match self.ending.reason {
            Some(_) => self.finish(out),
            None => Err(Error::new(ErrorKind::Truncated, "the stream ended before the reply was complete")),
        }
    }
}

impl ChatDecoder {
    pub(crate) fn new(names: Names) -> Self {
        let (calls, thoughts, ending) = Default::default();
        Self {
            names,
            calls,
            fragment: None,
            thoughts,
            ending,
            after_closing_usage: false,
            has_deltas: false,
            has_warned: false,
        }
    }

    pub(super) fn whole_in_full(&mut self, body: &str, out: &mut Output) -> Result<()> {
        if self.chunk(body, false, out)? == 0 {
            return Err(Error::new(ErrorKind::Protocol, format!("the reply has no choices: {body:.60000}")));
        }
        self.finish(out)
    }

    /// Returns how many choices it had.
    fn chunk(&mut self, json: &str, streamed: bool, out: &mut Output) -> Result<usize> {
        if let Some(piece) = self.fragment.as_ref().and_then(|fragment| fragment.read(json)) {
            return self.calls.add(&piece, streamed, &self.names, out).map(|()| 1);
        }
        let chunk: Chunk = parse(json)?;
        self.fragment = Fragment::learn(json, &chunk);
        let (choices, groq) = (List::items(&chunk.choices), chunk.x_groq.as_ref());
        let errors = [chunk.error, groq.and_then(|groq| groq.error), choices.first().and_then(|choice| choice.error)];
        if let Some(error) = errors.into_iter().flatten().find(|error| !matches!(error.get(), "{}" | "\"\"" | "false"))
        {
            return Err(reported_error(error.get()));
        }
        if chunk.choices.is_none() && (chunk.message.is_some() || chunk.detail.is_some()) {
            return Err(reported_error(json));
        }
        self.cite(chunk.citations);
        for choice in choices {
            // Some hosts number a reply's only choice from 1.
            if choice.index.unwrap_or(0) == 0 || !streamed && choices.len() == 1 {
                self.choice(choice, streamed, choices.len() == 1, out)?;
            } else {
                self.warn("the reply has several choices; only the first is read", out);
            }
        }
        let mut reports = [chunk.usage, groq.and_then(|groq| groq.usage)].into_iter().flatten();
        self.after_closing_usage = reports.any(|report| self.ending.count(report)) && choices.is_empty();
        Ok(choices.len())
    }

    fn choice(&mut self, choice: &Choice<'_>, streamed: bool, is_only: bool, out: &mut Output) -> Result<()> {
        // Once a stream has had deltas, a `message` only repeats them.
        self.has_deltas |= streamed && choice.delta.is_some();
        for said in choice.message.iter().chain(&choice.delta) {
            self.cite(said.annotations);
        }
        match choice.message.as_ref().filter(|_| !self.has_deltas).or(choice.delta.as_ref()) {
            Some(delta) if is_only && self.lone_token(delta, out) => {}
            Some(delta) => self.delta(delta, streamed, out)?,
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

    /// Handles a delta that is one token and nothing else, which lets the frames after it be read the fast way.
    fn lone_token(&mut self, delta: &Delta<'_>, out: &mut Output) -> bool {
        let content = match &delta.content {
            Some(Content::Blocks(_)) => return false,
            Some(Content::Text(text)) => text,
            None => "",
        };
        let has_more = !List::items(&delta.tool_calls).is_empty()
            || !List::items(&delta.reasoning_details).is_empty()
            || delta.extra_content.is_some()
            || has_media(delta);
        self.thoughts.saw_reasoning_content |= delta.reasoning_content.is_some();
        let texts =
            [&delta.reasoning_content, &delta.reasoning, &delta.refusal].map(|text| text.as_deref().unwrap_or(""));
        let (field, text) = match (content, texts) {
            _ if has_more => return false,
            (text, ["", "", ""]) => (None, text),
            ("", [text, "", ""]) => (Some(Field::ReasoningContent), text),
            ("", ["", text, ""]) => (Some(Field::Reasoning), text),
            _ => return false,
        };
        self.thoughts.field = self.thoughts.field.or(field);
        out.delta(if field.is_some() { Channel::Thinking } else { Channel::Response }, text);
        true
    }

    fn delta(&mut self, delta: &Delta<'_>, streamed: bool, out: &mut Output) -> Result<()> {
        self.reasoning(delta, streamed, out)?;
        if let Some(content) = &delta.content {
            self.content(content, Channel::Response, out);
        }
        if let Some(refusal) = delta.refusal.as_deref().filter(|refusal| !refusal.is_empty()) {
            self.ending.is_refusal = true;
            out.text(Channel::Response, refusal);
        }
        if has_media(delta) {
            self.warn("the reply has audio or images, which are left out", out);
        }
        if let Some(extra) = delta.extra_content {
            self.thoughts.extra_content = Some(keep_json(extra, out)?);
        }
        List::items(&delta.tool_calls).iter().try_for_each(|piece| self.calls.add(piece, streamed, &self.names, out))
    }

    /// Hosts send the same reasoning in up to three fields; the first that has any is the one that counts.
    fn reasoning(&mut self, delta: &Delta<'_>, streamed: bool, out: &mut Output) -> Result<()> {
        let fields = [(Field::ReasoningContent, &delta.reasoning_content), (Field::Reasoning, &delta.reasoning)];
        let plain =
            fields.into_iter().find_map(|(field, text)| Some((field, text.as_deref().filter(|it| !it.is_empty())?)));
        if let Some((field, text)) = plain {
            self.thoughts.field.get_or_insert(field);
            out.text(Channel::Thinking, text);
        }
        for detail in List::items(&delta.reasoning_details) {
            let words = self.thoughts.add_detail(detail, streamed, out)?;
            if plain.is_none() {
                out.text(Channel::Thinking, &words);
            }
        }
        Ok(())
    }

    fn content(&mut self, content: &Content<'_>, channel: Channel, out: &mut Output) {
        let blocks = match content {
            Content::Text(text) => return out.text(channel, text),
            Content::Blocks(blocks) => blocks,
        };
        for block in blocks {
            out.text(channel, block.text.as_deref().unwrap_or_default());
            if let Some(thinking) = &block.thinking {
                self.thoughts.field.get_or_insert(Field::Content);
                self.content(thinking, Channel::Thinking, out);
            }
        }
    }

    fn warn(&mut self, message: &str, out: &mut Output) {
        if !replace(&mut self.has_warned, true) {
            out.push(EventKind::warning(message));
        }
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        self.ending.has_calls = take(&mut self.calls).emit(&self.names, out)?;
        if let Some(data) = take(&mut self.thoughts).into_data(self.ending.has_calls) {
            out.push(self.names.opaque(data));
        }
        self.ending.finish(out);
        Ok(())
    }
}

fn has_media(delta: &Delta<'_>) -> bool {
    delta.images.as_ref().is_some_and(|images| !images.is_empty())
        || delta.audio.as_ref().and_then(|audio| audio.data.as_deref()).is_some_and(|data| !data.is_empty())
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
