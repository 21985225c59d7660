//! Runs one todo item through the loop.

use art_core::{
    FinishReason, Message, Notice, NoticeKind, Role, ToolSet,
    journal::{Entry, ItemChange, ItemKind, ItemStatus, Lane, Plan, TodoItem, Validation},
};

use super::{Limits, is_running, parse, prompts, revise};
use crate::{
    decide::{Entries, Move, Rules, Turn, View, advance},
    state::{Exchange, ThreadState},
    text::clip,
};

pub(super) fn lane_of(item: &TodoItem) -> Lane {
    Lane::Step(item.id.as_str().into())
}

fn change(item: &TodoItem, status: ItemStatus, result: Option<String>) -> (Lane, Entry) {
    (lane_of(item), Entry::ItemChanged(ItemChange::new(&item.id, status, result)))
}

pub(super) fn begin(view: View, plan: &Plan, item: &TodoItem, limits: &Limits) -> Move {
    let is_wanted = |name: &String| {
        item.kind == ItemKind::Tool && (item.required_tools.is_empty() || item.required_tools.contains(name))
    };
    let offered = view.thread.main.tools().into_iter().flat_map(|tools| tools.iter());
    let tools: ToolSet = offered.filter(|tool| is_wanted(&tool.name)).cloned().collect();
    let opening = [
        prompts::executor(&view.run.settings).into(),
        Entry::ToolsOffered(tools),
        prompts::step_request(plan, item, limits.result_chars).into(),
    ];
    let started = change(item, ItemStatus::InProgress, None);
    Move::Write([started].into_iter().chain(opening.map(|entry| (lane_of(item), entry))).collect())
}

pub(super) fn carry_on(view: View, plan: &Plan, item: &TodoItem, limits: &Limits) -> Move {
    let lane = lane_of(item);
    let status = if view.run.suspension.is_some() { ItemStatus::Waiting } else { ItemStatus::InProgress };
    let Some(exchange) = view.thread.exchange(&lane) else { return begin(view, plan, item, limits) };
    if item.status != status {
        return Move::Write(vec![change(item, status, None)]);
    }
    let fail = |why: String| Move::Write(vec![change(item, ItemStatus::Failed, Some(why))]);
    let reply = match advance(view, &lane, exchange, &Rules { max_turns: Some(limits.calls_per_step), schema: None }) {
        Turn::Next(next) => return next,
        Turn::Failed(error) => return fail(error.to_string()),
        Turn::OutOfTurns(calls) => return fail(format!("it did not finish within {calls} model calls")),
        Turn::Replied { finish: Some(FinishReason::Length | FinishReason::ContentFilter), .. } => {
            return fail("its reply was cut short".into());
        }
        Turn::Replied { finish: Some(FinishReason::Refusal), message } => {
            return fail(format!("the model refused: {}", message.text()));
        }
        Turn::Replied { message, .. } => message,
    };

    let omitted: Vec<_> = item.required_tools.iter().filter(|it| !exchange.progress.called.contains(it)).collect();
    let omitted = omitted.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let mut entries = Entries::new();
    if !omitted.is_empty() {
        if item.validation == Validation::Advisory {
            entries.push(warning(item, format!("step {} did not call {omitted}", item.id)));
        } else if exchange.progress.corrections < limits.missing_tool_retries {
            let reminder = format!("This step is not done until you have called: {omitted}. Call it now.");
            return Move::Write(vec![(lane, Message::user(reminder).into())]);
        } else {
            return fail(format!("it never called {omitted}"));
        }
    }
    entries.extend(plan_update(view, plan, item, exchange));
    entries.push(change(item, ItemStatus::Completed, result(exchange, reply)));
    Move::Write(entries)
}

fn warning(item: &TodoItem, message: String) -> (Lane, Entry) {
    (lane_of(item), Entry::Notice(Notice::new(NoticeKind::Warning, message)))
}

/// The last update that any of the step's replies holds.
fn plan_update(view: View, plan: &Plan, item: &TodoItem, exchange: &Exchange) -> Option<(Lane, Entry)> {
    let mut replies = exchange.items().iter().rev().filter(|it| it.message.role() == Role::Assistant);
    let draft = replies.find_map(|reply| parse::step_reply(&reply.message.text()).plan)?;
    let tools = view.thread.main.tools().cloned().unwrap_or_default();
    Some(match draft.and_then(|draft| revise::update(plan, draft, &tools)) {
        Ok(updated) => (lane_of(item), Entry::Planned(updated)),
        Err(fault) => warning(item, format!("the plan update of step {} was not applied: {fault}", item.id)),
    })
}

fn result(exchange: &Exchange, reply: &Message) -> Option<String> {
    let content = parse::step_reply(&reply.text()).content;
    match exchange.progress.last_output.as_ref().map(|record| record.entry()) {
        Some(Entry::ToolFinished(end)) if content.is_empty() => Some(end.output.render().into_owned()),
        _ => Some(content),
    }
}

/// Puts back the item that an abandoned run was working on, with a note of what its tools had done, so that the
/// next attempt does not repeat an effect unawares.
pub(crate) fn recover_interrupted(thread: &ThreadState) -> Entries {
    const NOTE_CHARS: usize = 500;
    let recover = |item: &TodoItem| {
        let messages = thread.exchange(&lane_of(item)).map(Exchange::items).unwrap_or_default();
        let calls = messages.iter().flat_map(|it| it.message.tool_calls());
        let calls: Vec<_> = calls.map(|it| format!("{} {}", it.name(), clip(it.arguments(), NOTE_CHARS))).collect();
        let note =
            format!("An interrupted attempt made these calls, which may have taken effect: {}", calls.join("; "));
        change(item, ItemStatus::Pending, (!calls.is_empty()).then_some(note))
    };
    thread.plan.iter().flat_map(|plan| &plan.items).filter(|item| is_running(item)).map(recover).collect()
}
