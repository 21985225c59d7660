//! A summary in the making. What is too long for one call is read in pieces, each with the summary so far.

use art_core::{Message, journal::SavedMessage};
use serde::{Deserialize, Serialize};

const PIECE_KEY: &str = "piece";

/// A place in the messages to summarise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(crate) message: usize,
    pub(crate) byte: usize,
}

/// What one call of the summariser reads. It is stored beside that call's question.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub(crate) from: Cursor,
    /// Where the next piece begins, unless this is the last.
    pub(crate) next: Option<Cursor>,
    /// How often pieces have been halved because the model refused their size.
    pub(crate) halvings: u32,
    /// Whether the model has refused the record, so that what no model has ever taken is left out of it.
    #[serde(default)]
    pub(crate) omits_unproven: bool,
}

impl Piece {
    pub(crate) fn attached_to(self, question: Message) -> SavedMessage {
        let mut saved = SavedMessage::from(question);
        saved.metadata.insert(PIECE_KEY.into(), serde_json::json!(self));
        saved
    }

    pub(super) fn of(question: &SavedMessage) -> Self {
        question.metadata.get(PIECE_KEY).and_then(|stored| Self::deserialize(stored).ok()).unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Summarising {
    pub(crate) piece: Piece,
    /// The summary of the pieces before it.
    pub(crate) so_far: String,
    pub(super) last_reply: String,
}

impl Summarising {
    pub(super) fn begin_piece(&mut self, piece: Piece) {
        if piece.from == Cursor::default() {
            self.so_far.clear();
        } else if piece.from != self.piece.from {
            self.so_far = std::mem::take(&mut self.last_reply);
        }
        self.piece = piece;
    }
}
