//! Which open wait a command answers, and with what.

use art_core::{
    Error, ErrorKind,
    journal::{Decision, Suspension, SuspensionKind},
};
use serde_json::Value;

use crate::{exit::Failure, terminal};

/// The wait that `id` names, or else the only one. `subject` is the thread or job that waits.
pub(crate) fn pick<'a>(open: &'a [Suspension], id: Option<&str>, subject: &str) -> Result<&'a Suspension, Failure> {
    let refuse = |why: String| Error::new(ErrorKind::InvalidState, format!("{subject} {why}")).into();
    match (open, id) {
        ([], _) => Err(refuse("is not waiting for a decision".into())),
        (_, Some(id)) => open.iter().find(|wait| wait.id == id).ok_or_else(|| {
            let ids: Vec<_> = open.iter().map(|wait| wait.id.as_str()).collect();
            refuse(format!("is waiting for a decision on {}, not on {id}", ids.join(", ")))
        }),
        ([only], None) => Ok(only),
        (several, None) => {
            let list: String = several.iter().map(|wait| format!("\n  {}", terminal::wait_line(wait))).collect();
            Err(Failure::usage(format!("{subject} has {} open waits; name one with --id:{list}", several.len())))
        }
    }
}

/// Whether a yes is of no use without a value.
pub(crate) fn needs_value(wait: &Suspension) -> bool {
    wait.answer_schema.is_some() || matches!(wait.kind, SuspensionKind::ToolResult | SuspensionKind::Signal)
}

/// Whether a plain yes or no settles it.
pub(crate) fn is_yes_or_no(wait: &Suspension) -> bool {
    !needs_value(wait) && wait.kind != SuspensionKind::Timer
}

pub(crate) fn approval(wait: &Suspension) -> Result<Decision, Failure> {
    let decision = Decision::approve();
    wait.check(&decision).map_err(|error| Failure::usage(format!("{}; give it with --answer", error.message())))?;
    Ok(decision)
}

/// `text` as JSON, or as a string if it is not JSON or only a string will do.
pub(crate) fn answer(wait: &Suspension, text: &str) -> Result<Decision, Failure> {
    // Any answer is a yes, so `--answer no` would run the call.
    if matches!(wait.kind, SuspensionKind::Approval | SuspensionKind::Timer) {
        return Err(Failure::usage(format!("wait {} takes no --answer; approve or deny it", wait.id)));
    }
    let as_string = Decision::answer(text);
    let decision = match serde_json::from_str::<Value>(text).map(Decision::answer) {
        Ok(as_json) if wait.check(&as_json).is_ok() || wait.check(&as_string).is_err() => as_json,
        _ => as_string,
    };
    wait.check(&decision).map_err(|error| Failure::usage(error.message()))?;
    Ok(decision)
}

#[cfg(test)]
mod tests {
    use art_core::{ApprovalRequest, ToolCall};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_json_or_else_text_and_must_fit() {
        let answer_to = |kind, schema: Option<Value>, text| {
            let mut wait = Suspension::new("w", kind, ApprovalRequest::new(ToolCall::new("ask", "{}"), "Which?"));
            wait.answer_schema = schema;
            answer(&wait, text).ok().and_then(|decision| decision.answer)
        };
        assert_eq!(answer_to(SuspensionKind::ToolResult, None, r#"{"n": 1}"#), Some(json!({"n": 1})));
        assert_eq!(answer_to(SuspensionKind::ToolResult, None, "in Oslo"), Some(json!("in Oslo")));
        assert_eq!(answer_to(SuspensionKind::Question, Some(json!({"type": "string"})), "42"), Some(json!("42")));
        assert_eq!(answer_to(SuspensionKind::Question, Some(json!({"type": "integer"})), "42"), Some(json!(42)));
        assert_eq!(answer_to(SuspensionKind::Question, Some(json!({"type": "integer"})), "many"), None);
        assert_eq!(answer_to(SuspensionKind::Approval, None, "no"), None);
    }
}
