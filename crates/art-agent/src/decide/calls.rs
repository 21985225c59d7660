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
    tool_record::unknown_outcome,
};

const MOST_AT_ONCE: usize = 16;

pub(super) fn decide(view: View, lane: &Lane, exchange: &Exchange, rules: &Rules, first: &OpenCall) -> Move {
    if let Some(output) = known_output(view, exchange, rules, first) {
        return Move::write(lane, [Entry::ToolFinished(ToolEnd::new(first.call.reference().clone(), output))]);
    }
    if let Some(cap) = cap_against(view.run, first) {
        return Move::Write(view.run.over_budget(&cap));
    }
    Move::RunTools { lane: lane.clone(), count: batch_size(view, exchange, rules, first) }
}

/// The output that a call gets without running, if it does.
fn known_output(view: View, exchange: &Exchange, rules: &Rules, open: &OpenCall) -> Option<ToolOutput> {
    let has_asked = rules.asks_once && exchange.progress.answered.iter().any(|name| name == open.call.name());
    output_without_running(view.run, exchange, open).or_else(|| has_asked.then(already_answered))
}

/// Names the cap of the budget that rules out this call.
fn cap_against(run: &RunState, open: &OpenCall) -> Option<String> {
    let budget = &run.settings().budget;
    if !open.is_counted()
        && let Some(cap) = budget.tool_calls_reached(&run.spent.counts)
    {
        return Some(cap);
    }
    budget.tokens_or_cost_reached(&run.spent.counts)
}

/// How many open calls, from `first` on, run side by side.
fn batch_size(view: View, exchange: &Exchange, rules: &Rules, first: &OpenCall) -> usize {
    let settings = view.run.settings();
    let leader = exchange.tool(first.call.name());
    let mut calls_counted = view.run.spent.counts.tool_calls;
    let mut size = 0;
    for open in exchange.progress.open.iter().take(MOST_AT_ONCE) {
        let Some(spec) = exchange.tool(open.call.name()) else { break };
        let can_join = match leader {
            Some(leader) if waits_beside_others(leader) => spec.kind == leader.kind,
            _ => settings.parallel_tools && only_reads(spec) && known_output(view, exchange, rules, open).is_none(),
        };
        calls_counted += u64::from(!open.is_counted());
        let fits_budget = open.is_counted() || settings.budget.tool_calls.is_none_or(|cap| calls_counted <= cap);
        if !can_join || !fits_budget {
            break;
        }
        size += 1;
    }
    size.max(1)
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
pub(crate) fn output_without_running(run: &RunState, exchange: &Exchange, open: &OpenCall) -> Option<ToolOutput> {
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
