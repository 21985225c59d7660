//! Following whole runs, and answering those that are suspended.

use std::time::Duration;

use art_core::{
    Error, ErrorKind, Result, ThreadId,
    journal::{Decision, Entry, Journal, JournalExt, Record, RunStatus, ThreadStatus, ThreadSummary},
};
use futures_core::Stream;
use futures_util::{TryStreamExt, stream};
use redis::cmd;
use serde_json::Value;

use super::{Client, unknown_job};
use crate::{scripts, unclosed::UnclosedRun};

const FOLLOW_POLL: Duration = Duration::from_millis(100);
const FOLLOW_PAGE: usize = 256;

/// The job of a thread's last run.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct JobOfThread {
    pub id: String,
    /// Whether it was canceled, and no worker has ended its run yet.
    pub is_canceled: bool,
}

impl Client {
    /// For the hub. `None` if no job began the thread's last run.
    #[doc(hidden)]
    pub async fn job_of(&self, journal: &dyn Journal, thread: &ThreadSummary) -> Result<Option<JobOfThread>> {
        let (Some(seq), None) = (thread.last_run, &thread.parent) else { return Ok(None) };
        let Some(record) = journal.read(&thread.id, seq, 1).await?.pop() else { return Ok(None) };
        let (Some(run), Entry::RunStarted(start)) = (&record.trace_id, record.entry()) else { return Ok(None) };
        // The first release did not mark its runs, but named them after their jobs.
        if !start.host["job_id"].is_string() && self.find(run.as_str()).await?.is_none() {
            return Ok(None);
        }
        let is_open = thread.has_open_run();
        let is_canceled = is_open && UnclosedRun::new(&thread.id, run).is_listed(self).await?;
        // A retry goes on with the run of its first try.
        let holder = if is_open && !is_canceled { self.first_in_line(&thread.id).await? } else { None };
        Ok(Some(JobOfThread { id: holder.unwrap_or_else(|| run.to_string()), is_canceled }))
    }

    async fn first_in_line(&self, thread: &ThreadId) -> Result<Option<String>> {
        self.link.command(cmd("LINDEX").arg(self.keys.line(thread)).arg(0)).await
    }

    /// Answers a suspension that `thread` waits on, and puts its run back on the queue.
    ///
    /// `journal` is the one that the workers use. Returns `false` if no job was waiting on the thread: the answer is
    /// recorded all the same, and whoever has the run acts on it.
    ///
    /// If the answer is recorded, the job wakes, even if this call is cut off or then fails to reach the queue.
    pub async fn decide(
        &self,
        journal: &dyn Journal,
        thread: &ThreadId,
        suspension: &str,
        decision: Decision,
    ) -> Result<bool> {
        if let Some(summary) = journal.summary(thread).await?
            && let Some(JobOfThread { id, is_canceled: true }) = self.job_of(journal, &summary).await?
        {
            return Err(Error::new(ErrorKind::InvalidState, format!("job {id} was canceled, so it takes no answer")));
        }
        self.expect_answer(thread).await?;
        let resolved = journal.resolve(thread, suspension, decision).await;
        let suspended = ThreadStatus::Stopped(RunStatus::Suspended);
        if resolved.is_err() && journal.summary(thread).await?.is_some_and(|it| it.status == suspended) {
            // The run still waits, so a worker could only suspend it again and repeat its callback.
            return resolved.map(|_| false);
        }
        // Also after a refusal, since whoever answered first may have left the waking to a worker.
        let woken = self.wake(thread).await;
        resolved.and(woken)
    }

    /// Answers one suspension of job `id`, and puts its run back on the queue. Fails if the run waits on another.
    pub async fn answer(&self, journal: &dyn Journal, id: &str, suspension: &str, decision: Decision) -> Result<()> {
        self.decide(journal, &self.thread_of(id).await?, suspension, decision).await.map(drop)
    }

    /// Answers whatever the suspended run of job `id` waits on, and puts it back on the queue. Fails, and lists them,
    /// if several waits are open.
    ///
    /// That may be a later call than the one that a person saw; [`answer`](Self::answer) rules this out.
    pub async fn approve(&self, journal: &dyn Journal, id: &str, decision: Decision) -> Result<()> {
        let thread = self.thread_of(id).await?;
        let open = match journal.suspensions(&thread).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            open => open?,
        };
        let why = match open.as_slice() {
            [only] => return self.decide(journal, &thread, &only.id, decision).await.map(drop),
            [] => {
                self.wake(&thread).await?;
                "is not waiting for a decision".to_owned()
            }
            several => {
                let waits = several.iter().map(|wait| format!("{} ({})", wait.id, wait.request.call.name()));
                format!("has several open waits, so an answer must name one: {}", waits.collect::<Vec<_>>().join(", "))
            }
        };
        Err(Error::new(ErrorKind::InvalidState, format!("job {id} {why}")))
    }

    /// Sends the run of job `id` the signal `name`, which is kept until a step waits for it. The run must have begun.
    pub async fn signal(&self, journal: &dyn Journal, id: &str, name: &str, value: Value) -> Result<()> {
        let thread = self.thread_of(id).await?;
        // Otherwise the signal would go to the run of another job on that thread.
        if self.first_in_line(&thread).await?.as_deref() != Some(id) {
            return Err(Error::new(ErrorKind::InvalidState, format!("job {id} has not begun, or has ended")));
        }
        self.expect_answer(&thread).await?;
        if matches!(journal.signal(&thread, name, value).await?.entry(), Entry::Resolved(_)) {
            self.wake(&thread).await?;
        }
        Ok(())
    }

    /// The journal records of the thread that job `id` runs on, from sequence number `from` and as they are written,
    /// whichever worker writes them. The stream ends when the job has a result, which may be a suspension.
    ///
    /// It waits out any outage of Redis.
    pub fn follow<'a>(
        &'a self,
        journal: &'a dyn Journal,
        id: &'a str,
        from: u64,
    ) -> impl Stream<Item = Result<Record>> + Send + 'a {
        let pages = stream::try_unfold((None, from), move |(thread, from): (Option<ThreadId>, u64)| async move {
            let thread = match thread {
                Some(thread) => thread,
                None => through_outages(|| self.thread_of(id)).await?,
            };
            let page = through_outages(|| self.next_records(journal, id, &thread, from)).await?;
            let next = page.last().map(|last| (Some(thread), last.seq + 1));
            Ok::<_, Error>(next.map(|next| (stream::iter(page.into_iter().map(Ok)), next)))
        });
        pages.try_flatten()
    }

    /// Waits for records. None come back only when the job is over.
    async fn next_records(&self, journal: &dyn Journal, id: &str, thread: &ThreadId, from: u64) -> Result<Vec<Record>> {
        for poll in 0_u64.. {
            // The result is read first, since it is written after the last record.
            let mut over = self.stored_result(id).await?.is_some();
            if !over && poll % 50 == 1 {
                over = self.has_ended(id).await?;
            }
            let page = journal.read(thread, from, FOLLOW_PAGE).await?;
            if over || !page.is_empty() {
                return Ok(page);
            }
            tokio::time::sleep(FOLLOW_POLL).await;
        }
        Ok(Vec::new())
    }

    /// Knows even after the result has expired, but reads much more.
    async fn has_ended(&self, id: &str) -> Result<bool> {
        use super::JobState::{Queued, Running};
        Ok(!matches!(self.find(id).await?.and_then(|found| found.state), Some(Queued | Running)))
    }

    async fn thread_of(&self, id: &str) -> Result<ThreadId> {
        let job = self.job(id).await?.ok_or_else(|| unknown_job(id))?;
        let refusal = || Error::new(ErrorKind::InvalidState, format!("job {id} is a single step, so it has no thread"));
        job.summary.thread_id.ok_or_else(refusal)
    }

    async fn expect_answer(&self, thread: &ThreadId) -> Result<()> {
        self.link.script(scripts::EXPECT_ANSWER.arg(self.keys.prefix()).arg(thread.as_str())).await
    }

    async fn wake(&self, thread: &ThreadId) -> Result<bool> {
        self.link.script(scripts::WAKE.arg(self.keys.prefix()).arg(thread.as_str())).await
    }
}

async fn through_outages<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut has_warned = false;
    loop {
        match attempt().await {
            Err(error) if error.is_transient() => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "waiting for Redis");
                }
                tokio::time::sleep(FOLLOW_POLL).await;
            }
            outcome => return outcome,
        }
    }
}
