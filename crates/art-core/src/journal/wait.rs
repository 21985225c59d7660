//! The records of waits: for an approval, an answer, a result, a time or a signal.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{StepRef, Timestamp};
use crate::{ApprovalRequest, Error, ErrorKind, Result, ThreadId, Usage};

/// Something that a run waits for. Several can be open at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suspension {
    /// Names this wait. It can be answered once.
    pub id: String,
    /// What is waited for.
    pub kind: SuspensionKind,
    /// The call, and what to show the person.
    pub request: ApprovalRequest,
    /// After this moment the answer is no, or a timer is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// The JSON Schema that the [answer](Decision::answer) of a yes must fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer_schema: Option<Value>,
    /// The name of the signal that it waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The step that waits, if it is a durable function's or a child's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepRef>,
    /// The thread of the child that asks, at whatever depth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<ThreadId>,
    /// The name of the agent that asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The tokens that the tool had reported when it asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Box<Usage>>,
}

impl Suspension {
    /// A wait without a time limit.
    pub fn new(id: impl Into<String>, kind: SuspensionKind, request: ApprovalRequest) -> Self {
        Self {
            id: id.into(),
            kind,
            request,
            expires_at: None,
            answer_schema: None,
            signal: None,
            step: None,
            child: None,
            agent: None,
            usage: None,
        }
    }

    /// Whether the run stops with this record. After any other wait its other work goes on, until a
    /// [`RunSuspended`](super::Entry::RunSuspended).
    pub fn stops_the_run(&self) -> bool {
        self.step.is_none() && matches!(self.kind, SuspensionKind::Approval | SuspensionKind::Question)
    }

    /// Fails if `decision` is a yes without the answer that is wanted. With the `schema` feature, the answer must
    /// also fit [`answer_schema`](Self::answer_schema).
    pub fn check(&self, decision: &Decision) -> Result<()> {
        let wants_answer = self.answer_schema.is_some() || self.kind == SuspensionKind::ToolResult;
        if !decision.approved || !wants_answer {
            return Ok(());
        }
        let refuse = |fault: String| Error::new(ErrorKind::InvalidRequest, format!("wait {} {fault}", self.id));
        if decision.answer.is_none() {
            let shape = self.answer_schema.as_ref().map(|schema| format!(" of this JSON Schema: {schema}"));
            return Err(refuse(format!("needs an answer{}", shape.unwrap_or_default())));
        }
        #[cfg(feature = "schema")]
        if let (Some(schema), Some(answer)) = (&self.answer_schema, &decision.answer) {
            let fits = crate::Schema::compile(schema.clone())?.check(answer);
            fits.map_err(|fault| refuse(format!("cannot take that answer: {fault}")))?;
        }
        Ok(())
    }
}

/// What a run waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SuspensionKind {
    /// Whether a call may run. If so, it runs once.
    Approval,
    /// The answer to a question. A durable function goes on with it. For any other tool, the decision becomes the
    /// result, and the tool does not run again.
    Question,
    /// The result of a tool that the caller runs.
    ToolResult,
    /// The moment [`expires_at`](Suspension::expires_at). Any decision ends the wait early.
    Timer,
    /// A [`Signal`].
    Signal,
}

/// The answer to a [`Suspension`].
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
    /// A typed answer, a tool's result or a signal's value.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub answer: Option<Value>,
}

/// `null` is an answer too.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Decision {
    /// Yes.
    pub fn approve() -> Self {
        Self { approved: true, reason: None, arguments: None, answer: None }
    }

    /// No.
    pub fn deny() -> Self {
        Self { approved: false, ..Self::approve() }
    }

    /// Yes, with the value that a typed question or a tool that the caller runs waits for.
    pub fn answer(value: impl Into<Value>) -> Self {
        Self { answer: Some(value.into()), ..Self::approve() }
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
    /// Whether the answer is a no because its time had come.
    #[serde(default)]
    pub timed_out: bool,
    /// Whether this is no answer at all, because what waited has gone. If that is resumed, the wait opens again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

impl Resolution {
    /// The end of `suspension` by `decision`, or by its time limit if that has passed.
    pub fn new(suspension: &Suspension, decision: Decision) -> Self {
        if suspension.expires_at.is_some_and(|limit| limit <= Timestamp::now()) {
            return Self::timed_out(suspension);
        }
        Self::in_time(suspension, decision)
    }

    /// The end of `suspension` by a `decision` that is known to have come before its time limit.
    #[doc(hidden)]
    pub fn in_time(suspension: &Suspension, decision: Decision) -> Self {
        Self { suspension: suspension.id.clone(), decision, timed_out: false, withdrawn: false }
    }

    /// The end of a `suspension` that nothing waits for any more.
    #[doc(hidden)]
    pub fn withdrawn(suspension: &Suspension) -> Self {
        let decision = Decision::deny().with_reason("No answer is needed any more.");
        Self { withdrawn: true, ..Self::in_time(suspension, decision) }
    }

    /// The end of `suspension` by its time limit.
    #[doc(hidden)]
    pub fn timed_out(suspension: &Suspension) -> Self {
        let reason =
            if suspension.kind == SuspensionKind::Timer { "The time has come." } else { "Nobody answered in time." };
        Self { timed_out: true, ..Self::in_time(suspension, Decision::deny().with_reason(reason)) }
    }
}

/// A value that was sent to a run before it waited for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signal {
    /// What the run will wait for it by.
    pub name: String,
    /// What it carries.
    #[serde(default)]
    pub value: Value,
}
