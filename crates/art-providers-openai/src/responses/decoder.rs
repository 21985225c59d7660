//! Turns stream events and whole responses into events.

use art_core::{Error, ErrorKind, FinishReason, Result};
use art_http::{Decoder, Frame, Output, Str, parse, reported_error};
use serde_json::value::RawValue;

use super::{
    items::{Items, Source},
    wire::{Event, Response},
};
use crate::shared::{List, ReplyContext, arguments_text};

pub(crate) struct ResponsesDecoder {
    items: Items,
    token_cap: Option<u32>,
}

impl Decoder for ResponsesDecoder {
    const IGNORED_FIELDS: &'static [&'static str] = &["obfuscation", "sequence_number"];

    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        if frame.data().trim() == "[DONE]" {
            return self.end(out);
        }
        let event: Event = parse(frame.data())?;
        let kind = event.r#type.as_deref().unwrap_or(frame.event());
        let position = event.output_index;
        match kind.strip_prefix("response.").unwrap_or(kind) {
            "output_text.delta" => self.text(&event, Source::Answer, out),
            "reasoning_summary_text.delta" => self.text(&event, Source::Summary, out),
            "reasoning_text.delta" | "reasoning.delta" => self.text(&event, Source::Reasoning, out),
            "refusal.delta" => {
                self.items.ending.is_refusal = true;
                self.text(&event, Source::Answer, out)
            }
            "function_call_arguments.delta" => {
                self.items.arguments_delta(position, &held_arguments(event.delta, out)?, out);
                Ok(())
            }
            "function_call_arguments.done" => {
                self.items.replace_arguments(position, held_arguments(event.arguments, out)?);
                Ok(())
            }
            "output_item.added" => match event.item {
                Some(item) => self.items.open(position, item, out),
                None => Ok(()),
            },
            "output_item.done" => self.items.close(position, required(event.item, "item")?, out),
            status @ ("completed" | "done" | "incomplete" | "failed" | "cancelled") => {
                self.finish(&parse(event.response.map_or("{}", RawValue::get))?, Some(status), out)
            }
            "error" => Err(reported_error(frame.data())),
            "" if event.error.is_some() => Err(reported_error(frame.data())),
            "" => Err(not_a_response(frame.data())),
            // The work of the provider's own tools is a sign of life.
            _ => out.hold(usize::from(event.delta.is_some())),
        }
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        match parse(body)? {
            Response { status: None, output: None, error: None, .. } => Err(not_a_response(body)),
            response => self.finish(&response, None, out),
        }
    }
}

impl ResponsesDecoder {
    pub(crate) fn new(context: ReplyContext, token_cap: Option<u32>) -> Self {
        Self { items: Items::new(context), token_cap }
    }

    fn text(&mut self, event: &Event<'_>, source: Source, out: &mut Output) -> Result<()> {
        let text: Str = parse(required(event.delta, "delta")?.get())?;
        self.items.text_delta(event.output_index, source, &text, out)
    }

    /// `announced` is the status that the last event's name gives.
    fn finish(&mut self, response: &Response<'_>, announced: Option<&str>, out: &mut Output) -> Result<()> {
        if let Some(error) = response.error.filter(|error| error.get() != "{}") {
            return Err(reported_error(error.get()));
        }
        self.items.ending.reason = finish_reason(response, announced)?;
        self.items.close_all(List::items(&response.output), out)?;
        if let Some(usage) = response.usage {
            self.items.ending.read_usage(usage);
        }
        if let Some(cap) = self.token_cap {
            self.items.ending.take_as_cut_at(cap);
        }
        self.items.ending.finish(out);
        Ok(())
    }
}

fn finish_reason(response: &Response<'_>, announced: Option<&str>) -> Result<Option<FinishReason>> {
    let status = announced.filter(|name| !matches!(*name, "completed" | "done")).or(response.status.as_deref());
    let cause = response.incomplete_details.as_ref().and_then(|details| details.reason.as_deref());
    let cause = cause.filter(|cause| !cause.is_empty());
    Ok(match (status, cause) {
        (Some("failed"), _) => return Err(reported_error("")),
        (None, None) => announced.map(|_| FinishReason::Stop),
        (Some("completed"), _) => Some(FinishReason::Stop),
        (Some("incomplete") | None, Some("max_output_tokens" | "max_tokens" | "length")) => Some(FinishReason::Length),
        (Some("incomplete") | None, Some("content_filter")) => Some(FinishReason::ContentFilter),
        (_, Some(word)) | (Some(word), None) => Some(FinishReason::Other(word.into())),
    })
}

fn held_arguments(json: Option<&RawValue>, out: &mut Output) -> Result<String> {
    let text = arguments_text(json)?;
    out.hold(text.len())?;
    Ok(text)
}

fn required<'a>(field: Option<&'a RawValue>, name: &str) -> Result<&'a RawValue> {
    field.ok_or_else(|| Error::new(ErrorKind::Protocol, format!("an event of the reply lacks its `{name}`")))
}

fn not_a_response(json: &str) -> Error {
    let advice = "for a Chat Completions server, use the provider `openai-compatible`";
    Error::new(ErrorKind::Protocol, format!("the reply is not of the Responses API ({advice}): {json:.60000}"))
}
