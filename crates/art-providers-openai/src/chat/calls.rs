//! Puts tool calls together from their pieces. Hosts leave out or repeat indexes, ids and names, so all three count.

use art_core::{EventKind, Result};
use art_http::{ArgumentDeltas, Output};
use serde_json::{Value, json};

use super::{closure::Closure, wire::CallPiece};
use crate::shared::{MOST_CALLS, Names, arguments_text, keep_json, too_many_calls};

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

#[derive(Default)]
struct Call {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
    closure: Closure,
    deltas: ArgumentDeltas,
    extra_content: Option<Value>,
    /// Whether its name came again after its arguments were complete, as the start of a like call does.
    is_named_again: bool,
}

impl Calls {
    /// Takes a piece of a call from a stream, or else a whole call.
    pub(super) fn add(&mut self, piece: &CallPiece<'_>, is_piece: bool, names: &Names, out: &mut Output) -> Result<()> {
        let function = piece.function.as_ref();
        if let (None, Some(kind)) = (function, piece.r#type.as_deref().filter(|kind| !matches!(*kind, "function" | "")))
        {
            out.push(EventKind::warning(format!(
                "a tool call of type `{kind:.40}` was left out; only functions are run"
            )));
            return Ok(());
        }
        let mut new = Call {
            index: piece.index,
            id: piece.id.as_deref().unwrap_or_default().into(),
            name: function.and_then(|function| function.name.as_deref()).unwrap_or_default().into(),
            arguments: arguments_text(function.and_then(|function| function.arguments))?,
            closure: Closure::default(),
            deltas: ArgumentDeltas::default(),
            extra_content: piece.extra_content.map(|json| keep_json(json, out)).transpose()?,
            is_named_again: false,
        };
        out.hold(new.id.len() + new.name.len() + new.arguments.len())?;
        if let Some(call) = self.likeliest(&new).filter(|_| is_piece).map(|at| &mut self.0[at]) {
            if call.is_named_again && new.name.is_empty() {
                out.hold(call.name.len())?;
                new.name.clone_from(&call.name);
            }
            if !call.is_followed_by(&new) {
                call.absorb(new);
                names.show_arguments(&mut call.deltas, &call.name, &call.arguments, out);
                return Ok(());
            }
        }
        if self.0.len() == MOST_CALLS {
            return Err(too_many_calls());
        }
        if is_piece {
            new.closure.follow(&new.arguments);
            names.show_arguments(&mut new.deltas, &new.name, &new.arguments, out);
        }
        self.0.push(new);
        Ok(())
    }

    /// The call that a piece would continue.
    fn likeliest(&self, new: &Call) -> Option<usize> {
        let fits = |call: &Call| new.index.is_none() || call.index.is_none() || call.index == new.index;
        let by_id = self.0.iter().rposition(|call| !new.id.is_empty() && call.id == new.id && fits(call));
        // A piece of nothing but arguments starts no call, even if its host counts pieces rather than calls.
        let is_bare = new.id.is_empty() && new.name.is_empty();
        let last_open = || self.0.len().checked_sub(1).filter(|last| is_bare && !self.0[*last].is_complete());
        by_id.or_else(|| self.0.iter().rposition(fits)).or_else(last_open)
    }

    /// Gives out the calls, and says whether there were any.
    pub(super) fn emit(self, names: &Names, out: &mut Output) -> Result<bool> {
        let mut has_calls = false;
        for call in self.0.into_iter().filter(|call| !call.name.is_empty() || !call.arguments.is_empty()) {
            let data = call.extra_content.map(|extra| json!({ "extra_content": extra }));
            let whole = call.deltas.finish(names.call(&call.id, &call.name, call.arguments, data)?, out);
            out.push(whole);
            has_calls = true;
        }
        Ok(has_calls)
    }
}

impl Call {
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
        !new.id.is_empty() && (&self.id, &self.arguments) == (&new.id, &new.arguments) && self.is_complete()
    }

    fn is_complete(&self) -> bool {
        self.closure.is_object()
    }

    fn absorb(&mut self, new: Self) {
        self.is_named_again |= !new.name.is_empty() && new.arguments.is_empty() && self.is_complete();
        if !self.is_repeated_by(&new) {
            self.arguments.push_str(&new.arguments);
            self.closure.follow(&self.arguments);
        }
        if self.name != new.name {
            self.name.push_str(&new.name);
        }
        if self.id.is_empty() {
            self.id = new.id;
        }
        self.extra_content = new.extra_content.or(self.extra_content.take());
    }
}
