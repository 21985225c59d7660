//! Which messages a model is known to take, and which may be why it refuses the thread.

use std::ops::Range;

use art_core::journal::{Entry, Lane, Record};
use serde::{Deserialize, Serialize};

use super::{Cause, Item};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Acceptance {
    /// The record of the last reply. A model has accepted everything before it.
    last_reply: u64,
    /// Why the last call failed, unless a reply has come since.
    #[serde(skip)]
    pub(crate) last_failure: Option<Cause>,
    /// What each run since that reply had added when it ended on a refusal.
    refused: Vec<Range<u64>>,
    /// What was unproven when a stopgap took its place.
    shortened: Vec<Range<u64>>,
    /// Where the run began, or was taken up again after its end.
    attempt: u64,
}

impl Acceptance {
    pub(super) fn apply(&mut self, record: &Record, question: Option<&Item>) {
        match record.entry() {
            _ if record.lane == Lane::Compaction => {}
            Entry::ModelReplied(_) => {
                self.last_reply = record.seq;
                self.last_failure = None;
                self.refused.clear();
            }
            Entry::ModelFailed(failure) => self.last_failure = Some(Cause::of(&failure.error)),
            Entry::Compacted(compaction) if compaction.is_stopgap => {
                self.shortened.push(self.last_reply..compaction.through + 1);
            }
            Entry::Compacted(_) if record.lane == Lane::Main => self.shortened.clear(),
            Entry::RunEnded(_) if self.last_failure.is_some_and(Cause::may_be_the_input) => {
                let asked = question.map_or(0, |question| question.original);
                self.refused.push(asked.max(self.last_reply + 1)..record.seq);
            }
            _ => {}
        }
    }

    pub(super) fn begin_attempt(&mut self, seq: u64) {
        self.attempt = seq;
        self.last_failure = None;
    }

    pub(crate) fn is_from_before_this_attempt(&self, item: &Item) -> bool {
        item.original < self.attempt
    }

    /// Whether no model has replied to a prompt that held it.
    pub(crate) fn is_unproven(&self, item: &Item) -> bool {
        item.original >= self.last_reply || self.shortened.iter().any(|records| records.contains(&item.original))
    }

    pub(crate) fn was_refused(&self, item: &Item) -> bool {
        self.refused.iter().any(|records| records.contains(&item.original))
    }

    /// Whether a run has ended on a refusal since the last reply.
    pub(crate) fn has_cost_a_run(&self) -> bool {
        !self.refused.is_empty()
    }
}
