//! A conversation as a screen shows it, in no protocol's words.
//!
//! Events are folded into an [`Answer`]. A protocol remembers what its client has of that, and sends the difference.
//! So a new stream, a rejoined one and a stored conversation cannot disagree.

mod answer;
mod conversation;
mod part;
mod stream;

pub(crate) use answer::Answer;
pub(crate) use conversation::{Conversation, Exchange};
pub(crate) use part::{Call, Child, Kind, Outcome, Part, Text};
pub(crate) use stream::{AnswerStream, Protocol};
