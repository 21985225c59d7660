//! What a run stores of a tool policy of its own, so that resuming it never loosens that policy.

use art_core::{Approval, ApprovalRequest, Approver, ToolContext, async_trait};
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
        let mut context = context.with_autonomous(autonomous).with_auto_approve_local(auto_approve_local);
        if let Some(directory) = &self.working_directory {
            context = context.with_working_directory(directory);
        }
        narrowed(context, self.allowed.as_deref(), &self.denied)
    }
}

/// `context` without the tools that these lists rule out.
pub(crate) fn narrowed(context: ToolContext, allowed: Option<&[String]>, denied: &[String]) -> ToolContext {
    let context = context.with_denied(denied);
    match allowed {
        Some(allowed) => context.with_allowed(allowed),
        None => context,
    }
}

/// The context of an agent that works under `above`: that policy, with its own lists and dependencies, and its own
/// approver if `above` has none.
pub(crate) fn joined(above: ToolContext, own: &ToolContext) -> ToolContext {
    let context = narrowed(above, own.allowed(), own.denied()).or_dependencies_of(own);
    if context.approver().is_none() && own.approver().is_some() {
        return context.with_approver(ApproverOf(own.clone()));
    }
    context
}

struct ApproverOf(ToolContext);

#[async_trait]
impl Approver for ApproverOf {
    async fn decide(&self, request: &ApprovalRequest, context: &ToolContext) -> Approval {
        self.0.approver().unwrap_or(&Approval::Deny(None)).decide(request, context).await
    }
}
