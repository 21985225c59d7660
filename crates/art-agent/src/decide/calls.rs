//! What becomes of an open tool call: run it, or give it a result without running it.

use art_core::{
    ToolContent, ToolKind, ToolOutput, ToolSpec,
    journal::{Decision, Entry, Lane, SuspensionKind, ToolEnd},
};
use serde_json::{Value, json};

use super::{Move, Rules, View};
use crate::{
    state::{Exchange, OpenCall, RunState},
    text::clip_output,
};

const MOST_AT_ONCE: usize = 16;

pub(super) fn decide(view: View, lane: &Lane, exchange: &Exchange, rules: &Rules, first: &OpenCall) -> Move {
    let settled = |open: &OpenCall| {
        let has_asked = rules.asks_once && exchange.progress.answered.iter().any(|name| name == open.call.name());
        needs_no_run(view.run, exchange, open).or_else(|| has_asked.then(already_answered))
    };
    if let Some(output) = settled(first) {
        return Move::write(lane, [Entry::ToolFinished(ToolEnd::new(first.call.reference().clone(), output))]);
    }
    let (budget, spent) = (&view.run.settings().budget, &view.run.spent.counts);
    let calls_reached = budget.tool_calls_reached(spent).filter(|_| !first.is_counted());
    if let Some(cap) = calls_reached.or_else(|| budget.tokens_or_cost_reached(spent)) {
        return Move::Write(view.run.over_budget(&cap));
    }
    let leader = exchange.tool(first.call.name());
    let joins = |open: &&OpenCall| match (leader, exchange.tool(open.call.name())) {
        (Some(leader), Some(spec)) if waits_beside_others(leader) => spec.kind == leader.kind,
        (_, Some(spec)) => view.run.settings().parallel_tools && only_reads(spec) && settled(open).is_none(),
        (_, None) => false,
    };
    let mut calls = spent.tool_calls;
    let fits_the_budget = |open: &&OpenCall| {
        calls += u64::from(!open.is_counted());
        open.is_counted() || budget.tool_calls.is_none_or(|cap| calls <= cap)
    };
    let count = exchange.progress.open.iter().take(MOST_AT_ONCE).take_while(joins).take_while(fits_the_budget).count();
    Move::Use { lane: lane.clone(), count: count.max(1) }
}

fn waits_beside_others(spec: &ToolSpec) -> bool {
    matches!(spec.kind, ToolKind::Delegate | ToolKind::RunByCaller)
}

fn only_reads(spec: &ToolSpec) -> bool {
    spec.read_only && spec.kind == ToolKind::Plain
}

/// Whether a call that was cut off is entered again, and gets its finished steps back.
pub(crate) fn is_durable(run: &RunState, exchange: &Exchange, open: &OpenCall) -> bool {
    run.functions.of(open.call.id()).is_some()
        || exchange
            .tool(open.call.name())
            .is_some_and(|spec| matches!(spec.kind, ToolKind::Durable | ToolKind::Delegate))
}

/// The output of a call that must not run.
pub(crate) fn needs_no_run(run: &RunState, exchange: &Exchange, open: &OpenCall) -> Option<ToolOutput> {
    let may_run_again =
        || is_durable(run, exchange, open) || exchange.tool(open.call.name()).is_some_and(|spec| spec.idempotent);
    match (&open.decision, open.waited_for()) {
        (Some(decision), _) if !decision.approved => Some(rejection(decision)),
        (Some(decision), Some(SuspensionKind::Question)) => Some(ToolOutput::json(json!(decision))),
        (Some(decision), Some(SuspensionKind::ToolResult)) => Some(callers_result(decision)),
        // Its wait is open, or opens again now that the run has been taken up after its end.
        (None, Some(_)) => None,
        _ if open.started && !may_run_again() => Some(unknown_outcome()),
        (None, _) if !open.is_whole && !open.started => Some(ToolOutput::error(
            "The reply was cut off before its end, so none of its calls was run. Make the call again, shorter if you can.",
        )),
        _ => None,
    }
}

fn callers_result(decision: &Decision) -> ToolOutput {
    clip_output(match decision.answer.clone().unwrap_or_default() {
        Value::String(text) => ToolOutput::text(text),
        value => ToolOutput::json(value),
    })
}

fn already_answered() -> ToolOutput {
    ToolOutput::error("The person has already answered this tool in this step. Use that answer.")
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
