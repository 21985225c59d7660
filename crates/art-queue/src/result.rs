//! A job's result, as a client reads it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// How a job came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobStatus {
    /// It has an answer or, for a step, a tool to call.
    Ok,
    /// It failed.
    Error,
    /// It was canceled.
    Canceled,
    /// The run waits for a person. Another result follows the decision.
    Suspended,
}

impl fmt::Display for JobStatus {
    /// The name used in JSON.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The result of a job. It serialises to the JSON that the worker stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobResult {
    /// How it came out.
    pub status: JobStatus,
    /// The answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub final_text: Option<String>,
    /// The tool that a step picked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    /// That tool's arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_args: Option<Value>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Every other field, such as `worker_id`, a step's `llm_input` and `llm_output`, or a run's `run`.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}
