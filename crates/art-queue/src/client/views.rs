//! What inspection returns.

use std::{fmt, str::FromStr};

use art_core::{
    Error, ErrorKind, ThreadId,
    journal::{RunStatus, Timestamp},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{JobKind, redact};

const GOAL_CHARS: usize = 200;

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobState {
    /// It waits for a worker, or for the earlier jobs of its thread.
    Queued,
    /// A worker has it.
    Running,
    /// It is a run that waits for a person.
    Suspended,
    /// It ended with a result.
    Completed,
    /// It ended with an error.
    Failed,
    /// It was canceled.
    Canceled,
}

impl JobState {
    /// Every state, in the order of a job's life.
    pub const ALL: &[Self] =
        &[Self::Queued, Self::Running, Self::Suspended, Self::Completed, Self::Failed, Self::Canceled];

    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Suspended => "suspended",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
        }
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for JobState {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|state| state.as_str() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|state| state.as_str()).collect();
            Error::new(ErrorKind::InvalidRequest, format!("`{name}` is no job state; use {}", known.join(", ")))
        })
    }
}

/// How many jobs are in each state. Of those that ended, Redis keeps the newest 100 of each kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Depths {
    /// Steps that wait for a worker.
    pub queued_steps: u64,
    /// Whole runs that wait for a worker or for their thread.
    pub queued_runs: u64,
    /// Jobs that a worker has.
    pub running: u64,
    /// Runs that wait for a person.
    pub suspended: u64,
    /// Entries in the log of completed jobs.
    pub completed: u64,
    /// Entries in the log of failed jobs.
    pub failed: u64,
    /// Entries in the log of canceled jobs.
    pub canceled: u64,
}

impl Depths {
    /// The count of one state.
    pub fn of(&self, state: JobState) -> u64 {
        match state {
            JobState::Queued => self.queued_steps + self.queued_runs,
            JobState::Running => self.running,
            JobState::Suspended => self.suspended,
            JobState::Completed => self.completed,
            JobState::Failed => self.failed,
            JobState::Canceled => self.canceled,
        }
    }
}

/// A worker, ART's or Savant's.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// `HOSTNAME:PID`.
    pub id: String,
    /// Whether it still holds its lease or, for a worker without one, was seen in the last 60 seconds.
    pub alive: bool,
    /// Its last heartbeat.
    pub last_seen: Option<Timestamp>,
    /// The ids of the jobs that it has.
    pub jobs: Vec<String>,
}

/// One page of the jobs in a state.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct JobPage {
    /// The page.
    pub jobs: Vec<JobSummary>,
    /// How many jobs are in that state.
    pub total: u64,
}

/// A job at a glance. Much is optional, since Redis forgets a job's JSON after an hour.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct JobSummary {
    /// Its id. A malformed job may have none.
    pub id: Option<String>,
    /// Where it stands. `None` if it ended so long ago that neither its result nor its log entry is left.
    pub state: Option<JobState>,
    /// A step or a whole run.
    pub kind: Option<JobKind>,
    /// The first 200 characters of its goal.
    pub goal: Option<String>,
    /// `PROVIDER:MODEL`, if it names one.
    pub model: Option<String>,
    /// The thread of a whole run.
    pub thread_id: Option<ThreadId>,
    /// The worker that has it, or that ended it.
    pub worker_id: Option<String>,
    /// When it was submitted.
    pub created_at: Option<Timestamp>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// Why it failed.
    pub error: Option<String>,
    /// Whether it has been told to stop and has not yet.
    pub cancel_requested: bool,
    /// Whether it counts as running although its worker is dead. The next living worker puts it back on the queue.
    pub is_stalled: bool,
    /// How a whole run came to its stop. A job is also completed if its run stopped at a limit.
    pub run_status: Option<RunStatus>,
    /// The job that it was last retried as.
    pub retried_as: Option<String>,
}

impl JobSummary {
    /// From a job's envelope and its log entry or result. Either may be null.
    pub(super) fn new(state: Option<JobState>, mut envelope: Value, mut ending: Value) -> Self {
        let keys = redact::take_keys(&mut envelope);
        let mut goal = envelope["payload"]["goal_text"].clone();
        redact::scrub(&mut goal, &keys);
        redact::scrub(&mut ending, &keys);
        let text = |value: &Value| value.as_str().map(String::from);
        let llm = &envelope["payload"]["llm"];
        let model: Vec<_> = [&llm["provider"], &llm["model"]].into_iter().filter_map(Value::as_str).collect();
        let created_at = envelope["created_at"].as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        Self {
            id: id_of(&envelope).or_else(|| id_of(&ending)),
            state,
            kind: envelope.is_object().then(|| JobKind::of(&envelope)),
            goal: goal.as_str().map(|goal| goal.chars().take(GOAL_CHARS).collect()),
            model: (!model.is_empty()).then(|| model.join(":")),
            thread_id: text(&envelope["thread_id"]).or_else(|| text(&ending["thread_id"])).map(ThreadId::from),
            worker_id: text(&ending["worker_id"]),
            created_at: created_at.and_then(|at| at.as_millisecond().try_into().ok()).map(Timestamp::from_millis),
            ended_at: ending["ts"].as_f64().map(from_unix_seconds),
            error: text(&ending["error"]),
            run_status: RunStatus::deserialize(&ending["run"]["status"]).ok(),
            ..Self::default()
        }
    }
}

/// All that Redis has of one job, without API keys.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct JobDetail {
    /// The job at a glance.
    pub summary: JobSummary,
    /// The job's JSON.
    pub job: Option<Value>,
    /// The result's JSON, with `llm_input` and `llm_output` for a step.
    pub result: Option<Value>,
}

pub(super) fn id_of(value: &Value) -> Option<String> {
    match &value["job_id"] {
        Value::String(id) if !id.is_empty() => Some(id.clone()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    }
}

/// Null for what is absent or not a JSON object: such text is never shown, since it may hold a key anywhere.
pub(super) fn object(bytes: Option<&[u8]>) -> Value {
    bytes.and_then(|bytes| serde_json::from_slice(bytes).ok()).filter(Value::is_object).unwrap_or_default()
}

pub(super) fn from_unix_seconds(seconds: f64) -> Timestamp {
    Timestamp::from_millis((seconds * 1000.0).round() as u64)
}

pub(super) fn unix_seconds() -> f64 {
    Timestamp::now().as_millis() as f64 / 1000.0
}
