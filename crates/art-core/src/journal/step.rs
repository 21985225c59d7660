//! The records of a durable function's steps.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, Error, Result, ThreadId, Usage};

/// Names one step of a durable function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepRef {
    /// The tool call that is the function. A workflow has a call id of its own.
    pub call: CallId,
    /// The name that the function gave the step.
    pub name: String,
}

impl StepRef {
    /// The step `name` of `call`.
    pub fn new(call: CallId, name: impl Into<String>) -> Self {
        Self { call, name: name.into() }
    }
}

/// The start of a step, which is durable before the step runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepStart {
    /// The step.
    pub step: StepRef,
    /// The thread of the child, if the step is a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<ThreadId>,
}

impl StepStart {
    /// The start of `step`.
    pub fn new(step: StepRef, child: Option<ThreadId>) -> Self {
        Self { step, child }
    }
}

/// The outcome of a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepEnd {
    /// The step.
    pub step: StepRef,
    /// What it returned, unless it failed.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub value: Value,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl StepEnd {
    /// The end of `step`.
    pub fn new(step: StepRef, outcome: Result<Value>) -> Self {
        match outcome {
            Ok(value) => Self { step, value, error: None },
            Err(error) => Self { step, value: Value::Null, error: Some(error) },
        }
    }
}

/// The steps that a workflow's error goes back to, and so what resuming it tries again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedSteps {
    /// The workflow's call id.
    pub call: CallId,
    /// The names of the failed steps that are to run again.
    pub retried: Vec<String>,
    /// The names of the steps that followed their failure, which the code need not come to again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cleanup: Vec<String>,
}

impl FailedSteps {
    /// These steps of `call`.
    pub fn new(call: CallId, retried: Vec<String>, cleanup: Vec<String>) -> Self {
        Self { call, retried, cleanup }
    }
}

/// What a durable function has reported since the last such record. Its call's end holds only the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionSpending {
    /// The call that is the function.
    pub call: CallId,
    /// The tokens.
    pub usage: Usage,
}

impl FunctionSpending {
    /// `usage` of `call`.
    pub fn new(call: CallId, usage: Usage) -> Self {
        Self { call, usage }
    }
}

/// What a child run has spent since its last report, its own children included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChildSpending {
    /// The step that is the child.
    pub step: StepRef,
    /// The tokens that providers and tools reported.
    #[serde(default, skip_serializing_if = "Usage::is_unknown")]
    pub usage: Usage,
    /// Input tokens as a budget counts them: reported where possible, else estimated.
    #[serde(default)]
    pub input_tokens: u64,
    /// Output tokens, counted in the same way.
    #[serde(default)]
    pub output_tokens: u64,
    /// Tool calls.
    #[serde(default)]
    pub tool_calls: u64,
    /// Dollars as a budget counts them: priced where possible, else estimated.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub usd: f64,
    /// Calls that had no price.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unpriced_calls: u64,
    /// Calls that are missing from `usage`, because nothing was reported of them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unreported_calls: u64,
}

impl ChildSpending {
    /// Nothing spent.
    pub fn new(step: StepRef) -> Self {
        Self {
            step,
            usage: Usage::default(),
            input_tokens: 0,
            output_tokens: 0,
            tool_calls: 0,
            usd: 0.0,
            unpriced_calls: 0,
            unreported_calls: 0,
        }
    }
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}
