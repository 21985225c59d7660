//! Splits a reply into thinking, text and tool calls, however the tokens cut it.

use std::mem::take;

use art_core::{EventKind, ToolCall};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{CALL_CLOSE, CALL_OPEN, THINK_CLOSE, THINK_OPEN, stop::take_until};

/// Stands for a call whose name cannot be read. No tool has this name, so the model is told to correct it.
const UNREADABLE: &str = "unreadable_tool_call";

pub(crate) struct ReplyReader {
    place: Place,
    reads_calls: bool,
    /// Text whose meaning depends on what follows.
    held: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// A think tag may yet open the reply.
    Start,
    Thinking,
    /// After a closing tag, where white space is only layout.
    Gap,
    Text,
    Call,
}

#[derive(Deserialize)]
struct WrittenCall<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl ReplyReader {
    pub(crate) fn new(may_think: bool, starts_thinking: bool, reads_calls: bool) -> Self {
        let place = match (may_think, starts_thinking) {
            (false, _) => Place::Text,
            (true, false) => Place::Start,
            (true, true) => Place::Thinking,
        };
        Self { place, reads_calls, held: String::new() }
    }

    pub(crate) fn push(&mut self, text: &str) -> Vec<EventKind> {
        self.held.push_str(text);
        let mut events = Vec::new();
        while let Some(next) = self.read_place(&mut events) {
            self.place = next;
        }
        events
    }

    /// What was held back. A call that the token cap has cut is left out.
    pub(crate) fn finish(self, is_cut: bool) -> Option<EventKind> {
        match self.place {
            Place::Call => (!is_cut).then(|| read_call(&self.held).into()),
            _ if self.held.is_empty() => None,
            Place::Thinking => Some(EventKind::thinking(self.held)),
            _ => Some(EventKind::text(self.held)),
        }
    }

    /// Reads as far as it can in the present place, and gives the next one if that was reached.
    fn read_place(&mut self, events: &mut Vec<EventKind>) -> Option<Place> {
        match self.place {
            Place::Start => match self.held.trim_start().strip_prefix(THINK_OPEN) {
                Some(rest) => {
                    self.held = rest.to_owned();
                    Some(Place::Thinking)
                }
                None => (!THINK_OPEN.starts_with(self.held.trim_start())).then_some(Place::Text),
            },
            Place::Thinking => self.pass_until(THINK_CLOSE, EventKind::thinking, events).then_some(Place::Gap),
            Place::Gap => {
                self.held = self.held.trim_start().to_owned();
                (!self.held.is_empty()).then_some(Place::Text)
            }
            Place::Text if self.reads_calls => {
                self.pass_until(CALL_OPEN, EventKind::text, events).then_some(Place::Call)
            }
            Place::Text => {
                if !self.held.is_empty() {
                    events.push(EventKind::text(take(&mut self.held)));
                }
                None
            }
            Place::Call => {
                let end = self.held.match_indices(CALL_CLOSE).map(|(at, _)| at).find(|&at| !self.is_in_string(at))?;
                events.push(read_call(&self.held[..end]).into());
                self.held.drain(..end + CALL_CLOSE.len());
                Some(Place::Gap)
            }
        }
    }

    /// Passes on the text before `tag`, and says whether the tag was met.
    fn pass_until(&mut self, tag: &str, event: fn(String) -> EventKind, events: &mut Vec<EventKind>) -> bool {
        let (text, is_met) = take_until(&mut self.held, &[tag]);
        if !text.is_empty() {
            events.push(event(text));
        }
        if is_met {
            self.held.drain(..tag.len());
        }
        is_met
    }

    /// An argument may quote the closing tag.
    fn is_in_string(&self, at: usize) -> bool {
        self.held[..at].replace(r"\\", "").replace(r#"\""#, "").matches('"').count() % 2 == 1
    }
}

fn read_call(json: &str) -> ToolCall {
    match serde_json::from_str::<WrittenCall>(json) {
        Ok(call) => ToolCall::new(call.name, call.arguments.map_or("{}", RawValue::get)),
        Err(_) => ToolCall::new(UNREADABLE, json.trim()),
    }
}

#[cfg(test)]
mod tests {
    use art_core::ReplyBuilder;

    use super::*;

    /// The thinking, the text and the calls, which must be the same for pieces of every length.
    fn read(text: &str, is_cut: bool) -> (String, String, Vec<String>) {
        let in_pieces = |length| {
            let (mut reader, mut reply) = (ReplyReader::new(true, false, true), ReplyBuilder::default());
            let letters: Vec<char> = text.chars().collect();
            let events: Vec<_> = letters.chunks(length).flat_map(|it| reader.push(&String::from_iter(it))).collect();
            let mut thinking = String::new();
            for event in events.into_iter().chain(reader.finish(is_cut)) {
                match event {
                    EventKind::Token(token) if token.channel() != art_core::Channel::Response => {
                        thinking += token.text()
                    }
                    event => reply.push(event).unwrap(),
                }
            }
            let reply = reply.finish();
            let calls = reply.message.tool_calls().map(|call| format!("{} {}", call.name(), call.arguments()));
            (thinking, reply.text().into_owned(), calls.collect::<Vec<_>>())
        };
        let whole = in_pieces(text.len());
        (1..20).for_each(|length| assert_eq!(in_pieces(length), whole, "pieces of {length}"));
        whole
    }

    #[test]
    fn a_call_that_is_only_thought_of_is_not_made() {
        let call = |name| format!("<tool_call>\n{{\"name\": \"{name}\", \"arguments\": {{\"é\": 1}}}}\n</tool_call>");
        let reply = format!("\n<think>{}</think>\n\nOne <b>.{}\n{}\n", call("no"), call("a"), call("b"));
        let calls = vec![r#"a {"é": 1}"#.into(), r#"b {"é": 1}"#.into()];
        assert_eq!(read(&reply, false), (call("no"), "One <b>.".into(), calls));
    }

    #[test]
    fn a_quoted_tag_is_text() {
        let arguments = r#"{"text": "\\\" </tool_call>"}"#;
        let reply = format!(r#"Use <think>.<tool_call>{{"name": "a", "arguments": {arguments}}}</tool_call>"#);
        assert_eq!(read(&reply, false), (String::new(), "Use <think>.".into(), vec![format!("a {arguments}")]));
    }

    #[test]
    fn a_broken_call_is_never_shown_as_an_answer() {
        assert_eq!(read(r#"<tool_call>{"name": "a"}"#, false).2, ["a {}"]);
        assert_eq!(read("<tool_call>a(1)</tool_call>", false).2, ["unreadable_tool_call a(1)"]);
        assert_eq!(read(r#"<tool_call>{"name": "a", "argu"#, true), Default::default());
    }
}
