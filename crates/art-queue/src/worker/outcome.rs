//! How a job came out, and the JSON that says so.

use art_core::{Error, TraceId, Usage, journal::Timestamp};
use serde_json::{Map, Value, json};

use super::publish::FinishArguments;
use crate::{JobStatus, redact};

/// An error's text is cut here in the log of failed jobs. The result has all of it.
const LOGGED_ERROR_CHARS: usize = 2000;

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

pub(super) struct Outcome {
    pub(super) status: JobStatus,
    /// The result's own fields. Those that all results share are added in [`entry`](Self::entry).
    pub(super) fields: Map<String, Value>,
    pub(super) error: Option<Error>,
    pub(super) usage: Usage,
    /// When a suspension ends unanswered.
    pub(super) expires_at: Option<Timestamp>,
    pub(super) was_started: bool,
}

/// What a result says of its job.
pub(super) struct JobInfo<'a> {
    pub(super) id: Option<&'a str>,
    pub(super) worker_id: &'a str,
    pub(super) envelope: &'a Value,
}

impl Outcome {
    pub(super) fn new<const N: usize>(status: JobStatus, fields: [(&str, Value); N]) -> Self {
        let fields = fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { status, fields, error: None, usage: Usage::default(), expires_at: None, was_started: true }
    }

    pub(super) fn failed(error: &Error) -> Self {
        let message = redact::without_lookalikes(&error.to_string());
        let fields = [("error", message.into()), ("error_kind", json!(error.kind()))];
        Self { error: Some(error.clone()), ..Self::new(JobStatus::Error, fields) }
    }

    pub(super) fn canceled(was_started: bool) -> Self {
        Self { was_started, ..Self::new(JobStatus::Canceled, []) }
    }

    pub(super) fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field).and_then(Value::as_str).filter(|text| !text.is_empty())
    }

    /// Completes the fields, takes the job's key out of them, and returns what Redis is to store.
    pub(super) fn entry(&mut self, job: &JobInfo, callback_url: Option<&str>) -> FinishArguments {
        let payload = &job.envelope["payload"];
        let thread = job.envelope["thread_id"].as_str();
        let shared = [
            ("worker_id", self.was_started.then_some(job.worker_id)),
            ("correlation_id", payload["correlation_id"].as_str()),
            ("thread_id", thread),
        ];
        for (name, text) in shared {
            if let Some(text) = text {
                self.fields.insert(name.to_owned(), text.into());
            }
        }
        if let Some(key) = payload["llm"]["api_key"].as_str() {
            let key = redact::known([key]);
            for field in self.fields.values_mut() {
                key.mask_json(field);
            }
        }
        self.fields.extend([("status".to_owned(), json!(self.status)), ("job_id".to_owned(), job.id.into())]);
        let (list, detail) = match self.status {
            JobStatus::Ok => ("completed", self.log_line(job)),
            JobStatus::Error => ("failed", self.log_line(job)),
            JobStatus::Canceled => ("canceled", self.log_line(job)),
            JobStatus::Suspended => ("suspended", thread.unwrap_or_default().to_owned()),
        };
        let result = serde_json::to_string(&self.fields).unwrap_or_default().into();
        let callback_url = callback_url.unwrap_or_default().to_owned();
        FinishArguments { list, result, detail, wakes_at: self.expires_at.map(Timestamp::as_millis), callback_url }
    }

    fn log_line(&self, job: &JobInfo) -> String {
        let seconds = Timestamp::now().as_millis() as f64 / 1000.0;
        let mut line = json!({"job_id": job.id, "ts": seconds, "worker_id": job.worker_id});
        match self.text("error") {
            Some(error) => line["error"] = error.chars().take(LOGGED_ERROR_CHARS).collect::<String>().into(),
            None => line["status"] = json!(self.status),
        }
        if let Some(run) = self.fields.get("run") {
            line["run"] = json!({"status": run["status"]});
        }
        if let Some(thread) = self.text("thread_id") {
            line["thread_id"] = thread.into();
        }
        line.to_string()
    }
}
