//! The records of tool calls.

use serde::{Deserialize, Serialize};

use crate::{CallId, CallRef, ToolOutput, Usage};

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

/// The arguments that a hook gave a call, in place of the model's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedArguments {
    /// The call.
    pub call: CallId,
    /// The arguments, as JSON text.
    pub arguments: String,
}

impl ChangedArguments {
    /// New arguments for `call`.
    pub fn new(call: CallId, arguments: impl Into<String>) -> Self {
        Self { call, arguments: arguments.into() }
    }
}
