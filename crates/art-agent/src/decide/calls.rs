//! What becomes of an open tool call: run it, or give it a result without running it.

use art_core::{
    ToolContent, ToolOutput, ToolSpec,
    journal::{Decision, Entry, Lane, SuspensionKind, ToolEnd},
};
use serde_json::json;

use super::{Move, View};
use crate::state::{Exchange, OpenCall};

const MOST_AT_ONCE: usize = 16;

pub(super) fn decide(view: View, lane: &Lane, exchange: &Exchange, first: &OpenCall) -> Move {
    let spec = |open: &OpenCall| exchange.tools().and_then(|tools| tools.find(open.call.name()));
    if let Some(output) = settled(lane, exchange, first, || spec(first)) {
        let end = ToolEnd::new(first.call.reference().clone(), output);
        return Move::Write(vec![(lane.clone(), Entry::ToolFinished(end))]);
    }
    let budget = &view.run.settings.budget;
    let allowed = budget.tool_calls.map_or(u64::MAX, |cap| cap.saturating_sub(view.run.tool_calls.len() as u64));
    let calls_cap = budget.tool_calls.filter(|_| allowed == 0).map(|cap| format!("{cap} tool calls"));
    if let Some(cap) = calls_cap.or_else(|| budget.reached_by(&view.run.spent)) {
        return Move::Write(view.run.over_budget(&cap));
    }
    let joins = |open: &&OpenCall| {
        view.run.settings.parallel_tools
            && spec(open).is_some_and(|spec| spec.read_only)
            && settled(lane, exchange, open, || spec(open)).is_none()
    };
    let count = exchange.progress.open.iter().take(MOST_AT_ONCE).take_while(joins).count();
    Move::Use { lane: lane.clone(), count: count.clamp(1, usize::try_from(allowed).unwrap_or(usize::MAX)) }
}

/// The output of a call that must not run.
fn settled<'a>(
    lane: &Lane,
    exchange: &Exchange,
    open: &OpenCall,
    spec: impl FnOnce() -> Option<&'a ToolSpec>,
) -> Option<ToolOutput> {
    let has_asked = || exchange.progress.answered.iter().any(|name| name == open.call.name());
    match (&open.decision, open.suspended_for) {
        (Some(decision), _) if !decision.approved => Some(rejection(decision)),
        (Some(decision), Some(SuspensionKind::Question)) => Some(ToolOutput::json(json!(decision))),
        _ if open.started && !spec().is_some_and(|spec| spec.idempotent) => Some(unknown_outcome()),
        _ if matches!(lane, Lane::Step(_)) && has_asked() => {
            Some(ToolOutput::error("The person has already answered this tool in this step. Use that answer."))
        }
        _ => None,
    }
}

fn rejection(decision: &Decision) -> ToolOutput {
    let reason = decision.reason.as_deref().map(|reason| format!(" Reason: {reason}")).unwrap_or_default();
    ToolContent::Rejected(format!("The call was not approved.{reason}")).into()
}

/// The output of a call that started and was cut off.
pub(crate) fn unknown_outcome() -> ToolOutput {
    ToolOutput::error(
        "The call was interrupted and its outcome is unknown: it may have taken effect. Check before you repeat it.",
    )
}
