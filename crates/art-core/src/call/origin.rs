//! Who makes a call, and for what.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{ThreadId, TraceId};

/// The ids that a call's events share.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Origin {
    /// The conversation.
    pub thread_id: ThreadId,
    /// The run.
    pub trace_id: TraceId,
    /// The end user.
    pub user_id: Option<String>,
    /// The user's session.
    pub session_id: Option<String>,
    /// What the call is for.
    pub call_context: Option<CallContext>,
    /// The plan step that it serves.
    pub step: Option<StepContext>,
}

impl Origin {
    /// The phase that the call context stands for.
    pub fn phase(&self) -> Option<Phase> {
        self.call_context.as_ref()?.phase()
    }
}

/// A stage of a plan-execute-synthesise run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Making or revising the plan.
    Planning,
    /// Working on one of its items.
    Execution,
    /// Writing the answer.
    Synthesis,
}

/// What a call is for. Any name is allowed; the constants also choose a [`Phase`] and a prefix for token types.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CallContext(Cow<'static, str>);

impl CallContext {
    /// Planning; token types begin with `AGENT_THOUGHT_`.
    pub const AGENT_THOUGHT: Self = Self(Cow::Borrowed("AGENT_THOUGHT"));
    /// Planning; token types begin with `PLANNING_`.
    pub const PLANNING_THOUGHTS: Self = Self(Cow::Borrowed("PLANNING_THOUGHTS"));
    /// Execution; token types begin with `EXECUTION_`.
    pub const EXECUTION_THOUGHTS: Self = Self(Cow::Borrowed("EXECUTION_THOUGHTS"));
    /// Synthesis; token types begin with `FINAL_SYNTHESIS_`.
    pub const FINAL_SYNTHESIS: Self = Self(Cow::Borrowed("FINAL_SYNTHESIS"));
    /// Synthesis; token types begin with `SYNTHESIS_`.
    pub const SYNTHESIS_THOUGHTS: Self = Self(Cow::Borrowed("SYNTHESIS_THOUGHTS"));

    /// A context of any name.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        Self(name.into())
    }

    /// Its name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The phase that it stands for.
    pub fn phase(&self) -> Option<Phase> {
        self.meaning().map(|(phase, _)| phase)
    }

    pub(super) fn token_prefix(&self) -> &'static str {
        self.meaning().map_or("", |(_, prefix)| prefix)
    }

    fn meaning(&self) -> Option<(Phase, &'static str)> {
        Some(match self.as_str() {
            "AGENT_THOUGHT" => (Phase::Planning, "AGENT_THOUGHT_"),
            "PLANNING_THOUGHTS" => (Phase::Planning, "PLANNING_"),
            "EXECUTION_THOUGHTS" => (Phase::Execution, "EXECUTION_"),
            "FINAL_SYNTHESIS" => (Phase::Synthesis, "FINAL_SYNTHESIS_"),
            "SYNTHESIS_THOUGHTS" => (Phase::Synthesis, "SYNTHESIS_"),
            _ => return None,
        })
    }
}

/// The plan step that a call serves.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StepContext {
    /// The todo item's id.
    pub id: String,
    /// What the item is to do.
    pub description: String,
}

impl StepContext {
    /// Names a step.
    pub fn new(id: impl Into<String>, description: impl Into<String>) -> Self {
        Self { id: id.into(), description: description.into() }
    }
}
