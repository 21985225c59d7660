//! Adds up runs and model calls.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Usage,
    journal::{Entry, HourTotal, Record, RunStart, RunStatus, Timestamp, Work},
};

const HOUR_MILLIS: u64 = 3_600_000;
/// Far more than any hour's work, and so far below what a store's integers hold that no sum overflows them.
const LARGEST_AMOUNT: u64 = 1 << 50;

/// The hours since the epoch.
pub fn hour_of(moment: Timestamp) -> i64 {
    (moment.as_millis() / HOUR_MILLIS) as i64
}

/// A number that a store adds to what it has under this hour and name.
#[derive(Clone, Debug)]
pub struct Amount {
    /// See [`hour_of`].
    pub hour: i64,
    /// Says whose it is and what it counts.
    pub name: String,
    /// The number.
    pub amount: i64,
}

/// Work by hour, agent and model.
#[derive(Clone, Debug, Default)]
pub struct Tally(BTreeMap<(i64, String, String), Work>);

impl Tally {
    /// From what a store has kept.
    pub fn of(amounts: impl IntoIterator<Item = Amount>) -> Self {
        let mut tally = Self::default();
        for Amount { hour, name, amount } in amounts {
            let Ok::<[String; 3], _>([agent, model, measure]) = serde_json::from_str(&name) else { continue };
            let work = tally.0.entry((hour, agent, model)).or_default();
            if let Some((_, sum)) = work.measures().into_iter().find(|(known, _)| *known == measure) {
                *sum = amount.try_into().unwrap_or(0);
            }
        }
        tally
    }

    /// For a store to keep.
    pub fn into_amounts(self) -> Vec<Amount> {
        let mut amounts = Vec::new();
        for ((hour, agent, model), mut work) in self.0 {
            for (measure, &mut amount) in work.measures() {
                if amount > 0 {
                    let name = json!([agent, model, measure]).to_string();
                    amounts.push(Amount { hour, name, amount: amount.min(LARGEST_AMOUNT) as i64 });
                }
            }
        }
        amounts
    }

    /// The hour that `moment` is in, and the later ones.
    pub fn since(&self, moment: Timestamp) -> Vec<HourTotal> {
        let wanted = self.0.range((hour_of(moment), String::new(), String::new())..);
        let totals = wanted.map(|((hour, agent, model), work)| HourTotal {
            hour: Timestamp::from_millis(*hour as u64 * HOUR_MILLIS),
            agent: agent.clone(),
            model: model.clone(),
            work: work.clone(),
        });
        totals.collect()
    }

    pub(in crate::journal) fn merge(&mut self, other: Self) {
        for (key, work) in other.0 {
            *self.0.entry(key).or_default() += work;
        }
    }
}

/// Who has a thread's run, and how long that has worked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Meter {
    agent: String,
    model: String,
    worked_ms: u64,
    /// The time of its last record, unless it waits.
    working_since: Option<Timestamp>,
}

impl Meter {
    pub(super) fn count(&mut self, record: &Record, tally: &mut Tally) {
        self.keep_time(record);
        let (work, served_by) = match record.entry() {
            Entry::RunStarted(start) | Entry::HandedOff(start) => return self.give_to(start),
            Entry::Forked(_) => return tally.0.clear(),
            Entry::ModelReplied(reply) => (call(&reply.metadata.usage, true), reply.metadata.served_by.as_ref()),
            Entry::ModelFailed(failure) => (call(&failure.usage, false), None),
            Entry::RunEnded(end) => {
                let failed_runs = (end.status == RunStatus::Error).into();
                (Work { runs: 1, failed_runs, run_ms: std::mem::take(&mut self.worked_ms), ..Work::default() }, None)
            }
            _ => return,
        };
        let key = (hour_of(record.at), self.agent.clone(), served_by.unwrap_or(&self.model).clone());
        *tally.0.entry(key).or_default() += work;
    }

    fn give_to(&mut self, start: &RunStart) {
        self.agent = start.name.as_ref().unwrap_or(&start.agent).clone();
        self.model = start.model.to_string();
    }

    fn keep_time(&mut self, record: &Record) {
        let goes_on = match record.entry() {
            Entry::RunStarted(_) => {
                self.worked_ms = 0;
                self.working_since = None;
                true
            }
            Entry::RunResumed => {
                self.working_since = None;
                true
            }
            Entry::ModelRequested(_)
            | Entry::ModelReplied(_)
            | Entry::ModelFailed(_)
            | Entry::ToolStarted(_)
            | Entry::ToolFinished(_)
            | Entry::StepStarted(_)
            | Entry::StepFinished(_) => true,
            Entry::Suspended(wait) => !wait.stops_the_run(),
            Entry::RunEnded(_) | Entry::RunSuspended | Entry::RunLeft => false,
            // Others may write these while no process has the run.
            _ => return,
        };
        if let Some(since) = self.working_since {
            self.worked_ms = self.worked_ms.saturating_add(record.at.as_millis().saturating_sub(since.as_millis()));
        }
        self.working_since = goes_on.then_some(record.at);
    }
}

fn call(usage: &Usage, has_reply: bool) -> Work {
    let is_priced = usage.cost.as_ref().map_or(!has_reply, |cost| cost.usd().is_some());
    Work {
        calls: 1,
        input_tokens: usage.input_tokens.unwrap_or(0),
        output_tokens: usage.output_tokens.unwrap_or(0),
        cost_nanos: usage.cost.as_ref().map_or(0, |cost| (cost.known_usd * 1e9).round() as u64),
        unpriced_calls: (!is_priced).into(),
        ..Work::default()
    }
}
