//! What a host's runs have cost.

use art_agent::{RunResult, RunStatus};
use art_core::{Cost, Usage};

/// What the runs on a host have spent there since it was built, their children included.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Spending {
    /// US dollars, as far as they are known.
    pub known_usd: f64,
    /// Runs that have ended with a cost of which some or all is unknown, and so missing from the dollars.
    pub runs_of_unknown_cost: u64,
}

impl Spending {
    pub(crate) fn add(&mut self, usage: &Usage) {
        if let Some(cost) = &usage.cost {
            self.known_usd = Cost::from_usd(self.known_usd + cost.known_usd).known_usd;
        }
    }

    pub(crate) fn note_end(&mut self, result: &RunResult) {
        let is_unknown = match &result.usage.cost {
            Some(cost) => cost.usd().is_none(),
            None => !result.usage.is_unknown() || result.model_calls > 0 && result.iterations > 0,
        };
        self.runs_of_unknown_cost += u64::from(is_unknown && result.status != RunStatus::Suspended);
    }
}
