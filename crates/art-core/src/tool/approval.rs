//! Asking the host whether a call may run.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::ToolContext;
use crate::ToolCall;

/// Decides about calls that need approval. An [`Approval`] is itself an approver that always gives that answer.
#[async_trait]
pub trait Approver: Send + Sync {
    /// Decides about one call. It may take as long as it needs; cancelling the run drops the future.
    async fn decide(&self, request: &ApprovalRequest, context: &ToolContext) -> Approval;

    /// Whether its yes depends on the preview. If so, it is asked again when the preview has changed meanwhile.
    fn reads_previews(&self) -> bool {
        true
    }
}

/// A call that waits for a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The call, with the arguments that the tool would get.
    pub call: ToolCall,
    /// Why it needs approval, or the tool's own question.
    pub reason: String,
    /// What it would do, for a person to read: the command, or a diff. It is never cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
}

impl ApprovalRequest {
    /// A request without a preview.
    pub fn new(call: ToolCall, reason: impl Into<String>) -> Self {
        Self { call, reason: reason.into(), preview: None }
    }
}

/// An approver's answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Approval {
    /// Run this call.
    AllowOnce,
    /// Run it, and later calls of this tool in this conversation that have its [scope](crate::Tool::grant_scope).
    AllowForSession,
    /// Do not run it. The model is told the reason, if there is one.
    Deny(Option<String>),
    /// Stop the run here; it goes on when somebody decides, in this process or another.
    Suspend,
}

#[async_trait]
impl Approver for Approval {
    async fn decide(&self, _: &ApprovalRequest, _: &ToolContext) -> Approval {
        self.clone()
    }

    fn reads_previews(&self) -> bool {
        false
    }
}
