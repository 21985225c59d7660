//! Doing a whole run on the worker's host. The run's id is the job's, which is how another worker continues it.

use std::{sync::Arc, time::Duration};

use art_agent::{Run, RunResult, Thread};
use art_core::{
    CancelToken, Error, ErrorKind, Result, TraceId, Usage,
    journal::{Entry, Journal, RunStart, RunStatus, ThreadStatus, ThreadSummary},
};
use serde_json::{Value, json};

use super::{
    Shared, agents,
    backoff::Backoff,
    envelope::refuse,
    hosting::Hosting,
    outcome::{Attempt, JobInfo, Outcome},
    request::RunRequest,
};
use crate::{JobState, JobStatus, job, unclosed::UnclosedRun};

/// How often to try for a thread that a dead worker still has the claim on.
const TRY_AGAIN: Duration = Duration::from_millis(250);

pub(super) struct JobRun<'a> {
    worker: &'a Shared,
    hosting: &'a Hosting,
    id: &'a str,
    envelope: &'a Value,
    thread: Thread,
}

/// A thread's last run.
struct LastRun {
    id: TraceId,
    start: RunStart,
    status: ThreadStatus,
    /// The named agent that has the thread now.
    agent: Option<String>,
}

impl LastRun {
    fn is_open(&self) -> bool {
        matches!(self.status, ThreadStatus::Running | ThreadStatus::Stopped(RunStatus::Suspended))
    }

    /// Whether only a job would continue it. The first release did not mark its runs; they are the ones without a name,
    /// which no host continues.
    fn belongs_to_a_job(&self) -> bool {
        let is_unmarked = self.start.host.is_null() && self.start.name.is_none();
        self.start.host["job_id"].is_string() || is_unmarked && self.status == ThreadStatus::Running
    }
}

impl<'a> JobRun<'a> {
    pub(super) fn new(worker: &'a Shared, hosting: &'a Hosting, job: &JobInfo<'a>) -> Result<Self> {
        let (Some(id), Some(thread)) = (job.id, job.envelope["thread_id"].as_str()) else {
            return Err(refuse("a whole run needs a `job_id` and a `thread_id`"));
        };
        Ok(Self { worker, hosting, id, envelope: job.envelope, thread: hosting.threads().get(thread) })
    }

    pub(super) async fn work(&self, cancel: &CancelToken) -> Result<Attempt> {
        self.with_retries(|| self.attempt(cancel)).await
    }

    /// Ends the job's run if it is open, so that a failed job leaves its thread fit for the next.
    pub(super) async fn fail(&self, error: &Error) -> Result<()> {
        self.with_retries(|| async {
            let summary = self.journal().summary(self.thread.id()).await?;
            match self.last_run(summary.as_ref()).await?.filter(|last| last.is_open() && self.owns(last)) {
                Some(own) => self.thread.fail_run(&own.id, error.clone()).await.map(drop),
                None => Ok(()),
            }
        })
        .await
    }

    async fn with_retries<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let mut backoff = Backoff::new(&self.worker.health, "using the journal");
        loop {
            match attempt().await {
                Err(error) if is_contention(&error) => tokio::time::sleep(TRY_AGAIN).await,
                Err(error) if error.is_transient() => backoff.wait(&error).await,
                outcome => return outcome,
            }
        }
    }

    /// An error here is Redis's or the job's own. A model's failure is an outcome.
    async fn attempt(&self, cancel: &CancelToken) -> Result<Attempt> {
        let summary = self.journal().summary(self.thread.id()).await?;
        let last = self.last_run(summary.as_ref()).await?;
        let own = last.as_ref().filter(|last| self.owns(last));
        if cancel.is_cancelled() {
            if let Some(own) = own.filter(|own| own.is_open()) {
                self.thread.cancel_run(&own.id).await?;
            }
            return Ok(Attempt::Ended(Outcome::canceled(own.is_some())));
        }
        match (own, &last) {
            (Some(own), _) if own.id.as_str() != self.id => self.take_over_from_earlier_try(own).await?,
            (Some(own), _) if own.status == ThreadStatus::Stopped(RunStatus::Cancelled) => {
                return Ok(Attempt::Ended(Outcome::canceled(true)));
            }
            (None, Some(other)) if other.is_open() && !self.end_if_orphaned(other).await? => {
                return Ok(Attempt::Behind(other.id.clone()));
            }
            _ => {}
        }
        if let (None, Some(message)) = (own, summary.as_ref().and_then(|summary| summary.inbox().next())) {
            return Ok(Attempt::Behind(message.clone()));
        }
        let (run_id, agent) = match own {
            Some(own) => (own.id.as_str(), own.start.name.as_deref()),
            None => (self.id, last.as_ref().and_then(|last| last.agent.as_deref())),
        };
        if let Some(own) = own
            && own.is_open()
            && let Some(name) = self.missing_agent(own)
        {
            return Ok(Attempt::LacksAgent(name.to_owned()));
        }
        let run = self.run_for(run_id, agent)?.cancel_token(cancel.child());
        self.run_on_host(run).await
    }

    async fn run_on_host(&self, run: Run) -> Result<Attempt> {
        let stopped = self.hosting.run(run).await;
        self.hosting.count_spending(&self.worker.counters);
        match stopped {
            Ok(None) => Ok(Attempt::Unfinished),
            Err(error) | Ok(Some(RunResult { error: Some(error), .. })) if is_no_fault_of_the_job(&error) => Err(error),
            // Even if it is transient, as a hook's error may be: trying for ever would hold the job's place and thread.
            Err(refusal) => Ok(Attempt::Ended(Outcome::failed(&refusal))),
            Ok(Some(result)) => Ok(Attempt::Ended(outcome(result))),
        }
    }

    fn run_for(&self, run_id: &str, agent_of_thread: Option<&str>) -> Result<Run> {
        let request = RunRequest::read(&self.envelope["payload"])?;
        let run = agents::run_for(&self.worker.settings, self.journal(), &request, agent_of_thread)?;
        Ok(run.thread(self.thread.id()).key(run_id).host_data(json!({"job_id": self.id})))
    }

    /// During a deploy, only some workers have a new agent.
    fn missing_agent<'r>(&self, run: &'r LastRun) -> Option<&'r str> {
        let has = |name: &str| self.worker.settings.team.as_ref().is_some_and(|team| team.agent(name).is_ok());
        [&run.start.name, &run.agent].into_iter().filter_map(Option::as_deref).find(|name| !has(name))
    }

    fn journal(&self) -> &Arc<dyn Journal> {
        self.hosting.threads().journal()
    }

    async fn last_run(&self, summary: Option<&ThreadSummary>) -> Result<Option<LastRun>> {
        let Some(summary) = summary else { return Ok(None) };
        let Some(seq) = summary.last_run else { return Ok(None) };
        let Some(record) = self.journal().read(self.thread.id(), seq, 1).await?.pop() else { return Ok(None) };
        let (Some(id), Entry::RunStarted(start)) = (record.trace_id.clone(), record.entry()) else { return Ok(None) };
        Ok(Some(LastRun { id, start: start.clone(), status: summary.status, agent: summary.agent.clone() }))
    }

    fn owns(&self, run: &LastRun) -> bool {
        job::run_ids(self.id, self.envelope).any(|id| id == run.id.as_str())
    }

    /// If the earlier try was canceled, its run is listed to be ended. This takes it off that list.
    async fn take_over_from_earlier_try(&self, run: &LastRun) -> Result<()> {
        UnclosedRun::new(self.thread.id(), &run.id).forget(&self.worker.settings.queue).await
    }

    /// Ends an open run whose job has gone. Says whether the thread is free now.
    async fn end_if_orphaned(&self, other: &LastRun) -> Result<bool> {
        use JobState::{Queued, Running, Suspended};
        if !other.belongs_to_a_job() {
            return Ok(false);
        }
        let its_job = self.worker.settings.queue.job(other.id.as_str()).await?;
        if matches!(its_job.and_then(|job| job.summary.state), Some(Queued | Running | Suspended)) {
            return Ok(false);
        }
        match self.thread.cancel_run(&other.id).await {
            Err(error) if error.kind() == ErrorKind::ThreadBusy => Ok(false),
            ended => ended.map(|_| true),
        }
    }
}

fn is_contention(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::ThreadBusy | ErrorKind::Conflict)
}

fn is_no_fault_of_the_job(error: &Error) -> bool {
    let is_journal_outage = error.kind() == ErrorKind::Storage && error.is_transient();
    is_journal_outage || is_contention(error) || error.needs_upgrade()
}

fn outcome(result: RunResult) -> Outcome {
    let mut outcome = match (&result.error, result.status) {
        (Some(error), _) => Outcome::failed(error),
        (None, RunStatus::Cancelled) => Outcome::canceled(true),
        (None, RunStatus::Suspended) => Outcome::new(JobStatus::Suspended, []),
        (None, RunStatus::Partial) if result.response.is_none() => {
            Outcome::failed(&Error::new(ErrorKind::EmptyReply, result.reason.clone().unwrap_or_default()))
        }
        (None, _) => Outcome::new(JobStatus::Ok, [("final_text", json!(result.response))]),
    };
    outcome.fields.insert("run".into(), json!(result));
    outcome.expires_at = result.suspensions.iter().filter_map(|wait| wait.expires_at).min();
    // A run reports all its tokens each time that it stops, so they are counted the last time.
    outcome.usage = if outcome.status == JobStatus::Suspended { Usage::default() } else { result.usage };
    outcome
}
