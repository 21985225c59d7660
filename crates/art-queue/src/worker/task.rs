//! One job's life on a worker, from its claim to its callback.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use art_core::{Error, ErrorKind, Result, TraceId};
use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{
    callbacks,
    intake::Claim,
    ledger::{HeldTicket, Place, Ticket},
    outcome::{Outcome, Subject},
    publish::{self, Verdict},
    run::JobRun,
    shift::Shift,
    step,
};
use crate::{JobKind, JobStatus, scripts};

/// Savant's oldest client must be blocked on the result before it appears. Its jobs have no meta key or callback.
const OLD_CLIENT_DELAY: Duration = Duration::from_millis(50);

/// How far a job came on this worker.
pub(super) enum Attempt {
    Ended(Outcome),
    /// This run of somebody else's is open on its thread, or waits in that thread's inbox.
    Behind(TraceId),
    /// The worker is stopping, and leaves the rest of the run to another.
    Unfinished,
    /// Another worker has begun the run, with the agent of this name, which this one lacks.
    LacksAgent(String),
}

pub(super) struct Task {
    held: HeldTicket,
    place: Place,
    claimed_at: Instant,
}

impl Task {
    pub(super) fn new(shift: &Arc<Shift>, ticket: Ticket, kind: JobKind, provider: String) -> Self {
        let (held, place) = (HeldTicket::new(shift.clone(), ticket), Place::new(shift.clone(), kind, provider));
        Self { held, place, claimed_at: Instant::now() }
    }

    pub(super) async fn run(self, mut claim: Claim) {
        let worker = self.held.shift.worker.clone();
        let envelope = read_envelope(&std::mem::take(&mut claim.body));
        let job = Subject {
            id: claim.id.as_deref(),
            worker_id: &worker.settings.id,
            envelope: envelope.as_ref().unwrap_or(&Value::Null),
        };
        let callback = worker.notifier.callback_of(job.envelope);
        let flaw = envelope.as_ref().err().or(callback.as_ref().err());
        let attempt = tokio::select! {
            biased;
            () = self.held.signals.lost.cancelled() => return self.note_loss(&job),
            attempt = self.settle(&claim, &job, flaw) => attempt,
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
    async fn settle(&self, claim: &Claim, job: &Subject<'_>, flaw: Option<&Error>) -> Result<Attempt> {
        let settings = &self.held.shift.worker.settings;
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

    async fn attempt(&self, claim: &Claim, job: &Subject<'_>, flaw: Option<&Error>) -> Result<Attempt> {
        let (settings, cancel) = (&self.held.shift.worker.settings, &self.held.signals.cancel);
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
            None => step::work(settings, &self.held.shift.worker.counters, &job.envelope["payload"], cancel)
                .await
                .map(Attempt::Ended),
        }
    }

    /// `None` for a step.
    fn whole_run<'a>(&'a self, job: &Subject<'a>) -> Option<Result<JobRun<'a>>> {
        let shift = &self.held.shift;
        let hosting = shift.hosting.as_ref().filter(|_| self.place.kind == JobKind::Run)?;
        Some(JobRun::new(&shift.worker, hosting, job))
    }

    async fn begin_last_attempt(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let HeldTicket { shift, ticket, .. } = &self.held;
        let alone = shift.last_attempt.lock().await;
        shift.insist("starting a last attempt", shift.script(&scripts::LAST_ATTEMPT).arg(ticket)).await;
        alone
    }

    async fn step_aside(&self, job: &Subject<'_>, other_run: &TraceId) {
        tracing::debug!(job_id = job.id, run = %other_run, "the job waits for another run on its thread");
        let HeldTicket { shift, ticket, .. } = &self.held;
        let mut step_aside = shift.script(&scripts::STEP_ASIDE);
        step_aside.arg(ticket).arg(job.envelope["thread_id"].as_str().unwrap_or_default()).arg(other_run.as_str());
        shift.insist("setting a job aside", &step_aside).await;
    }

    async fn give_back(&self, job: &Subject<'_>) {
        tracing::info!(job_id = job.id, "left the rest of a run to another worker");
        let HeldTicket { shift, ticket, .. } = &self.held;
        shift.insist("giving a job back", shift.script(&scripts::GIVE_BACK).arg(ticket)).await;
    }

    async fn pass_on(&self, job: &Subject<'_>, error: &str) {
        tracing::warn!(job_id = job.id, error, "left a job for a worker that can do it");
        let HeldTicket { shift, ticket, .. } = &self.held;
        shift.insist("giving a job back", shift.script(&scripts::PASS_ON).arg(ticket)).await;
    }

    /// Returns what was stored, if anything was. The ticket is then the claim on the callback, if there is one.
    async fn store(
        &self,
        mut outcome: Outcome,
        job: &Subject<'_>,
        callback: Option<&str>,
    ) -> Option<(Outcome, Arc<str>)> {
        loop {
            let entry = outcome.entry(job, callback);
            let result = entry.result.clone();
            match publish::store(&self.held.shift, self.held.ticket, entry).await {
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

    async fn notify(self, job: &Subject<'_>, post: Option<String>, callback: Option<String>, result: &str) {
        let notifier = &self.held.shift.worker.notifier;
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

    fn note_result(&self, outcome: &Outcome, job: &Subject) {
        let (took, status) = (self.claimed_at.elapsed(), outcome.status);
        self.held.shift.worker.counters.count_result(status, took, &outcome.usage);
        let duration_ms = took.as_millis() as u64;
        match status {
            JobStatus::Error => {
                tracing::warn!(job_id = job.id, error = outcome.text("error"), duration_ms, "job failed")
            }
            _ => tracing::info!(job_id = job.id, %status, duration_ms, "job done"),
        }
    }

    fn note_loss(&self, job: &Subject) {
        tracing::warn!(job_id = job.id, "dropped a job whose claim had ended; it is another worker's now");
        self.held.shift.worker.counters.update(|stats| stats.lost += 1);
    }
}

/// The errors give a position and never the text, which may hold a key.
pub(super) fn read_envelope(job: &[u8]) -> Result<Value> {
    let refuse = |why: String| Error::new(ErrorKind::InvalidRequest, why);
    let text = std::str::from_utf8(job).map_err(|error| refuse(format!("the job is not UTF-8: {error}")))?;
    match serde_json::from_str(text) {
        Ok(envelope @ Value::Object(_)) => Ok(envelope),
        Ok(_) => Err(refuse("the job is not a JSON object".into())),
        Err(error) => Err(refuse(format!("the job is not valid JSON: {error}"))),
    }
}

/// A string field, trimmed. One that is absent, null or blank is `None`.
pub(super) fn text_field<'a>(object: &'a Value, name: &str) -> Result<Option<&'a str>> {
    match &object[name] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
        _ => Err(Error::new(ErrorKind::InvalidRequest, format!("`{name}` must be a string"))),
    }
}
