//! Where a decoder puts its events.

use std::ops::Range;

use art_core::{Channel, EventKind, Result};
use serde_json::{Value, value::RawValue};

use super::{queue::Queue, template::Meaning, too_large};

const MOST_HELD_BYTES: usize = 64 << 20;

/// Takes the events that a [`Decoder`](super::Decoder) makes. Timings, errors and the end are added for it.
#[derive(Debug, Default)]
pub struct Output {
    pub(crate) events: Queue,
    /// Whether the model has written something since this was last cleared.
    pub(crate) progressed: bool,
    pub(crate) is_done: bool,
    /// What the current frame's delta is, and the addresses of its text.
    pub(super) delta: Option<(Meaning, Range<usize>)>,
    held: usize,
}

impl Output {
    /// Adds an event.
    pub fn push(&mut self, event: impl Into<EventKind>) {
        let event = event.into();
        self.progressed |= !matches!(event, EventKind::Metadata(_) | EventKind::Notice(_));
        self.events.push(event);
    }

    /// Adds a token, unless `text` is empty.
    pub fn text(&mut self, channel: Channel, text: &str) {
        self.owned_text(channel, text.into());
    }

    pub(super) fn owned_text(&mut self, channel: Channel, text: String) {
        if !text.is_empty() {
            self.push(if channel == Channel::Thinking { EventKind::thinking(text) } else { EventKind::text(text) });
        }
    }

    /// Like [`text`](Self::text), for a frame that does nothing but add this token: the fast way to decode.
    ///
    /// It promises that the same frame again, with any other string in this place, would add that string as a token
    /// and change nothing else. Frames that follow and differ only there, or in
    /// [`IGNORED_FIELDS`](super::Decoder::IGNORED_FIELDS), are then read without the decoder. That takes effect when
    /// `text` is a whole JSON string borrowed from the frame, as a [`Str`](super::Str) is, and the frame's only event.
    pub fn delta(&mut self, channel: Channel, text: &str) {
        self.delta = (!text.is_empty()).then(|| (Meaning::Token(channel), addresses(text)));
        self.text(channel, text);
    }

    /// For ART's own adapters: the promise of [`delta`](Self::delta), for a frame that does nothing but add `piece` to
    /// a call's arguments. The strings of like frames go to [`more_arguments`](super::Decoder::more_arguments).
    #[doc(hidden)]
    pub fn arguments_delta(&mut self, piece: &RawValue) {
        let inside_quotes = piece.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        self.delta = inside_quotes.map(|text| (Meaning::Arguments, addresses(text)));
    }

    /// Notes output that the decoder keeps for a later event, such as a piece of a call's arguments.
    ///
    /// It counts as a sign of life, and fails once a reply has held 64 MiB in all.
    pub fn hold(&mut self, bytes: usize) -> Result<()> {
        self.progressed |= bytes > 0;
        self.held = self.held.saturating_add(bytes);
        if self.held > MOST_HELD_BYTES { Err(too_large("the reply", MOST_HELD_BYTES)) } else { Ok(()) }
    }

    /// Like [`hold`](Self::hold), for JSON that is about to become a [`Value`]. It counts what the tree will take,
    /// which can be a hundred times the text.
    pub fn hold_json(&mut self, json: &str) -> Result<()> {
        let weight = |byte| match byte {
            b'{' => 512,
            b',' | b'[' => size_of::<Value>(),
            _ => 1,
        };
        self.hold(json.bytes().map(weight).fold(0, usize::saturating_add))
    }

    /// Says that the reply is complete. No further frame is read.
    pub fn done(&mut self) {
        self.is_done = true;
    }
}

fn addresses(text: &str) -> Range<usize> {
    let start = text.as_ptr().addr();
    start..start + text.len()
}
