//! Groups the old steps of a tool loop, so that a request copies a few long pieces in place of many scattered ones.

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use super::{EncodingCache, EncodingKey, Message, Role};

/// The fewest messages in a group.
const GROUP_MESSAGES: usize = 32;

/// One message of a [prompt](super::Prompt::passages), or many whole steps of a tool loop.
///
/// A step is an assistant's message with calls, and their results. A passage of steps stands between a tool's result and
/// another step, so it is never first or last, and none of its messages has to be merged with a neighbour.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    messages: &'a [Message],
    encodings: &'a EncodingCache,
}

impl<'a> Passage<'a> {
    /// Its messages, in order.
    pub fn messages(self) -> &'a [Message] {
        self.messages
    }

    /// As [`Message::encoded`], for all of its messages together.
    pub fn encoded<E>(self, key: EncodingKey, encode: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Cow<'a, [u8]>, E> {
        self.encodings.get_or_encode(key, encode)
    }
}

/// The groups of steps in a list of messages that only grows.
#[derive(Clone, Default)]
pub(super) struct Groups {
    closed: Vec<(Range<usize>, Arc<EncodingCache>)>,
    /// Where the steps that are in no group yet begin.
    open_from: Option<usize>,
}

impl Groups {
    pub(super) fn add(&mut self, earlier: &[Message], next: &Message) {
        if next.role() == Role::Tool {
            return;
        }
        let follows_a_result = earlier.last().is_some_and(|last| last.role() == Role::Tool);
        if !follows_a_result || next.tool_calls().next().is_none() {
            self.open_from = None;
            return;
        }
        let steps = *self.open_from.get_or_insert(earlier.len())..earlier.len();
        if steps.len() >= GROUP_MESSAGES {
            self.open_from = Some(steps.end);
            self.closed.push((steps, Arc::default()));
        }
    }

    pub(super) fn passages<'a>(&'a self, messages: &'a [Message]) -> impl Iterator<Item = Passage<'a>> {
        let mut groups = self.closed.iter().peekable();
        let mut at = 0;
        std::iter::from_fn(move || {
            let passage = match groups.next_if(|(range, _)| range.start == at) {
                Some((range, encodings)) => Passage { messages: &messages[range.clone()], encodings },
                None => Passage { encodings: &messages.get(at)?.0.encodings, messages: &messages[at..=at] },
            };
            at += passage.messages.len();
            Some(passage)
        })
    }
}

impl fmt::Debug for Passage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Passage").field(&self.messages).finish()
    }
}

impl fmt::Debug for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.closed.iter().map(|(range, _)| range)).finish()
    }
}
