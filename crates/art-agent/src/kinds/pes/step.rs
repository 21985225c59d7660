//! Runs one todo item through the loop.

use art_core::{
    FinishReason, Message, Role, ToolSet,
    journal::{Entry, ItemChange, ItemKind, ItemStatus, Lane, TodoItem, Validation},
};

use super::{Stage, fit, lane_of, memory::StepMemory, parse, prompts, revise};
use crate::{
    decide::{Entries, Failure, Move, Rules, Turn, advance, warning},
    state::{Exchange, is_complete},
    text::{estimate_tokens, estimate_tool_tokens},
};

pub(super) fn change(item: &TodoItem, status: ItemStatus, result: Option<String>) -> (Lane, Entry) {
    (lane_of(item), Entry::ItemChanged(ItemChange::new(&item.id, status, result)))
}

fn fail(item: &TodoItem, why: String) -> Move {
    Move::Write(vec![change(item, ItemStatus::Failed, Some(why))])
}

fn request(stage: Stage, item: &TodoItem, result_chars: usize) -> Message {
    prompts::step_request(stage.plan, item, &stage.pes.unsettled, result_chars)
}

pub(super) fn begin(stage: Stage, item: &TodoItem) -> Move {
    let offered = stage.view.thread.main.tools().into_iter().flat_map(|tools| tools.iter());
    let tools: ToolSet = offered.filter(|tool| needs(item, &tool.name)).cloned().collect();
    let executor = prompts::executor(stage.view.run.settings());
    let preamble = estimate_tokens(&executor) + estimate_tool_tokens(&tools);
    let task = fit::request(stage.view, preamble, stage.limits.result_chars, &|chars| request(stage, item, chars));
    let (lane, started) = change(item, ItemStatus::InProgress, None);
    Move::write(&lane, [started, executor.into(), Entry::ToolsOffered(tools), task.into()])
}

/// A tool step that names no tools may use all of them.
fn needs(item: &TodoItem, tool: &String) -> bool {
    item.kind == ItemKind::Tool && (item.required_tools.is_empty() || item.required_tools.contains(tool))
}

pub(super) fn carry_on(stage: Stage, item: &TodoItem) -> Move {
    let Stage { view, limits, .. } = stage;
    let lane = lane_of(item);
    let (Some(exchange), Some(memory)) = (view.thread.exchange(&lane), stage.pes.run.steps.get(&item.id)) else {
        return begin(stage, item);
    };
    let status = if view.run.is_suspended { ItemStatus::Waiting } else { ItemStatus::InProgress };
    if item.status != status {
        return Move::Write(vec![change(item, status, None)]);
    }
    let rules =
        Rules { max_turns: Some(limits.calls_per_step), schema: None, task: Some(memory.task), asks_once: true };
    match advance(view, &lane, exchange, &rules) {
        Turn::Next(next) => next,
        Turn::Failed(Failure::Outage(error)) => Move::Write(view.run.failed(&lane, error)),
        Turn::Failed(Failure::TooLong(error)) => {
            fit::shrink(&lane, exchange, memory.task, limits.result_chars, &|chars| request(stage, item, chars))
                .unwrap_or_else(|| fail(item, error.to_string()))
        }
        Turn::Failed(Failure::Work(error)) => fail(item, error.to_string()),
        Turn::OutOfTurns => fail(item, format!("it did not finish within {} model calls", limits.calls_per_step)),
        Turn::Replied { finish: Some(FinishReason::Refusal), message } => {
            fail(item, format!("the model refused: {}", message.text()))
        }
        Turn::Replied { finish, .. } if !is_complete(finish) => fail(item, "its reply was cut short".into()),
        Turn::Replied { message, .. } => conclude(stage, item, exchange, memory, message),
    }
}

/// The model says that the step is done, which is so only if its tools have run.
fn conclude(stage: Stage, item: &TodoItem, exchange: &Exchange, memory: &StepMemory, reply: &Message) -> Move {
    let omitted: Vec<_> = item.required_tools.iter().filter(|it| !memory.called.contains(it)).cloned().collect();
    let omitted = omitted.join(", ");
    let mut entries = Entries::new();
    if !omitted.is_empty() {
        if item.validation == Validation::Advisory {
            entries.push((lane_of(item), warning(format!("step {} did not call {omitted}", item.id))));
        } else if exchange.progress.corrections < stage.limits.missing_tool_retries {
            let reminder = format!("This step is not done until you have called: {omitted}. Call it now.");
            return Move::write(&lane_of(item), [Message::user(reminder)]);
        } else {
            return fail(item, format!("it never called {omitted}"));
        }
    }
    if let Some(tool) = memory.denied.iter().find(|tool| needs(item, tool)) {
        return fail(item, format!("its call of {tool} was not approved"));
    }
    entries.extend(plan_update(stage, item, exchange));
    entries.push(change(item, ItemStatus::Completed, Some(result(memory, reply))));
    Move::Write(entries)
}

/// The last update that any of the step's replies holds.
fn plan_update(stage: Stage, item: &TodoItem, exchange: &Exchange) -> Option<(Lane, Entry)> {
    let mut replies = exchange.items().iter().rev().filter(|it| it.message.role() == Role::Assistant);
    let draft = replies.find_map(|reply| parse::step_reply(&reply.message.text()).plan)?;
    let tools = stage.view.thread.main.tools().cloned().unwrap_or_default();
    let entry = match draft.and_then(|draft| revise::update(stage.plan, draft, &tools)) {
        Ok(updated) => Entry::Planned(updated),
        Err(fault) => warning(format!("the plan update of step {} was not applied: {fault}", item.id)),
    };
    Some((lane_of(item), entry))
}

fn result(memory: &StepMemory, reply: &Message) -> String {
    let content = parse::step_reply(&reply.text()).content;
    match &memory.last_output {
        Some(output) if content.is_empty() => output.render().into_owned(),
        _ => content,
    }
}
