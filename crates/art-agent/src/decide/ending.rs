//! The records that end a run.

use art_core::{
    Error,
    journal::{Entry, Lane, RunEnd, RunStatus},
};

use super::Entries;
use crate::state::RunState;

impl RunState {
    fn ending(&self, status: RunStatus) -> RunEnd {
        let mut end = RunEnd::new(status);
        end.usage = self.usage();
        end
    }

    /// A success, unless something falls short. A run with no answer always does.
    pub(crate) fn answered(&self, answer: Option<String>, shortfall: Option<String>) -> RunEnd {
        let shortfall = shortfall.or_else(|| answer.is_none().then(|| "the model gave no answer".into()));
        let mut end = self.ending(if shortfall.is_some() { RunStatus::Partial } else { RunStatus::Success });
        end.response = answer;
        end.reason = shortfall;
        end
    }

    /// Ends the run early, with a notice in place of an answer.
    pub(crate) fn stopped(&self, status: RunStatus, reason: String) -> Entries {
        let mut end = self.ending(status);
        end.response = Some(format!("Stopped: {reason}."));
        end.reason = Some(reason);
        vec![(Lane::Main, Entry::RunEnded(end))]
    }

    pub(crate) fn over_budget(&self, cap: &str) -> Entries {
        self.stopped(RunStatus::BudgetExceeded, format!("the run reached its budget of {cap}"))
    }

    /// The record's lane is the stage that failed.
    pub(crate) fn failed(&self, lane: &Lane, error: Error) -> Entries {
        let mut end = self.ending(RunStatus::Error);
        end.error = Some(error);
        vec![(lane.clone(), Entry::RunEnded(end))]
    }
}
