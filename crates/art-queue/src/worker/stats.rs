//! A worker's counters.

use std::{sync::Mutex, time::Duration};

use art_core::{Cost, Usage};
use serde::Serialize;

use super::lock;
use crate::JobStatus;

const LATENCY_BOUNDS: [f64; 12] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

/// What a worker has done since it was built. The queue's own depth is [`Client::depths`](crate::Client::depths).
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkerStats {
    /// Jobs in hand.
    pub active: u64,
    /// Jobs that ended with an answer or a tool.
    pub completed: u64,
    /// Jobs that ended with an error.
    pub failed: u64,
    /// Jobs that were canceled.
    pub canceled: u64,
    /// Times that a run stopped to wait for a person.
    pub suspended: u64,
    /// Jobs that it dropped because its claim on them had ended.
    pub lost: u64,
    /// Jobs of dead workers that it put back on the queue.
    pub requeued: u64,
    /// Callbacks that it gave up on.
    pub failed_callbacks: u64,
    /// Input tokens, where providers reported them.
    pub input_tokens: u64,
    /// Output tokens, where providers reported them.
    pub output_tokens: u64,
    /// US dollars, as far as they are known.
    pub cost_usd: f64,
    /// Jobs that have ended with a cost of which some or all is unknown.
    pub jobs_of_unknown_cost: u64,
    /// A histogram of the time from claim to result: seconds, and how many results took at most that long.
    pub latency_buckets: Vec<(f64, u64)>,
    /// That time, summed over all results.
    pub latency_sum: Duration,
    /// How many results it has stored.
    pub latency_count: u64,
}

pub(super) struct Counters(Mutex<WorkerStats>);

impl Default for Counters {
    fn default() -> Self {
        let latency_buckets = LATENCY_BOUNDS.map(|bound| (bound, 0)).into();
        Self(Mutex::new(WorkerStats { latency_buckets, ..WorkerStats::default() }))
    }
}

impl Counters {
    pub(super) fn snapshot(&self) -> WorkerStats {
        lock(&self.0).clone()
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut WorkerStats)) {
        change(&mut lock(&self.0));
    }

    pub(super) fn count_cost(&self, usd: f64, jobs_of_unknown_cost: u64) {
        let stats = &mut *lock(&self.0);
        stats.cost_usd = Cost::from_usd(stats.cost_usd + usd).known_usd;
        stats.jobs_of_unknown_cost += jobs_of_unknown_cost;
    }

    pub(super) fn count_result(&self, status: JobStatus, took: Duration, usage: &Usage) {
        let stats = &mut *lock(&self.0);
        match status {
            JobStatus::Ok => stats.completed += 1,
            JobStatus::Error => stats.failed += 1,
            JobStatus::Canceled => stats.canceled += 1,
            JobStatus::Suspended => stats.suspended += 1,
        }
        stats.input_tokens = stats.input_tokens.saturating_add(usage.input_tokens.unwrap_or(0));
        stats.output_tokens = stats.output_tokens.saturating_add(usage.output_tokens.unwrap_or(0));
        stats.latency_sum += took;
        stats.latency_count += 1;
        for (bound, count) in &mut stats.latency_buckets {
            if took.as_secs_f64() <= *bound {
                *count += 1;
            }
        }
    }
}
