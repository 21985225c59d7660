//! Numbers in Prometheus's text format.

use std::fmt;

use art_queue::{Depths, JobState, WorkerStats};
use axum::{
    http::header,
    response::{IntoResponse, Response},
};

/// The numbers of one scrape. It prints in Prometheus's text format.
///
/// ```
/// let mut metrics = art_hub::Metrics::new();
/// metrics.counter("art_jobs_total", "Jobs finished.", &[("outcome", "ok")], 3.0);
/// assert!(metrics.to_string().ends_with("art_jobs_total{outcome=\"ok\"} 3\n"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    families: Vec<Family>,
}

#[derive(Clone, Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    kind: &'static str,
    samples: String,
}

impl Metrics {
    /// No numbers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a number that only grows. Give a name once for each set of labels.
    pub fn counter(&mut self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.family(name, help, "counter").push("", labels, value);
    }

    /// Adds a number that goes up and down. Give a name once for each set of labels.
    pub fn gauge(&mut self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.family(name, help, "gauge").push("", labels, value);
    }

    /// Adds a histogram of `count` values that add up to `sum`. Each bucket is a finite upper bound, in rising order,
    /// and how many of all the values were at or under it.
    pub fn histogram(&mut self, name: &'static str, help: &'static str, buckets: &[(f64, u64)], sum: f64, count: u64) {
        let family = self.family(name, help, "histogram");
        for (bound, within) in buckets {
            family.push("_bucket", &[("le", &bound.to_string())], *within as f64);
        }
        family.push("_bucket", &[("le", "+Inf")], count as f64);
        family.push("_sum", &[], sum);
        family.push("_count", &[], count as f64);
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

    /// Adds the `art_worker_*` numbers: job outcomes, latency and tokens.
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
        let (buckets, seconds) = (&stats.latency_buckets, stats.latency_sum.as_secs_f64());
        self.histogram("art_worker_job_seconds", "Time from claim to result.", buckets, seconds, stats.latency_count);
        for (direction, tokens) in [("input", stats.input_tokens), ("output", stats.output_tokens)] {
            self.counter("art_worker_tokens_total", "Reported tokens.", &[("direction", direction)], tokens as f64);
        }
        self.counter("art_worker_requeued_jobs_total", "Dead workers' jobs put back.", &[], stats.requeued as f64);
        self.counter("art_worker_failed_callbacks_total", "Callbacks given up.", &[], stats.failed_callbacks as f64);
    }

    fn family(&mut self, name: &'static str, help: &'static str, kind: &'static str) -> &mut Family {
        let index = self.families.iter().position(|family| family.name == name).unwrap_or_else(|| {
            self.families.push(Family { name, help, kind, samples: String::new() });
            self.families.len() - 1
        });
        &mut self.families[index]
    }

    pub(crate) fn to_response(&self) -> Response {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], self.to_string()).into_response()
    }
}

impl Family {
    fn push(&mut self, suffix: &str, labels: &[(&str, &str)], value: f64) {
        let pairs = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value).replace('"', "\\\"")));
        let pairs = pairs.collect::<Vec<_>>().join(",");
        let labels = if pairs.is_empty() { pairs } else { format!("{{{pairs}}}") };
        self.samples.push_str(&format!("{}{suffix}{labels} {value}\n", self.name));
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.families.iter().try_for_each(|Family { name, help, kind, samples }| {
            write!(f, "# HELP {name} {}\n# TYPE {name} {kind}\n{samples}", escaped(help))
        })
    }
}
