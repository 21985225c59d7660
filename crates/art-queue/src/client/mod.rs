//! The queue, from the side of those who submit and watch jobs.

mod cancel;
mod detail;
mod listing;
mod runs;
mod views;
mod workers;

use std::time::Duration;

use art_core::{Error, ErrorKind, Result};
use art_redis::Link;
pub use runs::JobOfThread;
use serde_json::{Value, json};
pub use views::{Depths, JobDetail, JobPage, JobState, JobSummary, WorkerInfo};

use crate::{Job, JobKind, JobResult, job, keys::Keys, scripts};

const META_TTL_SECS: u64 = 3600;
const FIRST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// Submits, awaits, cancels and inspects jobs, whether ART or Savant wrote them. Cheap to clone.
///
/// Nothing that it returns holds an API key.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) link: Link,
    pub(crate) keys: Keys,
}

impl Client {
    /// A client of the Redis at a `redis://` or `rediss://` URL. It connects on first use, and again after an outage.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { link: Link::new(url)?, keys: Keys::default() })
    }

    /// Sets what every key begins with; `savant` by default.
    pub fn with_prefix(self, prefix: &str) -> Self {
        Self { keys: Keys::new(prefix), ..self }
    }

    /// Checks that Redis answers.
    pub async fn ping(&self) -> Result<()> {
        self.link.command(&redis::cmd("PING")).await
    }

    /// Queues a job and returns its id.
    pub async fn submit(&self, job: &Job) -> Result<String> {
        let id = job::new_id();
        self.enqueue(job.kind, &id, &job.envelope(&id)).await?;
        Ok(id)
    }

    /// A job's result, unless it has none yet or that has expired.
    pub async fn result(&self, id: &str) -> Result<Option<JobResult>> {
        let unreadable = |error| Error::new(ErrorKind::Protocol, format!("the result of {id} cannot be read: {error}"));
        let Some(result) = self.stored_result(id).await? else { return Ok(None) };
        let meta = self.link.command(redis::cmd("GET").arg(self.keys.meta(id))).await?;
        let (_, result) = detail::without_keys(meta, Some(result));
        serde_json::from_value(result.unwrap_or_default()).map(Some).map_err(unreadable)
    }

    /// Waits for a job's result, through any outage of Redis. After `limit` the error is
    /// [`Timeout`](ErrorKind::Timeout), or that of the outage, and the job goes on.
    pub async fn wait(&self, id: &str, limit: Duration) -> Result<JobResult> {
        let began = tokio::time::Instant::now();
        let mut pause = FIRST_POLL;
        loop {
            let outage = match self.result(id).await {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => None,
                Err(error) if error.is_transient() => Some(error),
                Err(error) => return Err(error),
            };
            if began.elapsed() >= limit {
                let message = format!("job {id} has no result after {limit:?}; check that a worker is running");
                return Err(outage.unwrap_or_else(|| Error::new(ErrorKind::Timeout, message)));
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_POLL.min(pause * 2);
        }
    }

    /// Queues a job again under a new id, which it returns. Redis keeps a step for an hour after its submission, and a
    /// whole run for an hour after its end.
    ///
    /// A run with a thread of its own starts afresh. On a thread that the job named, a run that failed or was canceled
    /// goes on from where it stopped, unless another has begun there since.
    pub async fn retry(&self, id: &str) -> Result<String> {
        self.queue_again(id, false).await
    }

    /// As [`retry`](Self::retry), but a job that has been retried already is not queued again: this returns the id of
    /// that retry.
    pub async fn retry_once(&self, id: &str) -> Result<String> {
        self.queue_again(id, true).await
    }

    async fn queue_again(&self, id: &str, only_once: bool) -> Result<String> {
        let found = self.find(id).await?.ok_or_else(|| unknown_job(id))?;
        let mut envelope = found.envelope();
        if !envelope.is_object() {
            let message = format!("job {id} cannot be retried, since Redis has no readable copy of it; submit it anew");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let new_id = job::new_id();
        if envelope["thread_id"] == id {
            envelope["thread_id"] = new_id.as_str().into();
        } else if found.kind == JobKind::Run {
            let is_unfinished = found.state != Some(JobState::Completed);
            envelope["continues"] = json!(job::run_ids(id, &envelope).filter(|_| is_unfinished).collect::<Vec<_>>());
        }
        envelope["job_id"] = new_id.as_str().into();
        envelope["retry_of"] = id.into();
        envelope["created_at"] = job::now_text().into();
        let mut retry = scripts::RETRY.arg(self.keys.prefix());
        retry.arg(id).arg(new_id).arg(found.kind.queue()).arg(envelope.to_string()).arg(only_once);
        self.link.script(&retry).await
    }

    async fn enqueue(&self, kind: JobKind, id: &str, envelope: &Value) -> Result<()> {
        let job = envelope.to_string();
        let mut both = redis::pipe();
        both.atomic().set_ex(self.keys.meta(id), &job, META_TTL_SECS).rpush(self.keys.queue(kind), &job);
        self.link.pipeline(&both).await
    }

    async fn stored_result(&self, id: &str) -> Result<Option<Vec<u8>>> {
        // The key is a list for an instant while a worker wakes blocked clients. GET fails on that; MGET does not.
        let (result,) = self.link.command(redis::cmd("MGET").arg(self.keys.result(id))).await?;
        Ok(result)
    }
}

fn unknown_job(id: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no job {id}; it may have expired"))
}
