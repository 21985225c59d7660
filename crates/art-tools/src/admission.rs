//! The checks that a call passes, in order.

use std::{sync::Arc, time::Duration};

use art_core::{
    Admission, AdmittedCall, Approval, ApprovalRequest, Effect, RateLimiter, ToolCall, ToolContent, ToolContext,
    ToolExecutor, ToolOutput, ToolSpec,
};
use serde_json::Value;

use crate::{
    ToolRegistry, arguments::Arguments, grant::Grant, guard::guarded, level, registry::Registration, sanitise,
};

const PREVIEW_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_QUESTIONS: usize = 5;
const HINT_BYTES: usize = 1_500;

pub(crate) async fn admit(registry: &ToolRegistry, call: &ToolCall, context: &ToolContext) -> Admission {
    let (registration, arguments) = match validate(registry, call, context) {
        Ok(valid) => valid,
        Err(fault) => return refuse(ToolContent::Error(fault)),
    };
    let mended_call = arguments.mended_text().map(|text| call.clone().with_arguments(text));
    let call = mended_call.as_ref().unwrap_or(call);
    let arguments = arguments.value;
    if let Some(stop) = seek_approval(&registration, call, &arguments, context).await {
        return stop;
    }
    if let Some(limiter) = limiter_for(registration.tool.spec(), context)
        && !limiter.try_acquire(call, context).await
    {
        return refuse(ToolContent::Error("The rate limit on publishing has been reached. Try again later.".into()));
    }
    let limit = registration.tool.spec().timeout.unwrap_or(registry.timeout);
    let context = context.clone();
    Admission::Run(AdmittedCall::new(async move {
        let outcome = guarded(limit, async { registration.tool.run(arguments, &context).await }).await;
        sanitise::output(outcome.unwrap_or_else(ToolOutput::error))
    }))
}

pub(crate) fn asks_nobody(spec: &ToolSpec, context: &ToolContext) -> bool {
    level::approval_reason(spec, context).is_none() && limiter_for(spec, context).is_none()
}

pub(crate) fn mended_arguments(registry: &ToolRegistry, call: &ToolCall) -> Option<String> {
    let registration = registry.find(call.name())?;
    Arguments::parse(call).ok()?.fit(&registration).ok()?.mended_text()
}

fn refuse(content: ToolContent) -> Admission {
    Admission::Refuse(sanitise::output(content.into()))
}

fn validate(
    registry: &ToolRegistry,
    call: &ToolCall,
    context: &ToolContext,
) -> Result<(Arc<Registration>, Arguments), String> {
    let name = call.name();
    let arguments = Arguments::parse(call)?;
    if !context.permits(name) {
        return Err(format!("The tool `{name}` is not permitted here. {}", list_tools(registry, context)));
    }
    let registration = registry
        .find(name)
        .ok_or_else(|| format!("There is no tool named `{name}`. {}", list_tools(registry, context)))?;
    let arguments = arguments.fit(&registration)?;
    Ok((registration, arguments))
}

fn list_tools(registry: &ToolRegistry, context: &ToolContext) -> String {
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
    let scope = registration.tool.grant_scope(arguments, context);
    let grant = || context.thread_id().and_then(|thread| registration.grants.get(thread));
    if grant().is_some_and(|grant| grant.covers(scope.as_deref())) {
        return None;
    }
    let Some(approver) = context.approver() else {
        return Some(refuse(ToolContent::NeedsApproval(format!("{reason} The call was not run."))));
    };
    let mut request = ApprovalRequest::new(call.clone(), &reason);
    request.preview = preview(registration, arguments, context).await;
    for _ in 0..MAX_QUESTIONS {
        let is_for_session = match approver.decide(&request, context).await {
            Approval::AllowOnce => false,
            Approval::AllowForSession => true,
            Approval::Suspend => return Some(Admission::Suspend(request)),
            Approval::Deny(Some(reason)) => return Some(refuse(ToolContent::Rejected(reason))),
            _ => return Some(refuse(ToolContent::Rejected("The user did not approve this call.".into()))),
        };
        if approver.reads_previews() {
            let current = preview(registration, arguments, context).await;
            if current != request.preview {
                request.preview = current;
                request.reason = format!("{reason} What it would do has changed since it was approved.");
                continue;
            }
        }
        if is_for_session && let Some(thread) = context.thread_id() {
            registration.grants.insert(thread.clone(), Grant::widened(grant(), scope.as_deref()));
        }
        return None;
    }
    let fault = format!("The call was not run: what it would do changed after each of {MAX_QUESTIONS} approvals.");
    Some(refuse(ToolContent::Error(fault)))
}

async fn preview(registration: &Registration, arguments: &Value, context: &ToolContext) -> Option<String> {
    let preview = guarded(PREVIEW_TIMEOUT, async { registration.tool.preview(arguments, context).await }).await;
    preview.ok().flatten().map(sanitise::preview)
}

fn limiter_for<'a>(spec: &ToolSpec, context: &'a ToolContext) -> Option<&'a dyn RateLimiter> {
    context.rate_limiter().filter(|_| spec.effects.contains(&Effect::Publish))
}
