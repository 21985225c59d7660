//! The plan-execute-synthesise agent: which stage a run is in, and that stage's next move.

#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod parse;
mod planning;
mod prompts;
mod revise;
mod step;
mod synthesis;

use art_core::journal::{ExecutionSettings, ItemStatus, Plan, TodoItem};

pub(crate) use parse::with_written_calls;
pub(crate) use step::recover_interrupted;
pub(crate) use synthesis::ui_metadata_part;

use crate::decide::{Move, View};

/// [`ExecutionSettings`] with the defaults filled in.
pub(crate) struct Limits {
    calls_per_step: u32,
    missing_tool_retries: u32,
    pub(crate) result_chars: usize,
    max_steps: u32,
}

impl From<&ExecutionSettings> for Limits {
    fn from(settings: &ExecutionSettings) -> Self {
        Self {
            calls_per_step: settings.calls_per_step.unwrap_or(5),
            missing_tool_retries: settings.missing_tool_retries.unwrap_or(2),
            result_chars: settings.result_chars.unwrap_or(60_000),
            max_steps: settings.max_steps.unwrap_or(20),
        }
    }
}

pub(crate) fn decide(view: View) -> Move {
    let Some(plan) = view.thread.plan.as_ref().filter(|_| view.run.planned || !view.run.has_question) else {
        return planning::decide(view);
    };
    let limits = Limits::from(&view.run.settings.execution);
    if let Some(item) = plan.items.iter().find(|item| is_running(item)) {
        return step::carry_on(view, plan, item, &limits);
    }
    let may_begin = !view.run.step_failed && view.run.steps_begun < limits.max_steps;
    match plan.items.iter().find(|item| may_begin && is_ready(plan, item)) {
        Some(item) => step::begin(view, plan, item, &limits),
        None => synthesis::decide(view, plan, &limits),
    }
}

fn is_running(item: &TodoItem) -> bool {
    matches!(item.status, ItemStatus::InProgress | ItemStatus::Waiting)
}

fn is_ready(plan: &Plan, item: &TodoItem) -> bool {
    let is_completed = |id: &String| plan.items.iter().any(|it| it.id == *id && it.status == ItemStatus::Completed);
    item.status == ItemStatus::Pending && item.dependencies.iter().all(is_completed)
}
