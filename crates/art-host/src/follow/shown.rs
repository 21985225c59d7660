//! Joins a reply's tokens, as far as a reader has had them, to the reply that is stored.

use art_agent::RunEvent;

use crate::feed::Draft;

/// What a reader has been shown of the open turn.
#[derive(Default)]
pub(super) struct Shown {
    pub(super) is_turn_open: bool,
    attempt: Option<u64>,
    thinking: String,
    text: String,
    arguments: usize,
}

impl Shown {
    fn is_empty(&self) -> bool {
        self.thinking.is_empty() && self.text.is_empty() && self.arguments == 0
    }

    fn take_back(&mut self, events: &mut Vec<RunEvent>) {
        if !self.is_empty() {
            events.push(RunEvent::TextReset);
        }
        *self = Self { is_turn_open: self.is_turn_open, ..Self::default() };
    }

    pub(super) fn take_draft(&mut self, draft: &Draft, events: &mut Vec<RunEvent>) {
        let is_blank = draft.thinking.is_empty() && draft.text.is_empty() && draft.arguments.is_empty();
        if self.attempt != Some(draft.attempt) {
            // A draft is also blank just after its turn, whose record this reader is about to get.
            if is_blank {
                return;
            }
            self.take_back(events);
            self.attempt = Some(draft.attempt);
        }
        events.extend(advance(&mut self.thinking, &draft.thinking).map(RunEvent::Thinking));
        events.extend(advance(&mut self.text, &draft.text).map(RunEvent::Text));
        let arguments = draft.arguments.iter().skip(self.arguments);
        events.extend(arguments.cloned().map(Box::new).map(RunEvent::ToolArguments));
        self.arguments = draft.arguments.len();
    }

    /// Passes on an event of a record, less what the draft has shown of it.
    pub(super) fn take_stored(&mut self, event: RunEvent, events: &mut Vec<RunEvent>) {
        match event {
            RunEvent::TurnStarted | RunEvent::TurnEnded => {
                *self = Self { is_turn_open: event == RunEvent::TurnStarted, ..Self::default() };
                events.push(event);
            }
            RunEvent::TextReset => self.take_back(events),
            RunEvent::Thinking(whole) if self.is_turn_open => {
                let rest = rest_of(&whole, &self.thinking).unwrap_or_default();
                events.extend(add(&mut self.thinking, rest).map(RunEvent::Thinking));
            }
            RunEvent::Text(whole) => {
                let rest = rest_of(&whole, &self.text).unwrap_or_else(|| {
                    self.take_back(events);
                    &whole
                });
                events.extend(add(&mut self.text, rest).map(RunEvent::Text));
            }
            event => events.push(event),
        }
    }
}

fn advance(shown: &mut String, draft: &str) -> Option<String> {
    add(shown, draft.get(shown.len()..)?)
}

fn add(shown: &mut String, more: &str) -> Option<String> {
    shown.push_str(more);
    (!more.is_empty()).then(|| more.to_owned())
}

/// What `whole` has after `shown`, or `None` if it is another text. A stored text may have been trimmed.
fn rest_of<'a>(whole: &'a str, shown: &str) -> Option<&'a str> {
    whole.trim_start().strip_prefix(shown.trim_start()).or((whole.trim() == shown.trim()).then_some(""))
}
