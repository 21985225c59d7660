//! One job's life on a worker, from its claim to its callback.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use art_core::{Error, ErrorKind, Result};
use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{
    backoff::Backoff,
    intake::Claim,
    ledger::{Signals, Ticket},
    lock,
    outcome::{Outcome, Subject},
    publish::{self, Verdict},
    run,
    shift::Shift,
    step,
};
use crate::{JobKind, JobStatus, scripts};

/// Savant's oldest client must be blocked on the result before it appears. Its jobs have no meta key or callback.
const OLD_CLIENT_DELAY: Duration = Duration::from_millis(50);

/// A place in the ledger, which dropping it frees.
pub(super) struct Task {
    shift: Arc<Shift>,
    ticket: Ticket,
    kind: JobKind,
    signals: Signals,
    claimed_at: Instant,
}

impl Task {
    pub(super) fn new(shift: Arc<Shift>, ticket: Ticket, kind: JobKind, provider: String) -> Self {
        let signals = lock(&shift.ledger).hold(ticket, kind, provider);
        shift.worker.counters.update(|stats| stats.active += 1);
        Self { shift, ticket, kind, signals, claimed_at: Instant::now() }
    }

    pub(super) async fn run(self, mut claim: Claim) {
        let worker = self.shift.worker.clone();
        let envelope = read_envelope(&std::mem::take(&mut claim.body));
        let job = Subject {
            id: claim.id.as_deref(),
            worker_id: &worker.settings.id,
            envelope: envelope.as_ref().unwrap_or(&Value::Null),
        };
        let callback = worker.notifier.callback_of(job.envelope);
        let flaw = envelope.as_ref().err().or(callback.as_ref().err());
        let outcome = tokio::select! {
            biased;
            () = self.signals.lost.cancelled() => return self.note_loss(&job),
            outcome = AssertUnwindSafe(self.attempt(&claim, &job, flaw)).catch_unwind() => outcome,
        };
        let outcome = outcome.unwrap_or_else(|_| Err(Error::new(ErrorKind::Other, "the worker panicked on this job")));
        if let Err(error) = &outcome
            && error.needs_upgrade()
        {
            tracing::warn!(job_id = job.id, %error, "left a job for a worker of a later release");
            return Box::pin(self.pass_on()).await;
        }
        let callback = callback.ok().flatten();
        if !claim.has_meta && callback.is_none() && job.id.is_some() {
            sleep_until(self.claimed_at + OLD_CLIENT_DELAY).await;
        }
        let outcome = outcome.unwrap_or_else(|error| Outcome::failed(&error));
        let Some((outcome, result)) = self.store(outcome, &job).await else { return };
        let post = worker.notifier.blackboard_post(&job, &outcome);
        if post.is_some() || callback.is_some() {
            // Slow endpoints hold up no job until all the places for deliveries are taken.
            let _place = worker.notifier.reserve().await;
            drop(self);
            if !Box::pin(worker.notifier.deliver(job.id, post, callback.map(|url| (url, result)))).await {
                worker.counters.update(|stats| stats.failed_callbacks += 1);
            }
        }
    }

    async fn attempt(&self, claim: &Claim, job: &Subject<'_>, flaw: Option<&Error>) -> Result<Outcome> {
        let settings = &self.shift.worker.settings;
        if claim.size > settings.max_job_bytes {
            let sizes = format!("{} bytes, and this worker takes {} at most", claim.size, settings.max_job_bytes);
            return Err(Error::new(ErrorKind::TooLarge, format!("the job is too large: it has {sizes}")));
        }
        if claim.deaths >= settings.max_attempts {
            let message = format!("the job is out of attempts: {} workers died while they had it", claim.deaths);
            return Err(Error::new(ErrorKind::Other, message));
        }
        if let Some(flaw) = flaw {
            return Err(flaw.clone());
        }
        if claim.is_canceled {
            self.signals.cancel.cancel();
        }
        let is_last = claim.deaths > 0 && claim.deaths + 1 == settings.max_attempts && !claim.is_canceled;
        let _alone = if is_last { Some(Box::pin(self.begin_last_attempt()).await) } else { None };
        match (self.kind, &settings.journal) {
            (JobKind::Run, Some(journal)) => Box::pin(run::work(settings, journal, job, &self.signals.cancel)).await,
            _ => step::work(settings, &job.envelope["payload"], &self.signals.cancel).await,
        }
    }

    async fn begin_last_attempt(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let (alone, mut backoff) = (self.shift.last_attempt.lock().await, Backoff::default());
        while let Err(error) =
            self.shift.link.script::<()>(self.shift.script(&scripts::LAST_ATTEMPT).arg(self.ticket)).await
        {
            backoff.wait("starting a last attempt", &error).await;
        }
        alone
    }

    async fn pass_on(&self) {
        let mut backoff = Backoff::default();
        while let Err(error) = self.shift.link.script::<()>(self.shift.script(&scripts::PASS_ON).arg(self.ticket)).await
        {
            backoff.wait("giving a job back", &error).await;
        }
    }

    /// Returns what was stored, if anything was.
    async fn store(&self, mut outcome: Outcome, job: &Subject<'_>) -> Option<(Outcome, Arc<str>)> {
        loop {
            let entry = outcome.entry(job);
            let result = entry.result.clone();
            match publish::store(&self.shift, self.ticket, entry).await {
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

    fn note_result(&self, outcome: &Outcome, job: &Subject) {
        let (took, status) = (self.claimed_at.elapsed(), outcome.status);
        self.shift.worker.counters.count_result(status, took, &outcome.usage);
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
        self.shift.worker.counters.update(|stats| stats.lost += 1);
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        lock(&self.shift.ledger).release(self.ticket);
        self.shift.worker.counters.update(|stats| stats.active -= 1);
        self.shift.freed[self.kind as usize].notify_one();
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
