//! Builds a turn from its output items, whose text may have come as deltas before.
//!
//! Items are told apart by their position. Their ids will not do: some hosts change them in every event.

use art_core::{Channel, EventKind, Result};
use art_http::{ArgumentDeltas, Output, parse};
use serde_json::{Value, json, value::RawValue};

use super::wire::{ContentPart, FunctionCall, ItemType, TextItem};
use crate::shared::{Ending, List, MOST_CALLS, ReplyContext, arguments_text, hold_and_parse, too_many_calls};

/// `None` where a host does not number its items.
pub(super) type Position = Option<u64>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Answer,
    Summary,
    Reasoning,
}

impl Source {
    fn channel(self) -> Channel {
        if self == Self::Answer { Channel::Response } else { Channel::Thinking }
    }
}

pub(super) struct Items {
    context: ReplyContext,
    pub(super) ending: Ending,
    /// The open items whose text has come as deltas.
    streamed: Vec<(Position, Source)>,
    open_calls: Vec<Call>,
    /// The positions of the finished items.
    finished: Vec<Position>,
}

struct Call {
    position: Position,
    call_id: String,
    name: String,
    arguments: String,
    deltas: ArgumentDeltas,
    kept: Value,
}

impl Items {
    pub(super) fn new(context: ReplyContext) -> Self {
        Self { context, ending: Ending::default(), streamed: Vec::new(), open_calls: Vec::new(), finished: Vec::new() }
    }

    pub(super) fn text_delta(
        &mut self,
        position: Position,
        source: Source,
        text: &str,
        out: &mut Output,
    ) -> Result<()> {
        match self.streamed_at(position, source.channel()) {
            // Reasoning that comes both as a summary and as content counts once.
            Some(at) if self.streamed[at].1 != source => return out.hold(text.len()),
            Some(_) => {}
            None if text.is_empty() => {}
            None if self.streamed.len() == MOST_CALLS => return Err(too_many_calls()),
            None => self.streamed.push((position, source)),
        }
        out.delta(source.channel(), text);
        Ok(())
    }

    fn streamed_at(&self, position: Position, channel: Channel) -> Option<usize> {
        self.streamed.iter().rposition(|(at, source)| source.channel() == channel && may_be_same(*at, position))
    }

    /// Whether the item's text came as deltas. It is then no longer open.
    fn take_streamed(&mut self, position: Position, channel: Channel) -> bool {
        let Some(at) = self.streamed_at(position, channel) else { return false };
        self.streamed.remove(at);
        true
    }

    pub(super) fn open(&mut self, position: Position, item: &RawValue, out: &mut Output) -> Result<()> {
        if parse::<ItemType>(item.get())?.r#type.as_deref() == Some("function_call") {
            if self.open_calls.len() == MOST_CALLS {
                return Err(too_many_calls());
            }
            out.hold(item.get().len())?;
            self.open_calls.push(Call::read(position, item)?);
        }
        Ok(())
    }

    pub(super) fn arguments_delta(&mut self, position: Position, piece: &str, out: &mut Output) {
        if let Some(call) = open_call(&mut self.open_calls, position) {
            call.arguments.push_str(piece);
            self.context.show_arguments(&mut call.deltas, &call.name, &call.arguments, out);
        }
    }

    /// Takes all the arguments of an open call, unless the host left them out.
    pub(super) fn replace_arguments(&mut self, position: Position, arguments: String) {
        if !arguments.is_empty()
            && let Some(call) = open_call(&mut self.open_calls, position)
        {
            call.arguments = arguments;
        }
    }

    pub(super) fn close(&mut self, position: Position, item: &RawValue, out: &mut Output) -> Result<()> {
        out.hold(size_of::<Position>())?;
        self.finished.push(position);
        match parse::<ItemType>(item.get())?.r#type.as_deref() {
            Some("message") => self.close_message(position, item, out),
            Some("reasoning") => self.close_reasoning(position, item, out),
            Some("function_call") => self.close_call(Call::read(position, item)?, out),
            kind => {
                let item = hold_and_parse(item, out)?;
                if item["call_id"].is_string() {
                    let kind = kind.unwrap_or_default();
                    out.push(EventKind::warning(format!("a `{kind:.40}` item was left out; only functions are run")));
                } else if kind.is_some_and(|kind| kind.ends_with("_call")) {
                    self.ending.count_provider_tool_call();
                }
                out.push(self.context.opaque(json!({ "position": position, "item": item })));
                Ok(())
            }
        }
    }

    /// Takes what the final response lists and no event has finished, then the calls that were cut short.
    pub(super) fn close_all(&mut self, listed: &[&RawValue], out: &mut Output) -> Result<()> {
        // A host's list may be numbered unlike its events, so only what lies past their count is surely new.
        for (position, item) in (0..).map(Some).zip(listed).skip(self.finished.len()) {
            if !self.finished.contains(&position) {
                self.close(position, item, out)?;
            }
        }
        std::mem::take(&mut self.open_calls).into_iter().try_for_each(|call| self.close_call(call, out))
    }

    fn close_message(&mut self, position: Position, item: &RawValue, out: &mut Output) -> Result<()> {
        let message: TextItem = parse(item.get())?;
        let pieces = List::items(&message.content);
        self.ending.is_refusal |= pieces.iter().any(|piece| piece.refusal.as_deref().is_some_and(|it| !it.is_empty()));
        if !self.take_streamed(position, Channel::Response) {
            out.text(Channel::Response, &joined(pieces));
        }
        let (id, phase) = (message.id.as_deref(), message.phase.as_deref());
        out.hold([id, phase].into_iter().flatten().map(str::len).sum())?;
        let cited = self.citations(pieces, out)?;
        let kept = without_nulls(json!({ "position": position, "id": id, "phase": phase, "cited": cited }));
        out.push(EventKind::part_end(Channel::Response, Some(self.context.opaque(kept))));
        Ok(())
    }

    /// Notes the pages that a message cites. Returns those of its first piece, whose places hold for the whole text.
    fn citations(&mut self, pieces: &[ContentPart<'_>], out: &mut Output) -> Result<Option<Value>> {
        let mut kept = None;
        for (index, piece) in pieces.iter().enumerate() {
            let Some(list) = piece.annotations.filter(|list| list.get() != "[]") else { continue };
            let Value::Array(mut annotations) = hold_and_parse(list, out)? else { continue };
            annotations.retain(|annotation| annotation["type"] == "url_citation");
            annotations.iter().for_each(|annotation| self.ending.cite(annotation));
            if index == 0 && !annotations.is_empty() {
                kept = Some(json!({ "bytes": joined(pieces).len(), "annotations": annotations }));
            }
        }
        Ok(kept)
    }

    fn close_reasoning(&mut self, position: Position, item: &RawValue, out: &mut Output) -> Result<()> {
        if !self.take_streamed(position, Channel::Thinking) {
            let reasoning: TextItem = parse(item.get())?;
            let (summary, content) = (joined(List::items(&reasoning.summary)), joined(List::items(&reasoning.content)));
            out.text(Channel::Thinking, &summary);
            out.text(Channel::Thinking, if content == summary { "" } else { &content });
        }
        let mut item = without_nulls(hold_and_parse(item, out)?);
        if let Value::Object(fields) = &mut item {
            // As input, the item must have a summary and may be refused for a status.
            fields.remove("status");
            fields.entry("summary").or_insert_with(|| json!([]));
        }
        let kept = json!({ "position": position, "item": item });
        out.push(EventKind::part_end(Channel::Thinking, Some(self.context.opaque(kept))));
        Ok(())
    }

    fn close_call(&mut self, mut call: Call, out: &mut Output) -> Result<()> {
        let by_id = self.open_calls.iter().position(|open| open.call_id == call.call_id);
        if let Some(at) =
            by_id.or_else(|| self.open_calls.iter().position(|open| may_be_same(open.position, call.position)))
        {
            let open = self.open_calls.remove(at);
            call.deltas = open.deltas;
            // What the finished item leaves out is taken from its start and its deltas.
            fill_if_empty(&mut call.arguments, open.arguments);
            fill_if_empty(&mut call.name, open.name);
            fill_if_empty(&mut call.call_id, open.call_id);
        }
        self.ending.has_calls = true;
        let whole = self.context.call(&call.call_id, &call.name, call.arguments, Some(call.kept))?;
        let whole = call.deltas.finish(whole, out);
        out.push(whole);
        Ok(())
    }
}

impl Call {
    fn read(position: Position, item: &RawValue) -> Result<Self> {
        let FunctionCall { id, call_id, name, namespace, arguments } = parse(item.get())?;
        Ok(Self {
            position,
            call_id: call_id.unwrap_or_default(),
            name: name.unwrap_or_default(),
            arguments: arguments_text(arguments)?,
            deltas: ArgumentDeltas::default(),
            kept: without_nulls(json!({ "position": position, "id": id, "namespace": namespace })),
        })
    }
}

fn fill_if_empty(field: &mut String, earlier: String) {
    if field.is_empty() {
        *field = earlier;
    }
}

fn open_call(calls: &mut [Call], position: Position) -> Option<&mut Call> {
    calls.iter_mut().rfind(|call| may_be_same(call.position, position))
}

/// An item without a position may be any.
fn may_be_same(one: Position, other: Position) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

fn joined(pieces: &[ContentPart<'_>]) -> String {
    pieces.iter().flat_map(|piece| [piece.text.as_deref(), piece.refusal.as_deref()]).flatten().collect()
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
