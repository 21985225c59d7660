//! How a job came out, and the JSON that says so.

use art_core::{Error, Usage, journal::Timestamp};
use serde_json::{Map, Value, json};

use super::publish::Entry;
use crate::{JobStatus, redact};

/// An error's text is cut here in the log of failed jobs. The result has all of it.
const LOGGED_ERROR_CHARS: usize = 2000;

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
pub(super) struct Subject<'a> {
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
    pub(super) fn entry(&mut self, job: &Subject, callback_url: Option<&str>) -> Entry {
        let (payload, thread) = (&job.envelope["payload"], job.envelope["thread_id"].as_str());
        let shared = [
            ("worker_id", self.was_started.then_some(job.worker_id)),
            ("correlation_id", payload["correlation_id"].as_str()),
            ("thread_id", thread),
        ];
        self.fields.extend(shared.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?.into()))));
        if let Some(key) = payload["llm"]["api_key"].as_str() {
            let key = redact::known([key]);
            self.fields.values_mut().for_each(|field| key.mask_json(field));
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
        Entry { list, result, detail, wakes_at: self.expires_at.map(Timestamp::as_millis), callback_url }
    }

    fn log_line(&self, job: &Subject) -> String {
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
