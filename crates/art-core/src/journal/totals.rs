//! What a search and a count of runs give.

use std::ops::AddAssign;

use serde::Serialize;

use super::{ThreadSummary, Timestamp};

/// How much of a journal an answer is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coverage {
    /// Every thread.
    #[default]
    All,
    /// The store is still indexing. Asking again takes that further.
    CatchingUp,
    /// Only this many of the most recently written threads.
    Newest(usize),
}

/// One page of the threads that a [search](super::Journal::search) has found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Matches {
    /// The page.
    pub threads: Vec<ThreadSummary>,
    /// Which threads had their text searched.
    pub coverage: Coverage,
}

impl Matches {
    /// For stores.
    pub fn new(threads: Vec<ThreadSummary>, coverage: Coverage) -> Self {
        Self { threads, coverage }
    }
}

/// A journal's [totals](super::Journal::totals).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// One for each hour, agent and model that had any work, sorted by those.
    pub hours: Vec<HourTotal>,
    /// Which threads were counted.
    pub coverage: Coverage,
}

impl Totals {
    /// For stores.
    pub fn new(hours: Vec<HourTotal>, coverage: Coverage) -> Self {
        Self { hours, coverage }
    }
}

/// What one agent did with one model in one hour.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HourTotal {
    /// When the hour began.
    pub hour: Timestamp,
    /// The agent's name, or its kind if it has none.
    pub agent: String,
    /// `PROVIDER:MODEL`.
    pub model: String,
    /// What it did.
    pub work: Work,
}

/// Runs and model calls, added up. A child's are its own agent's, and what a fork has copied is not counted again.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Work {
    /// Runs that ended.
    pub runs: u64,
    /// Those that ended with an error.
    pub failed_runs: u64,
    /// The milliseconds that the runs took, without the time in which they were suspended or interrupted.
    pub run_ms: u64,
    /// Model calls, whether they succeeded or not.
    pub calls: u64,
    /// The input tokens that the calls reported.
    pub input_tokens: u64,
    /// The output tokens that they reported.
    pub output_tokens: u64,
    /// Their cost, in billionths of a US dollar.
    pub cost_nanos: u64,
    /// The calls whose cost is missing from that, in whole or in part.
    pub unpriced_calls: u64,
}

impl Work {
    /// Each number, with the name under which stores keep it.
    pub(super) fn measures(&mut self) -> [(&'static str, &mut u64); 8] {
        [
            ("runs", &mut self.runs),
            ("failed_runs", &mut self.failed_runs),
            ("run_ms", &mut self.run_ms),
            ("calls", &mut self.calls),
            ("input_tokens", &mut self.input_tokens),
            ("output_tokens", &mut self.output_tokens),
            ("cost_nanos", &mut self.cost_nanos),
            ("unpriced_calls", &mut self.unpriced_calls),
        ]
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, mut more: Self) {
        for ((_, sum), (_, amount)) in self.measures().into_iter().zip(more.measures()) {
            *sum = sum.saturating_add(*amount);
        }
    }
}
