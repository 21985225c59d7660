//! The events that are decoded and not yet read.

use std::collections::VecDeque;

use art_core::EventKind;

/// A queue that one large chunk has grown is not kept for the rest of the stream.
const MOST_KEPT_EVENTS: usize = 16;

/// A chunk usually holds one event, and that one needs no buffer.
#[derive(Debug, Default)]
pub(crate) struct Queue {
    /// `None` only while `later` is empty.
    first: Option<EventKind>,
    later: VecDeque<EventKind>,
}

impl Queue {
    pub(crate) fn push(&mut self, event: EventKind) {
        match self.first {
            None => self.first = Some(event),
            Some(_) => self.later.push_back(event),
        }
    }

    pub(crate) fn pop(&mut self) -> Option<EventKind> {
        let event = self.first.take()?;
        self.first = self.later.pop_front();
        if self.first.is_none() {
            self.later.shrink_to(MOST_KEPT_EVENTS);
        }
        Some(event)
    }

    pub(crate) fn last_mut(&mut self) -> Option<&mut EventKind> {
        self.later.back_mut().or(self.first.as_mut())
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.later.len()
    }
}
