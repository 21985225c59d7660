//! Finding one job, wherever it is.

use art_core::Result;
use redis::cmd;
use serde_json::{Value, json};

use super::{
    Client, JobDetail, JobState, JobSummary,
    listing::{JOBS_PER_READ, Span},
    views::{id_of, object},
};
use crate::{JobKind, keys, redact};

/// How deep into a queue to look for a job that has no `job:meta` key.
const SEARCH_DEPTH: u64 = 10_000;
const WHOLE_LOG: Span = Span { first: 0, count: 100 };

/// A job as Redis has it, keys included.
pub(super) struct Found {
    pub(super) state: Option<JobState>,
    pub(super) kind: JobKind,
    pub(super) job: Option<Vec<u8>>,
    result: Option<Vec<u8>>,
    /// Its log entry, or something of that shape.
    entry: Value,
}

impl Found {
    pub(super) fn envelope(&self) -> Value {
        object(self.job.as_deref())
    }
}

impl Client {
    /// One job with its result, or `None` if Redis has no trace of it.
    pub async fn job(&self, id: &str) -> Result<Option<JobDetail>> {
        let Some(found) = self.find(id).await? else { return Ok(None) };
        let mut summary = JobSummary::new(found.state, found.envelope(), found.entry);
        summary.id = Some(id.to_owned());
        self.complete(std::slice::from_mut(&mut summary)).await?;
        let (job, result) = without_keys(found.job, found.result);
        // The first release did not log it.
        if let (None, Some(result)) = (summary.run_status, &result) {
            summary.run_status = serde_json::from_value(result["run"]["status"].clone()).ok();
        }
        Ok(Some(JobDetail { summary, job, result }))
    }

    pub(super) async fn find(&self, id: &str) -> Result<Option<Found>> {
        let found = self.look(id).await?;
        // A job that moved between two of our reads was seen in neither place.
        let found = if found.state.is_none() { self.look(id).await? } else { found };
        Ok((found.state.is_some() || found.job.is_some()).then_some(found))
    }

    async fn look(&self, id: &str) -> Result<Found> {
        let mut reads = redis::pipe();
        reads.atomic().cmd("MGET").arg(self.keys.meta(id)).arg(self.keys.result(id)).arg(self.keys.job_worker(id));
        reads.hget(self.keys.parked(id), "job").sismember(self.keys.named(keys::RUNNING), id);
        reads.hget(self.keys.open_run(id), "job").zscore(self.keys.named(keys::WAITING), id);
        type Bytes = Option<Vec<u8>>;
        type Replies = ((Bytes, Bytes, Option<String>), Bytes, bool, Bytes, Option<f64>);
        let ((meta, result, worker), parked, running, open_run, waiting): Replies = self.link.pipeline(&reads).await?;
        let state = match (&parked, running, waiting) {
            (Some(_), ..) => Some(JobState::Suspended),
            (_, true, _) => Some(JobState::Running),
            (.., Some(_)) => Some(JobState::Queued),
            _ => None,
        };
        let job = parked.or(open_run).or(meta);
        let kind = JobKind::of(&object(job.as_deref()));
        let mut found = Found { state, kind, job, result, entry: json!({"worker_id": worker}) };
        if found.state.is_none() {
            self.look_among_ended(id, &mut found).await?;
        }
        if found.state.is_none() {
            self.look_in_queues(id, &mut found).await?;
        }
        Ok(found)
    }

    async fn look_among_ended(&self, id: &str, found: &mut Found) -> Result<()> {
        let logs = [
            (keys::COMPLETED, "ok", JobState::Completed),
            (keys::FAILED, "error", JobState::Failed),
            (keys::CANCELED, "canceled", JobState::Canceled),
        ];
        let result = object(found.result.as_deref());
        for (log, status, state) in logs {
            if result.is_null() || result["status"] == status {
                let mut entries = self.logged(log, WHOLE_LOG).await?.into_iter();
                let entry = entries.find(|entry| id_of(entry).as_deref() == Some(id));
                if let Some(entry) = entry.or_else(|| result.is_object().then(|| result.clone())) {
                    found.state = Some(state);
                    found.entry = entry;
                    break;
                }
            }
        }
        Ok(())
    }

    async fn look_in_queues(&self, id: &str, found: &mut Found) -> Result<()> {
        for kind in JobKind::ALL {
            let queue = self.keys.queue(kind);
            let queued = match &found.job {
                Some(job) => {
                    let place: Option<u64> = self.link.command(cmd("LPOS").arg(&queue).arg(job)).await?;
                    place.map(|_| job.clone())
                }
                None => self.search(&queue, id).await?,
            };
            if queued.is_some() {
                found.state = Some(JobState::Queued);
                found.kind = kind;
                found.job = queued;
                break;
            }
        }
        Ok(())
    }

    async fn search(&self, queue: &str, id: &str) -> Result<Option<Vec<u8>>> {
        for first in (0..SEARCH_DEPTH).step_by(JOBS_PER_READ as usize) {
            let page = self.range(queue, Span { first, count: JOBS_PER_READ }).await?;
            let is_last = (page.len() as u64) < JOBS_PER_READ;
            let job = page.into_iter().find(|job| id_of(&object(Some(job))).as_deref() == Some(id));
            if job.is_some() || is_last {
                return Ok(job);
            }
        }
        Ok(None)
    }
}

/// A job and its result as they may be shown.
pub(super) fn without_keys(job: Option<Vec<u8>>, result: Option<Vec<u8>>) -> (Option<Value>, Option<Value>) {
    let mut job = object(job.as_deref());
    let mut result = object(result.as_deref());
    let mut keys = redact::take_keys(&mut job);
    // Only the job's own keys are masked in a call that awaits approval. A model can make anything look like one.
    let mut calls: Vec<_> = waiting_calls(&mut result).map(Value::take).collect();
    for call in &mut calls {
        redact::scrub_only(call, &keys);
    }
    keys.extend(redact::take_keys(&mut result));
    redact::scrub(&mut job, &keys);
    redact::scrub(&mut result, &keys);
    for (place, call) in waiting_calls(&mut result).zip(calls) {
        *place = call;
    }
    (job.is_object().then_some(job), result.is_object().then_some(result))
}

fn waiting_calls(result: &mut Value) -> impl Iterator<Item = &mut Value> {
    let run = result.get_mut("run").and_then(Value::as_object_mut).into_iter().flatten();
    let waits = run.flat_map(|(name, field)| match (name.as_str(), field) {
        ("suspensions", Value::Array(waits)) => waits.as_mut_slice(),
        ("suspension", wait) => std::slice::from_mut(wait),
        _ => &mut [],
    });
    waits.filter_map(|wait| wait.get_mut("request"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiting_call_loses_only_the_key_of_its_job() {
        let job = json!({"llm": {"api_key": "the-real-key"}});
        let wait = |file| json!({"request": {"preview": format!("$ touch hidden api_key={file} the-real-key")}});
        let result = json!({"run": {
            "tool_calls_made": [{"arguments": {"api_key": "touch hidden"}}],
            "suspension": wait("a.txt"),
            "suspensions": [wait("a.txt"), wait("b.txt")],
        }});
        let (_, shown) = without_keys(Some(job.to_string().into()), Some(result.to_string().into()));
        let run = &shown.unwrap()["run"];
        assert_eq!(run["suspensions"][0], run["suspension"]);
        assert_eq!(run["suspensions"][1]["request"]["preview"], "$ touch hidden api_key=b.txt [removed]");
        assert_eq!(run["suspension"]["request"]["preview"], "$ touch hidden api_key=a.txt [removed]");
    }
}
