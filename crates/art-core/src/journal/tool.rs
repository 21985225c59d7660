//! The records of tool calls, and of the waits for a person.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Timestamp;
use crate::{ApprovalRequest, CallRef, ToolOutput, Usage};

/// The output of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolEnd {
    /// The call. Its arguments are in the reply that made it.
    pub call: CallRef,
    /// Its sanitised output.
    pub output: ToolOutput,
    /// The tokens that the tool reported.
    #[serde(default, skip_serializing_if = "Usage::is_unknown")]
    pub usage: Usage,
    /// How long the tool ran, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
}

impl ToolEnd {
    /// The output of `call`.
    pub fn new(call: CallRef, output: ToolOutput) -> Self {
        Self { call, output, usage: Usage::default(), duration_ms: None }
    }
}

/// A run's wait for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suspension {
    /// Names this wait. It can be answered once.
    pub id: String,
    /// What the person is asked for.
    pub kind: SuspensionKind,
    /// The call, and what to show the person.
    pub request: ApprovalRequest,
    /// After this moment the answer is no.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl Suspension {
    /// A wait without a time limit.
    pub fn new(id: impl Into<String>, kind: SuspensionKind, request: ApprovalRequest) -> Self {
        Self { id: id.into(), kind, request, expires_at: None }
    }
}

/// What a suspended run asks of a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SuspensionKind {
    /// Whether a call may run. If so, it runs once.
    Approval,
    /// The answer to a tool's own question. The decision becomes the result, and the tool does not run again.
    Question,
}

/// A person's answer to a [`Suspension`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// Yes or no.
    pub approved: bool,
    /// Their words, which the model reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Arguments to use instead of the model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
}

impl Decision {
    /// Yes.
    pub fn approve() -> Self {
        Self { approved: true, reason: None, arguments: None }
    }

    /// No.
    pub fn deny() -> Self {
        Self { approved: false, ..Self::approve() }
    }

    /// Adds the person's words.
    pub fn with_reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Replaces the call's arguments.
    pub fn with_arguments(self, arguments: Value) -> Self {
        Self { arguments: Some(arguments), ..self }
    }
}

/// The end of a [`Suspension`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resolution {
    /// The suspension's id.
    pub suspension: String,
    /// The answer.
    pub decision: Decision,
    /// Whether the answer is a no because nobody answered in time.
    #[serde(default)]
    pub timed_out: bool,
}

impl Resolution {
    /// The end of `suspension` by `decision`, or by its time limit if that has passed.
    pub fn new(suspension: &Suspension, decision: Decision) -> Self {
        let timed_out = suspension.expires_at.is_some_and(|limit| limit <= Timestamp::now());
        let decision = if timed_out { Decision::deny().with_reason("Nobody answered in time.") } else { decision };
        Self { suspension: suspension.id.clone(), decision, timed_out }
    }
}
