//! The plan-execute-synthesise agent: which stage a run is in, and that stage's next move.

mod fit;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod memory;
mod parse;
mod planning;
mod prompts;
mod revise;
mod step;
mod synthesis;

use art_core::{
    CallContext, CallOptions, Error, ErrorKind, Message, Role, StepContext,
    journal::{ExecutionSettings, ItemStatus, Lane, Plan, Record, TodoItem},
};

pub(super) use self::memory::Pes;
use crate::{
    decide::{Entries, LaneSettings, Move, Strategy, View},
    state::{Item, RunState, ThreadState},
};

/// [`ExecutionSettings`] with the defaults filled in.
struct Limits {
    calls_per_step: u32,
    missing_tool_retries: u32,
    result_chars: usize,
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

/// What the stages after planning work with.
#[derive(Clone, Copy)]
struct Stage<'a> {
    view: View<'a>,
    pes: &'a Pes,
    plan: &'a Plan,
    limits: &'a Limits,
}

impl Strategy for Pes {
    fn decide(&self, view: View) -> Move {
        let plan = match &self.plan {
            Some(plan) if self.run.has_planned || !self.run.has_question => plan,
            _ => return planning::decide(view, self),
        };
        let stage = Stage { view, pes: self, plan, limits: &Limits::from(&view.run.settings().execution) };
        // A run that stopped inside a step has put its item back, and has kept its exchange.
        let was_cut_off =
            |item: &TodoItem| item.status == ItemStatus::Pending && view.thread.exchange(&lane_of(item)).is_some();
        if let Some(item) = plan.items.iter().find(|item| is_running(item) || was_cut_off(item)) {
            return step::carry_on(stage, item);
        }
        let may_begin = !self.run.has_failed_step && self.run.steps.len() < stage.limits.max_steps as usize;
        match plan.items.iter().find(|item| may_begin && is_ready(plan, item)) {
            Some(item) => step::begin(stage, item),
            None => synthesis::decide(stage),
        }
    }

    fn observe(&mut self, record: &Record, thread: &ThreadState) {
        self.remember(record, thread);
    }

    fn takes_blank_question(&self) -> bool {
        self.plan.is_some()
    }

    fn always_streams(&self) -> bool {
        true
    }

    fn seed(&self, lane: &Lane, thread: &ThreadState) -> Vec<Item> {
        let is_plain = |item: &&Item| match item.message.role() {
            Role::Assistant => item.message.tool_calls().next().is_none(),
            role => role == Role::User,
        };
        match lane {
            Lane::Planning | Lane::Synthesis => thread.main.items().iter().filter(is_plain).cloned().collect(),
            Lane::Step(_) => thread.question.iter().cloned().collect(),
            _ => Vec::new(),
        }
    }

    fn restarted_lane(&self) -> Option<Lane> {
        Some(Lane::Planning)
    }

    fn lane_settings(&self, lane: &Lane, run: &RunState) -> LaneSettings {
        match lane {
            Lane::Synthesis => LaneSettings {
                speaks_to_user: true,
                ui_metadata: Some(synthesis::ui_metadata_part),
                ..LaneSettings::default()
            },
            _ => LaneSettings {
                output_chars: Some(Limits::from(&run.settings().execution).result_chars),
                ..LaneSettings::default()
            },
        }
    }

    fn describe_call(&self, lane: &Lane, options: CallOptions) -> CallOptions {
        match lane {
            Lane::Planning => {
                let mut params = options.params().clone();
                params.provider_tools.clear();
                options.with_params(params).with_call_context(CallContext::PLANNING_THOUGHTS)
            }
            Lane::Synthesis => options.with_call_context(CallContext::SYNTHESIS_THOUGHTS),
            Lane::Step(id) => {
                let item = self.plan.iter().flat_map(|plan| &plan.items).find(|item| item.id == **id);
                let step = StepContext::new(&**id, item.map_or("", |item| &item.description));
                options.with_call_context(CallContext::EXECUTION_THOUGHTS).with_step(step)
            }
            _ => options,
        }
    }

    fn read_reply(&self, lane: &Lane, reply: Message) -> Message {
        if matches!(lane, Lane::Step(_)) { parse::with_written_calls(reply) } else { reply }
    }

    /// A run that has stopped has no item in progress.
    fn tidy(&self) -> Entries {
        let running = self.plan.iter().flat_map(|plan| &plan.items).filter(|item| is_running(item));
        running.map(|item| step::change(item, ItemStatus::Pending, None)).collect()
    }

    fn caveat(&self) -> Option<String> {
        prompts::caveat(&self.all_unsettled())
    }

    fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    fn iterations(&self, thread: &ThreadState) -> u32 {
        thread.run.as_ref().map_or(0, |run| run.replies)
    }
}

/// Ends the run with the stage's own kind of error, unless a hook has blocked it.
fn fail_stage(view: View, lane: &Lane, stage: &str, kind: ErrorKind, error: Error) -> Move {
    let error = match error.kind() {
        ErrorKind::Blocked => error,
        _ => error.with_kind(kind).map_message(|cause| format!("{stage} failed: {cause}")),
    };
    Move::Write(view.run.failed(lane, error))
}

fn lane_of(item: &TodoItem) -> Lane {
    Lane::Step(item.id.as_str().into())
}

fn is_running(item: &TodoItem) -> bool {
    matches!(item.status, ItemStatus::InProgress | ItemStatus::Waiting)
}

fn is_ready(plan: &Plan, item: &TodoItem) -> bool {
    let is_completed = |id: &String| plan.items.iter().any(|it| it.id == *id && it.status == ItemStatus::Completed);
    item.status == ItemStatus::Pending && item.dependencies.iter().all(is_completed)
}
