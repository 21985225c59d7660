//! What ART's stores share to search threads and to total runs. It may change with any release.
//!
//! No append does anything for this. When somebody asks, the store [catches up](catch_up) with the threads that were
//! written since the last time, whichever release wrote them.

mod catching_up;
mod tally;
pub(super) mod unindexed;
mod words;

pub use catching_up::{Batch, Index, Stale, catch_up};
use serde::{Deserialize, Serialize};
use tally::Meter;
pub use tally::{Amount, Tally, hour_of};
pub use words::{Search, trigrams};

use super::{Record, ThreadSummary};

/// What has been gathered from a thread's records so far.
#[derive(Clone, Debug, Default)]
pub struct Digest {
    bookmark: Bookmark,
    /// The distinct words of its id, questions and answers, in lower case and with a space before each.
    pub words: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Bookmark {
    next_seq: u64,
    meter: Meter,
}

impl Digest {
    /// From what a store has kept. A thread that it knows nothing of has two empty strings.
    pub fn stored(bookmark: &str, words: String) -> Self {
        Self { bookmark: serde_json::from_str(bookmark).unwrap_or_default(), words }
    }

    /// All that a store must keep besides the words.
    pub fn bookmark(&self) -> String {
        serde_json::json!(self.bookmark).to_string()
    }

    pub(super) fn next_seq(&self) -> u64 {
        self.bookmark.next_seq
    }

    /// Takes in the thread's next records, and says whether anything was asked or answered in them.
    ///
    /// `tally` must hold only this thread's work, and nothing may be taken from it before the thread is read to its end.
    pub(super) fn add(&mut self, thread: &ThreadSummary, records: &[Record], tally: &mut Tally) -> bool {
        let mut texts: Vec<&str> = Vec::new();
        for record in records {
            self.bookmark.next_seq = record.seq + 1;
            self.bookmark.meter.count(record, tally);
            texts.extend(words::said_in(record));
        }
        let has_news = !texts.is_empty() || self.words.is_empty();
        if has_news {
            self.words = words::merged(&self.words, &texts, [thread.id.as_str(), &thread.title]);
        }
        has_news
    }
}
