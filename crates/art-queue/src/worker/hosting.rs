//! The host on which a worker does its whole runs.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use art_agent::{Run, RunResult, Threads};
use art_core::{ErrorKind, Result, journal::Journal};
use art_host::{Host, Spending};

use super::{lock, stats::Counters};

pub(super) struct Hosting {
    /// It has no agents of its own, so it continues nothing unasked: the queue says which worker has a run.
    host: Host,
    is_draining: AtomicBool,
    /// What the worker's counters hold of the host's spending.
    counted: Mutex<Spending>,
}

impl Hosting {
    pub(super) fn new(journal: Arc<dyn Journal>, max_runs: usize) -> Result<Self> {
        Ok(Self {
            host: Host::builder(journal).max_runs(max_runs).build()?,
            is_draining: AtomicBool::new(false),
            counted: Mutex::default(),
        })
    }

    pub(super) fn threads(&self) -> &Threads {
        self.host.threads()
    }

    /// Counts what the host has spent since the last call. A run's result would repeat what other workers, and earlier
    /// tries, have counted.
    pub(super) fn count_spending(&self, counters: &Counters) {
        let mut counted = lock(&self.counted);
        let now = self.host.spending();
        counters.count_cost(now.known_usd - counted.known_usd, now.runs_of_unknown_cost - counted.runs_of_unknown_cost);
        *counted = now;
    }

    /// `None` if the drain has left the run for another worker. Dropping the future interrupts the run.
    pub(super) async fn run(&self, run: Run) -> Result<Option<RunResult>> {
        let outcome = async { self.host.launch(run).await?.abort_on_drop().result().await };
        match outcome.await {
            Err(error) if error.kind() == ErrorKind::Interrupted && self.is_draining.load(Ordering::SeqCst) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub(super) async fn drain(&self, grace: Duration) {
        self.is_draining.store(true, Ordering::SeqCst);
        self.host.shutdown(grace).await;
    }
}
