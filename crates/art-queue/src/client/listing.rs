//! Counting jobs, and listing them by state.

use art_core::Result;
use redis::cmd;
use serde_json::{Value, json};

use super::{
    Client, Depths, JobPage, JobState, JobSummary,
    views::{id_of, object},
};
use crate::{JobKind, keys};

const LARGEST_PAGE: usize = 500;
/// Jobs are read whole, and each may take megabytes.
pub(super) const JOBS_PER_READ: u64 = 50;

impl Client {
    /// How many jobs are in each state.
    pub async fn depths(&self) -> Result<Depths> {
        Ok(self.count().await?.0)
    }

    /// Also says how many of the queued runs wait for their thread, and so are in no list.
    async fn count(&self) -> Result<(Depths, u64)> {
        let mut counts = redis::pipe();
        counts.atomic().llen(self.keys.queue(JobKind::Step)).llen(self.keys.queue(JobKind::Run));
        counts.zcard(self.keys.named(keys::WAITING));
        counts.scard(self.keys.named(keys::RUNNING)).zcard(self.keys.named(keys::SUSPENDED));
        for log in [keys::COMPLETED, keys::FAILED, keys::CANCELED] {
            counts.llen(self.keys.named(log));
        }
        let [queued_steps, listed_runs, waiting, running, suspended, completed, failed, canceled]: [u64; 8] =
            self.link.pipeline(&counts).await?;
        let queued_runs = listed_runs + waiting;
        Ok((Depths { queued_steps, queued_runs, running, suspended, completed, failed, canceled }, waiting))
    }

    /// Up to `limit` (at most 500) jobs in `state`, after the first `offset`. Queued jobs come in their order: steps,
    /// runs, then the runs that wait for their thread. Those that ended come newest first.
    pub async fn jobs(&self, state: JobState, offset: usize, limit: usize) -> Result<JobPage> {
        let (depths, waiting) = self.count().await?;
        let total = depths.of(state);
        let end = total.min((offset as u64).saturating_add(limit.min(LARGEST_PAGE) as u64));
        let mut jobs = Vec::new();
        for first in (offset as u64..end).step_by(JOBS_PER_READ as usize) {
            let span = Span { first, count: JOBS_PER_READ.min(end - first) };
            jobs.extend(match state {
                JobState::Queued => self.queued(span, depths.queued_steps, total - waiting).await?,
                JobState::Running => self.described(state, self.running(span).await?).await?,
                JobState::Suspended => self.described(state, self.ranked(keys::SUSPENDED, span).await?).await?,
                JobState::Completed => self.described(state, self.logged(keys::COMPLETED, span).await?).await?,
                JobState::Failed => self.described(state, self.logged(keys::FAILED, span).await?).await?,
                JobState::Canceled => self.described(state, self.logged(keys::CANCELED, span).await?).await?,
            });
        }
        self.complete(&mut jobs).await?;
        Ok(JobPage { jobs, total })
    }

    /// `listed` is how many jobs the two lists have together.
    async fn queued(&self, span: Span, steps: u64, listed: u64) -> Result<Vec<JobSummary>> {
        let rest = |before: u64, found: usize| Span {
            first: span.first.saturating_sub(before),
            count: span.count - found as u64,
        };
        let mut jobs = Vec::new();
        for (kind, before) in [(JobKind::Step, 0), (JobKind::Run, steps)] {
            let page = self.range(&self.keys.queue(kind), rest(before, jobs.len())).await?;
            jobs.extend(page.iter().map(|job| JobSummary {
                kind: Some(kind),
                ..JobSummary::new(Some(JobState::Queued), object(Some(job)), Value::Null)
            }));
        }
        let waiting = self.ranked(keys::WAITING, rest(listed, jobs.len())).await?;
        jobs.extend(self.described(JobState::Queued, waiting).await?);
        Ok(jobs)
    }

    async fn running(&self, span: Span) -> Result<Vec<Value>> {
        let held = self.running_jobs().await?.into_iter().skip(span.first as usize).take(span.count as usize);
        Ok(held.map(|(id, worker)| json!({"job_id": id, "worker_id": worker})).collect())
    }

    async fn ranked(&self, sorted_set: &str, span: Span) -> Result<Vec<Value>> {
        if span.count == 0 {
            return Ok(Vec::new());
        }
        let key = self.keys.named(sorted_set);
        let ids: Vec<String> = self.link.command(cmd("ZRANGE").arg(key).arg(span.first).arg(span.last())).await?;
        Ok(ids.iter().map(|id| json!({"job_id": id})).collect())
    }

    pub(super) async fn logged(&self, log: &str, span: Span) -> Result<Vec<Value>> {
        Ok(self.range(&self.keys.named(log), span).await?.iter().map(|entry| object(Some(entry))).collect())
    }

    pub(super) async fn range(&self, list: &str, span: Span) -> Result<Vec<Vec<u8>>> {
        if span.count == 0 {
            return Ok(Vec::new());
        }
        self.link.command(cmd("LRANGE").arg(list).arg(span.first).arg(span.last())).await
    }

    /// Joins entries that name a job with that job's envelope.
    async fn described(&self, state: JobState, entries: Vec<Value>) -> Result<Vec<JobSummary>> {
        let mut reads = redis::pipe();
        for id in entries.iter().map(|entry| id_of(entry).unwrap_or_default()) {
            match state {
                JobState::Suspended => reads.hget(self.keys.parked(&id), "job"),
                _ => reads.hget(self.keys.open_run(&id), "job"),
            };
            reads.get(self.keys.meta(&id));
        }
        let copies: Vec<Option<Vec<u8>>> = self.link.pipeline(&reads).await?;
        let joined = entries.into_iter().zip(copies.chunks(2).map(|copies| copies.iter().flatten().next()));
        Ok(joined.map(|(entry, job)| JobSummary::new(Some(state), object(job.map(Vec::as_slice)), entry)).collect())
    }

    /// Adds what neither a job nor its result says.
    pub(super) async fn complete(&self, jobs: &mut [JobSummary]) -> Result<()> {
        let mut reads = redis::pipe();
        for id in jobs.iter().map(|job| job.id.as_deref().unwrap_or_default()) {
            reads.sismember(self.keys.named(keys::CANCEL_REQUESTED), id).get(self.keys.retried(id));
        }
        let marks: Vec<(bool, Option<String>)> = self.link.pipeline(&reads).await?;
        let is_running = |job: &JobSummary| job.state == Some(JobState::Running);
        let busy = jobs.iter().filter(|job| is_running(job)).filter_map(|job| job.worker_id.clone());
        let workers = self.signs_of_life(busy.collect()).await?;
        for (job, (is_flagged, retried_as)) in jobs.iter_mut().zip(marks) {
            let worker = workers.iter().find(|worker| job.worker_id.as_ref() == Some(&worker.id));
            job.is_stalled = is_running(job) && worker.is_some_and(|worker| !worker.alive);
            job.cancel_requested = is_flagged && matches!(job.state, Some(JobState::Queued | JobState::Running));
            job.retried_as = retried_as;
        }
        Ok(())
    }
}

/// A stretch of a list.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) first: u64,
    pub(super) count: u64,
}

impl Span {
    fn last(self) -> u64 {
        self.first + self.count - 1
    }
}
