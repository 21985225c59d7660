//! One job's life on a worker, from its claim to its callback.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use art_core::{Error, ErrorKind, Result, TraceId};
use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{
    callbacks,
    envelope::read_envelope,
    ledger::{HeldTicket, Place, Ticket},
    outcome::{Attempt, JobInfo, Outcome},
    publish::{self, Verdict},
    run::JobRun,
    session::Session,
    step,
};
use crate::{JobKind, JobStatus, scripts};

/// Savant's oldest client must be blocked on the result before it appears. Its jobs have no meta key or callback.
const OLD_CLIENT_DELAY: Duration = Duration::from_millis(50);

/// A job as `lua/claim.lua` returns it.
pub(super) struct Claim {
    pub(super) id: Option<String>,
    /// The job or, if it is oversized or out of attempts, just enough of it to report that.
    pub(super) body: Vec<u8>,
    pub(super) size: usize,
    pub(super) deaths: u32,
    pub(super) has_meta: bool,
    pub(super) is_canceled: bool,
}

pub(super) struct Task {
    held: HeldTicket,
    place: Place,
    claimed_at: Instant,
}

impl Task {
    pub(super) fn new(session: &Arc<Session>, ticket: Ticket, kind: JobKind, provider: String) -> Self {
        let held = HeldTicket::new(session.clone(), ticket);
        let place = Place::new(session.clone(), kind, provider);
        Self { held, place, claimed_at: Instant::now() }
    }

    pub(super) async fn run(self, mut claim: Claim) {
        let worker = self.held.session.worker.clone();
        let envelope = read_envelope(&std::mem::take(&mut claim.body));
        let job = JobInfo {
            id: claim.id.as_deref(),
            worker_id: &worker.settings.id,
            envelope: envelope.as_ref().unwrap_or(&Value::Null),
        };
        let callback = worker.notifier.callback_of(job.envelope);
        let flaw = envelope.as_ref().err().or(callback.as_ref().err());
        let attempt = tokio::select! {
            biased;
            () = self.held.signals.lost.cancelled() => return self.note_loss(&job),
            attempt = self.attempt_or_fail_run(&claim, &job, flaw) => attempt,
        };
        let outcome = match attempt {
            Ok(Attempt::Ended(outcome)) => outcome,
            Ok(Attempt::Behind(run)) => return Box::pin(self.step_aside(&job, &run)).await,
            Ok(Attempt::Unfinished) => return Box::pin(self.give_back(&job)).await,
            Ok(Attempt::LacksAgent(name)) => {
                return Box::pin(self.pass_on(&job, &format!("this worker has no agent named `{name}`"))).await;
            }
            Err(error) if error.needs_upgrade() => return Box::pin(self.pass_on(&job, error.message())).await,
            Err(error) => Outcome::failed(&error),
        };
        let callback = callback.ok().flatten().map(String::from);
        if !claim.has_meta && callback.is_none() && job.id.is_some() && self.place.kind == JobKind::Step {
            sleep_until(self.claimed_at + OLD_CLIENT_DELAY).await;
        }
        let Some((outcome, result)) = self.store(outcome, &job, callback.as_deref()).await else { return };
        let post = worker.notifier.blackboard_post(&job, &outcome);
        if post.is_some() || callback.is_some() {
            Box::pin(self.notify(&job, post, callback, &result)).await;
        }
    }

    /// Attempts the job. If it fails, whatever the cause, its run does not stay open.
    async fn attempt_or_fail_run(&self, claim: &Claim, job: &JobInfo<'_>, flaw: Option<&Error>) -> Result<Attempt> {
        let settings = &self.held.session.worker.settings;
        if claim.size > settings.max_job_bytes {
            let sizes = format!("{} bytes, and this worker takes {} at most", claim.size, settings.max_job_bytes);
            return Err(Error::new(ErrorKind::TooLarge, format!("the job is too large: it has {sizes}")));
        }
        let attempt = AssertUnwindSafe(self.attempt(claim, job, flaw)).catch_unwind().await;
        let attempt = attempt.unwrap_or_else(|_| Err(Error::new(ErrorKind::Other, "the worker panicked on this job")));
        let failure = match &attempt {
            Ok(Attempt::Ended(outcome)) => outcome.error.as_ref(),
            Ok(_) => None,
            Err(error) => Some(error).filter(|error| !error.needs_upgrade()),
        };
        if let Some(failure) = failure
            && let Some(Ok(run)) = self.whole_run(job)
            && let Err(error) = Box::pin(run.fail(failure)).await
        {
            tracing::warn!(job_id = job.id, %error, "the run of a failed job is left open");
        }
        attempt
    }

    async fn attempt(&self, claim: &Claim, job: &JobInfo<'_>, flaw: Option<&Error>) -> Result<Attempt> {
        let settings = &self.held.session.worker.settings;
        let cancel = &self.held.signals.cancel;
        if claim.deaths >= settings.max_attempts {
            let message = format!("the job is out of attempts: {} workers died while they had it", claim.deaths);
            return Err(Error::new(ErrorKind::Other, message));
        }
        if let Some(flaw) = flaw {
            return Err(flaw.clone());
        }
        if claim.is_canceled {
            cancel.cancel();
        }
        let is_last = claim.deaths > 0 && claim.deaths + 1 == settings.max_attempts && !claim.is_canceled;
        let _alone = if is_last { Some(Box::pin(self.begin_last_attempt()).await) } else { None };
        match self.whole_run(job) {
            Some(run) => Box::pin(run?.work(cancel)).await,
            None => step::work(settings, &self.held.session.worker.counters, &job.envelope["payload"], cancel)
                .await
                .map(Attempt::Ended),
        }
    }

    /// `None` for a step.
    fn whole_run<'a>(&'a self, job: &JobInfo<'a>) -> Option<Result<JobRun<'a>>> {
        let session = &self.held.session;
        let hosting = session.hosting.as_ref().filter(|_| self.place.kind == JobKind::Run)?;
        Some(JobRun::new(&session.worker, hosting, job))
    }

    async fn begin_last_attempt(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let HeldTicket { session, ticket, .. } = &self.held;
        let alone = session.last_attempt.lock().await;
        session.run_with_retries("starting a last attempt", session.script(&scripts::LAST_ATTEMPT).arg(ticket)).await;
        alone
    }

    async fn step_aside(&self, job: &JobInfo<'_>, other_run: &TraceId) {
        tracing::debug!(job_id = job.id, run = %other_run, "the job waits for another run on its thread");
        let HeldTicket { session, ticket, .. } = &self.held;
        let mut step_aside = session.script(&scripts::STEP_ASIDE);
        step_aside.arg(ticket).arg(job.envelope["thread_id"].as_str().unwrap_or_default()).arg(other_run.as_str());
        session.run_with_retries("setting a job aside", &step_aside).await;
    }

    async fn give_back(&self, job: &JobInfo<'_>) {
        tracing::info!(job_id = job.id, "left the rest of a run to another worker");
        let HeldTicket { session, ticket, .. } = &self.held;
        session.run_with_retries("giving a job back", session.script(&scripts::GIVE_BACK).arg(ticket)).await;
    }

    async fn pass_on(&self, job: &JobInfo<'_>, error: &str) {
        tracing::warn!(job_id = job.id, error, "left a job for a worker that can do it");
        let HeldTicket { session, ticket, .. } = &self.held;
        session.run_with_retries("giving a job back", session.script(&scripts::PASS_ON).arg(ticket)).await;
    }

    /// Returns what was stored, if anything was. The ticket is then the claim on the callback, if there is one.
    async fn store(
        &self,
        mut outcome: Outcome,
        job: &JobInfo<'_>,
        callback: Option<&str>,
    ) -> Option<(Outcome, Arc<str>)> {
        loop {
            let entry = outcome.entry(job, callback);
            let result = entry.result.clone();
            match publish::store(&self.held.session, self.held.ticket, entry).await {
                Verdict::Stored => {
                    self.note_result(&outcome, job);
                    return Some((outcome, result));
                }
                Verdict::Canceled => outcome = Outcome { usage: outcome.usage, ..Outcome::canceled(true) },
                Verdict::Requeued => return None,
                Verdict::Lost => {
                    self.note_loss(job);
                    return None;
                }
            }
        }
    }

    async fn notify(self, job: &JobInfo<'_>, post: Option<String>, callback: Option<String>, result: &str) {
        let notifier = &self.held.session.worker.notifier;
        // Slow endpoints hold up no job until all the permits for deliveries are taken.
        let _permit = notifier.reserve().await;
        drop(self.place);
        if let Some(post) = post
            && let Err(error) = notifier.post_to_blackboard(post).await
        {
            tracing::warn!(job_id = job.id, %error, "the Blackboard post failed");
        }
        if let Some(url) = callback {
            callbacks::deliver(self.held, job.id, &url, result).await;
        }
    }

    fn note_result(&self, outcome: &Outcome, job: &JobInfo) {
        let took = self.claimed_at.elapsed();
        let status = outcome.status;
        self.held.session.worker.counters.count_result(status, took, &outcome.usage);
        let duration_ms = took.as_millis() as u64;
        match status {
            JobStatus::Error => {
                tracing::warn!(job_id = job.id, error = outcome.text("error"), duration_ms, "job failed")
            }
            _ => tracing::info!(job_id = job.id, %status, duration_ms, "job done"),
        }
    }

    fn note_loss(&self, job: &JobInfo) {
        tracing::warn!(job_id = job.id, "dropped a job whose claim had ended; it is another worker's now");
        self.held.session.worker.counters.update(|stats| stats.lost += 1);
    }
}
