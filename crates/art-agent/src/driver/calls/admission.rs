//! Whether a call may run, and under which context.

use std::sync::Arc;

use art_core::{
    Admission, AdmittedCall, Approval, ApprovalRequest, Approver, CallId, RateLimiter, ToolCall, ToolContext, ToolKind,
    ToolOutput, async_trait, journal::Lane,
};

use crate::{
    driver::{Driver, Function},
    state::OpenCall,
    team,
};

impl Driver {
    pub(super) fn context_for(
        &self,
        lane: &Lane,
        open: &OpenCall,
        function: Arc<Function>,
        is_entered_again: bool,
    ) -> ToolContext {
        let mut context = self.context.for_call_with_steps(open.call.id(), function);
        // An exchange may only call what it was offered. Inside the tool, the run's own policy holds.
        let is_offered =
            || self.log.machine.thread.exchange(lane).is_some_and(|it| it.tool(open.call.name()).is_some());
        if *lane != Lane::Main && !is_offered() {
            context = context.with_denied([open.call.name()]);
        }
        let admitted = |shown| Admitted { call: open.call.id().clone(), shown, run: self.context.clone() };
        if is_entered_again {
            return context.with_approver(admitted(None)).with_rate_limiter(Arc::new(admitted(None)));
        }
        match (&open.decision, &open.wait) {
            // The preview is not compared with the approved one if the person wrote the arguments themselves, or if
            // the call has started and may have changed what the preview shows.
            (Some(decision), _) if decision.arguments.is_some() || open.started => {
                context.with_approver(admitted(None))
            }
            (Some(_), Some(wait)) => context.with_approver(admitted(wait.request.preview.clone())),
            _ => context,
        }
    }

    /// `None` if the run is cancelled meanwhile.
    pub(super) async fn admit(&mut self, lane: &Lane, call: &ToolCall, context: &ToolContext) -> Option<Admission> {
        if self.kind_of(lane, call) == ToolKind::Delegate {
            return Some(match (self.agent.teammate(call.name()), team::tools::task_of(call)) {
                (Ok(agent), Ok(task)) => {
                    Admission::Run(AdmittedCall::new(team::tools::delegate(agent, task, context.clone())))
                }
                (Err(error), _) => Admission::Refuse(ToolOutput::error(error.message())),
                (_, Err(fault)) => Admission::Refuse(ToolOutput::error(fault)),
            });
        }
        match &self.agent.parts.tools {
            Some(tools) => self.cancellation.unless(tools.admit(call, context)).await,
            None => Some(Admission::Refuse(ToolOutput::error(format!("there is no tool named {}", call.name())))),
        }
    }

    /// For a tool that no executor checks. Its schema holds only with the `schema` feature.
    pub(super) fn fault_in_arguments(&self, lane: &Lane, call: &ToolCall) -> Option<ToolOutput> {
        let spec = self.log.machine.thread.exchange(lane)?.tool(call.name())?;
        let fault = match call.parse_arguments() {
            Err(error) => format!("they are not JSON: {error}"),
            #[cfg(feature = "schema")]
            Ok(arguments) => art_core::Schema::compile(spec.parameters.clone()).ok()?.check(&arguments).err()?,
            #[cfg(not(feature = "schema"))]
            Ok(_) => return None,
        };
        Some(ToolOutput::error(format!("Wrong arguments for `{}`: {fault}.", spec.name)))
    }
}

/// An approver and rate limiter that pass one call, which was admitted before. Any other call, such as one of an
/// agent inside that tool, goes to the run's own.
struct Admitted {
    call: CallId,
    /// The preview that the person approved, which must still be true.
    shown: Option<String>,
    run: ToolContext,
}

#[async_trait]
impl Approver for Admitted {
    async fn decide(&self, request: &ApprovalRequest, context: &ToolContext) -> Approval {
        let is_this_call = *request.call.id() == self.call;
        if is_this_call && (self.shown.is_none() || self.shown == request.preview) {
            return Approval::AllowOnce;
        }
        match self.run.approver() {
            Some(approver) => approver.decide(request, context).await,
            None if is_this_call => Approval::Suspend,
            None => Approval::Deny(None),
        }
    }
}

#[async_trait]
impl RateLimiter for Admitted {
    async fn try_acquire(&self, call: &ToolCall, context: &ToolContext) -> bool {
        match self.run.rate_limiter() {
            Some(limiter) if *call.id() != self.call => limiter.try_acquire(call, context).await,
            _ => true,
        }
    }
}
