//! Numbers in Prometheus's text format.

use std::fmt;

use art_queue::{Depths, JobState, WorkerStats};
use axum::response::Response;

/// The numbers of one scrape. It prints in Prometheus's text format.
///
/// ```
/// let mut metrics = art_hub::Metrics::new();
/// metrics.counter("art_jobs_total", "Jobs finished.", &[("outcome", "ok")], 3.0);
/// assert!(metrics.to_string().ends_with("art_jobs_total{outcome=\"ok\"} 3\n"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Metrics(art_web::Metrics);

impl Metrics {
    /// No numbers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a number that only grows. Give a name once for each set of labels.
    pub fn counter(&mut self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.0.counter(name, help, labels, value);
    }

    /// Adds a number that goes up and down. Give a name once for each set of labels.
    pub fn gauge(&mut self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.0.gauge(name, help, labels, value);
    }

    /// Adds a histogram of `count` values that add up to `sum`. Each bucket is a finite upper bound, in rising order,
    /// and how many of all the values were at or under it.
    pub fn histogram(&mut self, name: &'static str, help: &'static str, buckets: &[(f64, u64)], sum: f64, count: u64) {
        self.0.histogram(name, help, buckets, sum, count);
    }

    /// Adds `art_queue_jobs`, by state, and `art_queue_depth`, by kind of job.
    pub fn queue_depths(&mut self, depths: &Depths) {
        for (kind, depth) in [("step", depths.queued_steps), ("run", depths.queued_runs)] {
            self.gauge("art_queue_depth", "Jobs that wait for a worker.", &[("kind", kind)], depth as f64);
        }
        for state in JobState::ALL {
            let help = "Jobs in Redis, which keeps the newest 100 of each way to end.";
            self.gauge("art_queue_jobs", help, &[("state", state.as_str())], depths.of(*state) as f64);
        }
    }

    /// Adds the `art_worker_*` numbers: job outcomes, latency, tokens and cost.
    pub fn worker_stats(&mut self, stats: &WorkerStats) {
        self.gauge("art_worker_active_jobs", "Jobs in hand.", &[], stats.active as f64);
        for (outcome, jobs) in [
            ("completed", stats.completed),
            ("failed", stats.failed),
            ("canceled", stats.canceled),
            ("suspended", stats.suspended),
            ("lost", stats.lost),
        ] {
            self.counter("art_worker_jobs_total", "Jobs by how they left.", &[("outcome", outcome)], jobs as f64);
        }
        let buckets = &stats.latency_buckets;
        let seconds = stats.latency_sum.as_secs_f64();
        self.histogram("art_worker_job_seconds", "Time from claim to result.", buckets, seconds, stats.latency_count);
        for (direction, tokens) in [("input", stats.input_tokens), ("output", stats.output_tokens)] {
            self.counter("art_worker_tokens_total", "Reported tokens.", &[("direction", direction)], tokens as f64);
        }
        self.counter("art_worker_cost_usd_total", "US dollars that jobs are known to have cost.", &[], stats.cost_usd);
        let help = "Jobs whose cost is not wholly known.";
        self.counter("art_worker_unknown_cost_total", help, &[], stats.jobs_of_unknown_cost as f64);
        self.counter("art_worker_requeued_jobs_total", "Dead workers' jobs put back.", &[], stats.requeued as f64);
        self.counter("art_worker_failed_callbacks_total", "Callbacks given up.", &[], stats.failed_callbacks as f64);
    }

    pub(crate) fn to_response(&self) -> Response {
        self.0.to_response()
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
