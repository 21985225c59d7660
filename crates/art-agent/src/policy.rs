//! What a run stores of a tool policy of its own, so that resuming it never loosens that policy.

use art_core::ToolContext;
use serde::{Deserialize, Serialize};

/// An approver or a rate limiter cannot be stored, so a resumed run has the agent's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredPolicy {
    autonomous: bool,
    auto_approve_local: bool,
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
    /// Only if it is not the agent's, which may differ from one worker to the next.
    working_directory: Option<String>,
}

impl StoredPolicy {
    pub(crate) fn of(run: &ToolContext, agent: &ToolContext) -> Self {
        let directory = Some(run.working_directory()).filter(|own| *own != agent.working_directory());
        Self {
            autonomous: run.is_autonomous(),
            auto_approve_local: run.auto_approves_local(),
            allowed: run.allowed().map(<[String]>::to_vec),
            denied: run.denied().to_vec(),
            working_directory: directory.map(|directory| directory.to_string_lossy().into()),
        }
    }

    /// `context`, made as strict as this policy.
    pub(crate) fn restrict(&self, context: ToolContext) -> ToolContext {
        let autonomous = self.autonomous || context.is_autonomous();
        let auto_approve_local = self.auto_approve_local && context.auto_approves_local();
        let context = context.with_autonomous(autonomous).with_auto_approve_local(auto_approve_local);
        let context = self.working_directory.iter().fold(context, ToolContext::with_working_directory);
        narrowed(context, self.allowed.as_deref(), &self.denied)
    }
}

/// `context` without the tools that these lists rule out.
pub(crate) fn narrowed(context: ToolContext, allowed: Option<&[String]>, denied: &[String]) -> ToolContext {
    allowed.into_iter().fold(context.with_denied(denied), ToolContext::with_allowed)
}
