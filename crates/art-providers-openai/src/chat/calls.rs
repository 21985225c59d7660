//! Puts tool calls together from their pieces. Hosts leave out or repeat indexes, ids and names, so all three count.

use art_core::{EventKind, Result};
use art_http::{ArgumentDeltas, Output};
use serde_json::{Value, json};

use super::{object_end::ObjectEnd, wire::CallPiece};
use crate::shared::{MOST_CALLS, ReplyContext, arguments_text, hold_and_parse, too_many_calls};

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

#[derive(Default)]
struct Call {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
    object_end: ObjectEnd,
    deltas: ArgumentDeltas,
    extra_content: Option<Value>,
    /// Whether its name came again after its arguments were complete, as it does when the same tool is called again.
    is_named_again: bool,
}

impl Calls {
    /// Takes a piece of a call from a stream, or else a whole call.
    pub(super) fn add(
        &mut self,
        piece: &CallPiece<'_>,
        is_piece: bool,
        context: &ReplyContext,
        out: &mut Output,
    ) -> Result<()> {
        let function = piece.function.as_ref();
        let kind = piece.r#type.as_deref().unwrap_or_default();
        if function.is_none() && !matches!(kind, "function" | "") {
            out.push(EventKind::warning(format!(
                "a tool call of type `{kind:.40}` was left out; only functions are run"
            )));
            return Ok(());
        }
        let new = Call {
            index: piece.index,
            id: piece.id.as_deref().unwrap_or_default().into(),
            name: function.and_then(|function| function.name.as_deref()).unwrap_or_default().into(),
            arguments: arguments_text(function.and_then(|function| function.arguments))?,
            extra_content: piece.extra_content.map(|json| hold_and_parse(json, out)).transpose()?,
            ..Call::default()
        };
        if is_piece { self.add_piece(new, context, out) } else { self.add_whole(new, out) }
    }

    /// Takes a piece that has nothing but arguments.
    pub(super) fn add_arguments(
        &mut self,
        index: Option<i64>,
        arguments: String,
        context: &ReplyContext,
        out: &mut Output,
    ) -> Result<()> {
        self.add_piece(Call { index, arguments, ..Call::default() }, context, out)
    }

    fn add_whole(&mut self, call: Call, out: &mut Output) -> Result<()> {
        out.hold(call.size())?;
        self.push(call).map(drop)
    }

    fn add_piece(&mut self, mut new: Call, context: &ReplyContext, out: &mut Output) -> Result<()> {
        out.hold(new.size())?;
        if let Some(at) = self.likeliest(&new) {
            let call = &mut self.0[at];
            if call.is_named_again && new.name.is_empty() {
                out.hold(call.name.len())?;
                new.name.clone_from(&call.name);
            }
            if !call.is_followed_by(&new) {
                call.absorb(new);
                context.show_arguments(&mut call.deltas, &call.name, &call.arguments, out);
                return Ok(());
            }
        }
        let call = self.push(new)?;
        call.object_end.read_new(&call.arguments);
        context.show_arguments(&mut call.deltas, &call.name, &call.arguments, out);
        Ok(())
    }

    fn push(&mut self, call: Call) -> Result<&mut Call> {
        if self.0.len() == MOST_CALLS {
            return Err(too_many_calls());
        }
        Ok(self.0.push_mut(call))
    }

    /// The call that a piece would continue.
    fn likeliest(&self, new: &Call) -> Option<usize> {
        let fits = |call: &Call| new.index.is_none() || call.index.is_none() || call.index == new.index;
        let by_id = self.0.iter().rposition(|call| !new.id.is_empty() && call.id == new.id && fits(call));
        if let Some(at) = by_id.or_else(|| self.0.iter().rposition(fits)) {
            return Some(at);
        }
        // A piece of nothing but arguments starts no call, even if its host counts pieces rather than calls.
        let is_bare = new.id.is_empty() && new.name.is_empty();
        if is_bare && self.0.last().is_some_and(|last| !last.is_complete()) { Some(self.0.len() - 1) } else { None }
    }

    /// Gives out the calls, and says whether there were any.
    pub(super) fn emit(self, context: &ReplyContext, out: &mut Output) -> Result<bool> {
        let mut has_calls = false;
        for call in self.0.into_iter().filter(|call| !call.name.is_empty() || !call.arguments.is_empty()) {
            let data = call.extra_content.map(|extra| json!({ "extra_content": extra }));
            let whole = call.deltas.finish(context.call(&call.id, &call.name, call.arguments, data)?, out);
            out.push(whole);
            has_calls = true;
        }
        Ok(has_calls)
    }
}

impl Call {
    fn size(&self) -> usize {
        self.id.len() + self.name.len() + self.arguments.len()
    }

    /// Whether `new` starts another call.
    fn is_followed_by(&self, new: &Self) -> bool {
        let has_ids = !self.id.is_empty() && !new.id.is_empty();
        if has_ids && self.id != new.id {
            // Some hosts make up an id for every piece.
            return !new.name.is_empty() || self.is_complete();
        }
        if new.name.is_empty() || self.name.is_empty() {
            return false;
        }
        if self.name != new.name {
            // Only a call that has an index and no arguments yet may be getting the rest of its name.
            return new.index.is_none() || !self.arguments.is_empty();
        }
        new.arguments.trim_start().starts_with('{') && self.is_complete() && !self.is_repeated_by(new)
    }

    fn is_repeated_by(&self, new: &Self) -> bool {
        !new.id.is_empty() && self.id == new.id && self.arguments == new.arguments && self.is_complete()
    }

    fn is_complete(&self) -> bool {
        self.object_end.is_reached()
    }

    fn absorb(&mut self, new: Self) {
        self.is_named_again |= !new.name.is_empty() && new.arguments.is_empty() && self.is_complete();
        if !self.is_repeated_by(&new) {
            self.arguments.push_str(&new.arguments);
            self.object_end.read_new(&self.arguments);
        }
        if self.name != new.name {
            self.name.push_str(&new.name);
        }
        if self.id.is_empty() {
            self.id = new.id;
        }
        if new.extra_content.is_some() {
            self.extra_content = new.extra_content;
        }
    }
}
