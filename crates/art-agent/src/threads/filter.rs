//! Chooses messages, observations or stream events.

use art_core::{EventKind, ThreadId, journal::Timestamp};

/// Which items to read or subscribe to. `K` is their kind: a role, an observation kind or a stream event kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter<K> {
    pub(super) thread: Option<ThreadId>,
    pub(super) from_start: bool,
    kinds: Option<Vec<K>>,
    after: Option<Timestamp>,
    before: Option<Timestamp>,
    newest: usize,
}

impl<K: PartialEq> Filter<K> {
    /// Everything.
    pub fn all() -> Self {
        Self { thread: None, from_start: false, kinds: None, after: None, before: None, newest: 0 }
    }

    /// Only these kinds.
    pub fn only(kinds: impl IntoIterator<Item = K>) -> Self {
        Self { kinds: Some(kinds.into_iter().collect()), ..Self::all() }
    }

    /// For subscriptions: only one thread.
    pub fn in_thread(self, id: impl Into<ThreadId>) -> Self {
        Self { thread: Some(id.into()), ..self }
    }

    /// For a subscription to one thread's messages or observations: begin with those already stored.
    pub fn from_start(self) -> Self {
        Self { from_start: true, ..self }
    }

    /// Only what was stored later than `time`.
    pub fn after(self, time: Timestamp) -> Self {
        Self { after: Some(time), ..self }
    }

    /// Only what was stored earlier than `time`.
    pub fn before(self, time: Timestamp) -> Self {
        Self { before: Some(time), ..self }
    }

    /// For reads: only the newest `count` of what passes the rest; 0 is all.
    pub fn newest(self, count: usize) -> Self {
        Self { newest: count, ..self }
    }

    pub(super) fn takes_kind(&self, kind: &K) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(kind))
    }

    pub(super) fn takes_time(&self, at: Timestamp) -> bool {
        self.after.is_none_or(|after| at > after) && self.before.is_none_or(|before| at < before)
    }

    pub(super) fn keep_newest<T>(&self, mut items: Vec<T>) -> Vec<T> {
        if self.newest > 0 {
            items.drain(..items.len().saturating_sub(self.newest));
        }
        items
    }
}

/// The kinds of a model call's events, without their payloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamKind {
    /// Text or reasoning.
    Token,
    /// A whole tool call.
    ToolCall,
    /// Usage, finish reason and timings.
    Metadata,
    /// A warning, a retry or a fallback.
    Notice,
    /// The reply starts again.
    Discard,
    /// A failure.
    Error,
    /// The end of the call.
    End,
    /// Part boundaries and a provider's own data.
    Other,
}

impl From<&EventKind> for StreamKind {
    fn from(kind: &EventKind) -> Self {
        match kind {
            EventKind::Token(_) => Self::Token,
            EventKind::ToolCall(_) => Self::ToolCall,
            EventKind::Metadata(_) => Self::Metadata,
            EventKind::Notice(_) => Self::Notice,
            EventKind::Discard => Self::Discard,
            EventKind::Error(_) => Self::Error,
            EventKind::End => Self::End,
            _ => Self::Other,
        }
    }
}
