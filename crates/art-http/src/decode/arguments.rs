//! Shows a call's arguments while the model writes them.

use art_core::{ArgumentsDelta, CallId, ToolCall, ToolSet};

use super::Output;

/// Makes the [`ArgumentsDelta`] events of one call, for a wire that streams calls in pieces.
///
/// Call [`update`](Self::update) only if the options [ask for deltas](art_core::CallOptions::argument_deltas), and
/// always pass the whole call through [`finish`](Self::finish).
#[derive(Debug, Default)]
pub struct ArgumentDeltas {
    /// The call's id and registered name, from its first delta on.
    call: Option<(CallId, String)>,
    /// The arguments as far as they were read.
    read: String,
}

impl ArgumentDeltas {
    /// Gives out what `arguments`, the call's text so far, has gained. `wire_name` must be complete.
    pub fn update(&mut self, tools: &ToolSet, wire_name: &str, arguments: &str, out: &mut Output) {
        let Some(gained) = arguments.get(self.read.len()..).filter(|gained| !gained.is_empty()) else { return };
        self.read.push_str(gained);
        match &self.call {
            Some((id, name)) => out.push(ArgumentsDelta::new(id.clone(), name, gained)),
            // Arguments that stay blank become `{}`, which does not begin with these spaces.
            None if gained.trim().is_empty() => {}
            None => {
                let (id, name) = (CallId::generate(), tools.registered_name(wire_name));
                out.push(ArgumentsDelta::new(id.clone(), name, &self.read));
                self.call = Some((id, name.to_owned()));
            }
        }
    }

    /// Gives out the rest of `call`'s arguments, and returns the call with the id of its deltas, if it had any.
    pub fn finish(self, call: ToolCall, out: &mut Output) -> ToolCall {
        let Some((id, name)) = self.call else { return call };
        if let Some(rest) = call.arguments().strip_prefix(&self.read).filter(|rest| !rest.is_empty()) {
            out.push(ArgumentsDelta::new(id.clone(), name, rest));
        }
        call.with_id(id)
    }
}

#[cfg(test)]
mod tests {
    use art_core::EventKind;

    use super::*;

    fn pieces(stages: &[&str], whole: &str) -> Vec<String> {
        let (mut deltas, mut out) = (ArgumentDeltas::default(), Output::default());
        for so_far in stages {
            deltas.update(&ToolSet::default(), "add", so_far, &mut out);
        }
        let call = deltas.finish(ToolCall::new("add", whole), &mut out);
        let text = |event| match event {
            EventKind::ArgumentsDelta(delta) if delta.id == *call.id() => delta.text,
            other => panic!("{other:?} is no delta of {call:?}"),
        };
        std::iter::from_fn(|| out.events.pop()).map(text).collect()
    }

    #[test]
    fn the_pieces_add_up_to_the_call() {
        assert_eq!(pieces(&["", " ", " {", " {", " { "], " { }"), [" {", " ", "}"]);
        assert_eq!(pieces(&[" ", "  "], "  "), [""; 0]);
        assert_eq!(pieces(&[], "{}"), [""; 0]);
    }

    #[test]
    fn a_call_that_was_rewritten_gets_no_false_rest() {
        assert_eq!(pieces(&["[1", "[é"], "[2, 3]"), ["[1"]);
    }
}
