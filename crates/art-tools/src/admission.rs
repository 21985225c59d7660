//! The checks that a call passes, in order, and the guard that it runs under.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use art_core::{
    Admission, AdmittedCall, Approval, ApprovalRequest, Effect, ToolCall, ToolContent, ToolContext, ToolExecutor,
    ToolOutput, ToolSpec,
};
use futures_util::FutureExt;
use serde_json::Value;

use crate::{ToolRegistry, input, level, registry::Registration, sanitise};

const PREVIEW_TIMEOUT: Duration = Duration::from_secs(10);
const HINT_BYTES: usize = 1_500;

pub(crate) async fn admit(registry: &ToolRegistry, call: &ToolCall, context: &ToolContext) -> Admission {
    let (registration, arguments) = match validate(registry, call, context) {
        Ok(valid) => valid,
        Err(fault) => return refuse(ToolContent::Error(fault)),
    };
    if let Some(stop) = seek_approval(&registration, call, &arguments, context).await {
        return stop;
    }
    if is_rate_limited(registration.tool.spec(), call, context).await {
        return refuse(ToolContent::Error("The rate limit on publishing has been reached. Try again later.".into()));
    }
    let limit = registration.tool.spec().timeout.unwrap_or(registry.timeout);
    let context = context.clone();
    Admission::Run(AdmittedCall::new(async move {
        let outcome = guarded(limit, async { registration.tool.run(arguments, &context).await }).await;
        sanitise::output(outcome.unwrap_or_else(ToolOutput::error))
    }))
}

fn refuse(content: ToolContent) -> Admission {
    Admission::Refuse(sanitise::output(content.into()))
}

fn validate(
    registry: &ToolRegistry,
    call: &ToolCall,
    context: &ToolContext,
) -> Result<(Arc<Registration>, Value), String> {
    let name = call.name();
    let arguments = input::parse(call)?;
    if !context.permits(name) {
        return Err(format!("The tool `{name}` is not permitted here. {}", choices(registry, context)));
    }
    let registration = registry
        .find(name)
        .ok_or_else(|| format!("There is no tool named `{name}`. {}", choices(registry, context)))?;
    registration.schema.check(&arguments).map_err(|fault| {
        let schema = registration.schema.json().to_string();
        format!("Wrong arguments for `{name}`: {fault}. Its parameters are: {}", sanitise::excerpt(&schema, HINT_BYTES))
    })?;
    Ok((registration, arguments))
}

fn choices(registry: &ToolRegistry, context: &ToolContext) -> String {
    let offered = registry.offered(context);
    if offered.is_empty() {
        return "No tools are available.".into();
    }
    let names = offered.iter().map(ToolSpec::wire_name).collect::<Vec<_>>().join(", ");
    format!("The tools are: {}.", sanitise::excerpt(&names, HINT_BYTES))
}

/// What becomes of the call instead of running, unless it is approved or needs no approval.
async fn seek_approval(
    registration: &Registration,
    call: &ToolCall,
    arguments: &Value,
    context: &ToolContext,
) -> Option<Admission> {
    let reason = level::approval_reason(registration.tool.spec(), context)?;
    if context.thread_id().is_some_and(|thread| registration.grants.get(thread).is_some()) {
        return None;
    }
    let Some(approver) = context.approver() else {
        return Some(refuse(ToolContent::NeedsApproval(format!("{reason} The call was not run."))));
    };
    let preview = guarded(PREVIEW_TIMEOUT, async { registration.tool.preview(arguments, context).await }).await;
    let mut request = ApprovalRequest::new(call.clone(), reason);
    request.preview = preview.ok().flatten().as_deref().map(sanitise::preview);
    match approver.decide(&request, context).await {
        Approval::AllowOnce => None,
        Approval::AllowForSession => {
            if let Some(thread) = context.thread_id() {
                registration.grants.insert(thread.clone(), ());
            }
            None
        }
        Approval::Suspend => Some(Admission::Suspend(request)),
        Approval::Deny(Some(reason)) => Some(refuse(ToolContent::Rejected(reason))),
        _ => Some(refuse(ToolContent::Rejected("The user did not approve this call.".into()))),
    }
}

async fn is_rate_limited(spec: &ToolSpec, call: &ToolCall, context: &ToolContext) -> bool {
    match context.rate_limiter() {
        Some(limiter) if spec.effects.contains(&Effect::Publish) => !limiter.try_acquire(call, context).await,
        _ => false,
    }
}

/// Runs a tool's code so that neither a panic nor an endless wait reaches the run.
async fn guarded<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(outcome) => outcome.map_err(|panic| format!("The tool panicked: {}", panic_message(&*panic))),
        Err(_) => {
            Err(format!("The tool timed out after {limit:?} and was stopped. It may have done part of its work."))
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("no message")
}
