//! What an end user may read of a run. Providers' and tools' errors can hold addresses, keys and prompts.

use art_agent::{RunEvent, RunResult, RunStatus, ToolCallRecord};
use art_core::{
    Error, ErrorKind, ToolContent, ToolOutput,
    journal::{Plan, StepEnd},
};
use serde_json::Value;

use crate::chat::Chat;

pub(crate) const TOOL_FAILED: &str = "The tool has failed.";
pub(crate) const OUTCOME_UNKNOWN: &str = "The call was interrupted, and may have taken effect.";
pub(crate) const NOT_ALLOWED: &str = "The call was not allowed.";

pub(crate) fn error(error: &Error) -> Error {
    let message = match error.kind() {
        ErrorKind::Blocked => error.message(),
        ErrorKind::ContentFilter | ErrorKind::Refusal => "The model has declined to answer.",
        ErrorKind::ContextOverflow | ErrorKind::TooLarge => "The conversation is too large for the model.",
        ErrorKind::RateLimited | ErrorKind::Overloaded => "The model is busy. Try again in a moment.",
        _ => "The answer has failed. The server's log says why.",
    };
    Error::new(error.kind(), message)
}

/// What a reader needs to know of a run that has ended without a whole answer.
pub(crate) fn notice(result: &RunResult) -> Option<String> {
    let notice = match (&result.error, result.status) {
        (Some(cause), _) => return Some(error(cause).message().to_owned()),
        (_, RunStatus::Success | RunStatus::Suspended) => return None,
        (_, RunStatus::Cancelled) => "The answer was stopped.",
        (_, RunStatus::IterationLimit | RunStatus::BudgetExceeded) => {
            "The agent has reached a limit, and did not finish."
        }
        _ => "The answer is not complete.",
    };
    Some(notice.to_owned())
}

pub(crate) fn result(mut result: RunResult, shows_thinking: bool) -> RunResult {
    let notice = notice(&result);
    if result.answer().is_none() {
        result.response = result.response.and(notice.clone());
        result.citations.clear();
    }
    result.reason = result.reason.and(notice);
    result.error = result.error.as_ref().map(error);
    result.tool_calls_made = result.tool_calls_made.into_iter().map(call).collect();
    result.plan = result.plan.map(plan);
    if !result.thread_id.as_str().contains('/') {
        result.thread_id = Chat::id_of(&result.thread_id).into();
    }
    if !shows_thinking {
        result.thinking_blocks.clear();
    }
    result
}

fn call(mut record: ToolCallRecord) -> ToolCallRecord {
    let mut output = ToolOutput::text("");
    let is_unknown = record.is_outcome_unknown();
    output.content = match record.output.content {
        _ if is_unknown => ToolContent::Error(OUTCOME_UNKNOWN.into()),
        content @ (ToolContent::Text(_) | ToolContent::Json(_)) => content,
        ToolContent::Rejected(_) | ToolContent::NeedsApproval(_) => ToolContent::Rejected(NOT_ALLOWED.into()),
        _ => ToolContent::Error(TOOL_FAILED.into()),
    };
    if !output.is_success() {
        record.attachments.clear();
    }
    record.output = output;
    record
}

fn plan(mut plan: Plan) -> Plan {
    for item in &mut plan.items {
        item.result = None;
    }
    plan
}

pub(crate) fn event(event: RunEvent, shows_thinking: bool) -> Option<RunEvent> {
    Some(match event {
        RunEvent::Thinking(_) if !shows_thinking => return None,
        RunEvent::Notice(_) => return None,
        RunEvent::ToolFinished(record) => RunEvent::ToolFinished(Box::new(call(*record))),
        RunEvent::Plan(whole) => RunEvent::Plan(Box::new(plan(*whole))),
        RunEvent::Finished(whole) => RunEvent::Finished(Box::new(result(*whole, shows_thinking))),
        // A step's result is the workflow's own business.
        RunEvent::StepFinished(end) => {
            let outcome = end.error.as_ref().map_or(Ok(Value::Null), |cause| Err(error(cause)));
            RunEvent::StepFinished(Box::new(StepEnd::new(end.step, outcome)))
        }
        // A workflow writes its children's prompts.
        RunEvent::Child(child) if matches!(child.event, RunEvent::Asked { .. }) => return None,
        RunEvent::Child(mut child) => {
            child.event = self::event(child.event, shows_thinking)?;
            RunEvent::Child(child)
        }
        event => event,
    })
}
