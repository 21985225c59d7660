//! The records that open and close a run.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, ProviderConfig, ThreadId, TraceId, Usage};

/// How a run was started, which is also how it is continued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunStart {
    /// The kind of agent: `loop`, `pes` or `workflow`.
    pub agent: String,
    /// The model, without its key.
    pub model: ProviderConfig,
    /// The end user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// The user's session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// The agent's settings, in its own form.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub settings: Value,
    /// Whatever the host needs to build the same agent again.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub host: Value,
    /// The agent's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The run's own data, such as its tenant.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub context: Value,
    /// The name of the credential that its model calls use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    /// The step that it is, if it is a child.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
}

/// Where a child run was started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parent {
    /// The parent's thread.
    pub thread_id: ThreadId,
    /// The parent's run.
    pub trace_id: TraceId,
    /// The record there that started the step.
    pub seq: u64,
}

impl Parent {
    /// The step that the record `seq` of that run started.
    pub fn new(thread_id: ThreadId, trace_id: TraceId, seq: u64) -> Self {
        Self { thread_id, trace_id, seq }
    }
}

/// Where a thread's first records came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fork {
    /// The original thread.
    pub from: ThreadId,
    /// How many of its records count.
    pub records: u64,
    /// Whether the thread is there to [answer a message beside](super::Delivery::Aside) the original, as its child.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_aside: bool,
    /// For an aside: the agents that have handed the original on, first to last, and then the one that has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<String>,
}

impl Fork {
    /// A copy of the first `records` of `from`.
    pub fn new(from: ThreadId, records: u64) -> Self {
        Self { from, records, is_aside: false, agents: Vec::new() }
    }
}

impl RunStart {
    /// A run of `agent` on `model`.
    pub fn new(agent: impl Into<String>, model: ProviderConfig) -> Self {
        Self {
            agent: agent.into(),
            model,
            user_id: None,
            session_id: None,
            settings: Value::Null,
            host: Value::Null,
            name: None,
            context: Value::Null,
            credential: None,
            parent: None,
        }
    }
}

/// How a run came to a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It answered.
    Success,
    /// It answered, but the answer was cut short or some step did not complete.
    Partial,
    /// It waits for a person, a time or a signal, and can be resumed.
    Suspended,
    /// It was cancelled.
    Cancelled,
    /// It used up its model turns.
    IterationLimit,
    /// It reached a cap on tokens, tool calls, time or cost.
    BudgetExceeded,
    /// It failed.
    Error,
}

impl fmt::Display for RunStatus {
    /// The name used in JSON, such as `iteration_limit`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The outcome of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunEnd {
    /// How it stopped.
    pub status: RunStatus,
    /// The answer, or a short notice where it stopped early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    /// Sources and follow-up suggestions that came with the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ui_metadata: Option<Value>,
    /// Why it is partial or stopped early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The tokens of all its model calls and tools.
    #[serde(default, skip_serializing_if = "Usage::is_unknown")]
    pub usage: Usage,
    /// Whether a hook changed the answer or withheld it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_by_hook: bool,
}

impl RunEnd {
    /// An outcome with a status alone.
    pub fn new(status: RunStatus) -> Self {
        Self {
            status,
            response: None,
            ui_metadata: None,
            reason: None,
            error: None,
            usage: Usage::default(),
            changed_by_hook: false,
        }
    }
}
