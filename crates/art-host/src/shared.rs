//! What a host's tasks have in common.

use std::{
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use art_agent::{Run, Team, Threads};
use art_core::{
    Approval, CancelToken, Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Entry, Journal, RunStart, ThreadSummary},
};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::{Spending, attend::Attendants, feed::Feeds};

type Adopt = dyn Fn(&Value, Run) -> Option<Run> + Send + Sync;

pub(crate) struct Settings {
    pub(crate) max_runs: usize,
    pub(crate) max_attempts: u32,
    pub(crate) max_inbox: usize,
    pub(crate) sweep_interval: Duration,
    pub(crate) data_for: Box<dyn Fn(&str) -> Value + Send + Sync>,
    pub(crate) adopt: Option<Box<Adopt>>,
}

pub(crate) struct Shared {
    pub(crate) threads: Threads,
    pub(crate) team: Team,
    pub(crate) settings: Settings,
    pub(crate) feeds: Feeds,
    /// Whether the store tells of what other processes append.
    pub(crate) hears_of_changes: bool,
    pub(crate) attendants: Attendants,
    /// One for each run that may go on. Closed when the host begins to shut down.
    pub(crate) places: Arc<Semaphore>,
    pub(crate) running: watch::Sender<usize>,
    pub(crate) spending: Mutex<Spending>,
    /// From now on a run stops before its next model call.
    pub(crate) leaving: CancelToken,
    /// Whether the host was given time to drain, so that what it leaves has not crashed.
    pub(crate) leaves_in_order: AtomicBool,
    /// From now on nothing runs.
    pub(crate) closed: CancelToken,
}

/// The beginning of a thread's last run.
pub(crate) struct LastRun {
    pub(crate) id: TraceId,
    pub(crate) start: RunStart,
}

impl Shared {
    pub(crate) fn new(threads: Threads, team: Team, settings: Settings, hears_of_changes: bool) -> Self {
        Self {
            places: Arc::new(Semaphore::new(settings.max_runs)),
            feeds: Feeds::default(),
            attendants: Attendants::default(),
            running: watch::Sender::new(0),
            spending: Mutex::default(),
            leaving: CancelToken::new(),
            leaves_in_order: AtomicBool::new(false),
            closed: CancelToken::new(),
            threads,
            team,
            settings,
            hears_of_changes,
        }
    }

    pub(crate) fn journal(&self) -> &dyn Journal {
        &**self.threads.journal()
    }

    pub(crate) fn has_agents(&self) -> bool {
        self.team.names().next().is_some()
    }

    pub(crate) async fn place(&self) -> Result<OwnedSemaphorePermit> {
        self.places.clone().acquire_owned().await.map_err(|_| shut_down())
    }

    pub(crate) async fn existing(&self, thread: &ThreadId) -> Result<ThreadSummary> {
        let summary = self.journal().summary(thread).await?;
        summary.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no thread {thread}")))
    }

    pub(crate) async fn last_run(&self, thread: &ThreadSummary) -> Result<LastRun> {
        let none = || Error::new(ErrorKind::InvalidState, format!("thread {} has had no run", thread.id));
        let records = self.journal().read(&thread.id, thread.last_run.ok_or_else(none)?, 1).await?;
        match records.first().map(|record| (&record.trace_id, record.entry())) {
            Some((Some(id), Entry::RunStarted(start))) => Ok(LastRun { id: id.clone(), start: start.clone() }),
            _ => Err(none()),
        }
    }

    /// Fails the run if it has been interrupted too often, and says whether it has.
    pub(crate) async fn give_up_if_out_of_attempts(&self, thread: &ThreadSummary, run: &TraceId) -> Result<bool> {
        let attempts = thread.attempts;
        if attempts < self.settings.max_attempts {
            return Ok(false);
        }
        let why = format!("the run was given up: it was interrupted {attempts} times in a row, and may be the cause");
        tracing::warn!(thread = %thread.id, "{why}");
        self.threads.get(&thread.id).fail_run(run, Error::new(ErrorKind::Interrupted, why)).await?;
        Ok(true)
    }

    /// The run that continues what `start` began, unless that is not this host's to do.
    pub(crate) fn continuation(&self, thread: &ThreadId, start: &RunStart) -> Result<Run> {
        let refuse = |why: &str| Error::new(ErrorKind::InvalidState, format!("the run on thread {thread} {why}"));
        let elsewhere = || refuse("was begun by another program, or in another directory, and must be continued there");
        let name = start.name.as_deref().ok_or_else(elsewhere)?;
        let agent =
            self.team.agent(name).map_err(|_| refuse(&format!("is of the agent `{name}`, which this host lacks")))?;
        self.adopt(&start.host, agent.resume(thread)).ok_or_else(elsewhere)
    }

    /// `run` as this host runs it, or `None` if its host data is another program's. Without an approver of its own, it
    /// is suspended for each approval.
    pub(crate) fn adopt(&self, host_data: &Value, run: Run) -> Option<Run> {
        let run = run.tool_context(|policy| match policy.approver() {
            Some(_) => policy,
            None => policy.with_approver(Approval::Suspend),
        });
        match &self.settings.adopt {
            _ if host_data.is_null() => Some(run),
            Some(adopt) => adopt(host_data, run),
            None => self.team.names().any(|name| (self.settings.data_for)(name) == *host_data).then_some(run),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

pub(crate) fn shut_down() -> Error {
    Error::new(ErrorKind::Interrupted, "the host has shut down; the next one continues its runs")
}
