//! What PES keeps of a thread's records, beside the state that every agent has.

use std::collections::HashMap;

use art_core::{
    Role, ToolCall, ToolContent, ToolOutput,
    journal::{Entry, ItemStatus, Lane, Plan, Record, RunStatus, ToolEnd},
};
use serde::{Deserialize, Serialize};

use crate::{
    AgentKind,
    state::{Exchange, ThreadState},
};

/// The most calls of unfinished steps that later runs are told of.
const MOST_UNSETTLED: usize = 50;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Pes {
    pub(super) plan: Option<Plan>,
    #[serde(skip)]
    pub(super) run: RunMemory,
    /// The calls that steps of earlier runs made without completing. They are kept until a plan is carried out.
    pub(super) unsettled: Vec<ToolCall>,
}

#[derive(Default)]
pub(super) struct RunMemory {
    /// Whether the run brought a question of its own.
    pub(super) has_question: bool,
    pub(super) has_planned: bool,
    pub(super) has_failed_step: bool,
    /// The record of the first message that asked for the plan, and of the one that asked for the answer.
    pub(super) plan_request: Option<u64>,
    pub(super) answer_request: Option<u64>,
    /// The steps that it has begun, by their items' ids.
    pub(super) steps: HashMap<String, StepMemory>,
    /// The calls of its steps that have not completed, but for those that only read.
    pub(super) effects: Vec<(Lane, ToolCall)>,
}

#[derive(Default)]
pub(super) struct StepMemory {
    /// The record of the message that set the task.
    pub(super) task: u64,
    /// The tools that have run, or that a person has turned down and so must not be asked for again.
    pub(super) called: Vec<String>,
    /// The tools whose last call nobody approved.
    pub(super) denied: Vec<String>,
    pub(super) last_output: Option<ToolOutput>,
}

impl Pes {
    /// What a new run needs of it.
    pub(crate) fn carried(&self) -> Self {
        Self { plan: self.plan.clone(), run: RunMemory::default(), unsettled: self.all_unsettled() }
    }

    /// Those of the last run too.
    pub(super) fn all_unsettled(&self) -> Vec<ToolCall> {
        self.unsettled.iter().chain(self.run.effects.iter().map(|(_, call)| call)).cloned().collect()
    }

    pub(super) fn remember(&mut self, record: &Record, thread: &ThreadState) {
        match (record.entry(), &record.lane) {
            (Entry::RunStarted(_), _) => {
                let earlier = std::mem::take(&mut self.run);
                self.unsettled.extend(earlier.effects.into_iter().map(|(_, call)| call));
                self.unsettled.drain(..self.unsettled.len().saturating_sub(MOST_UNSETTLED));
            }
            (Entry::RunEnded(end), _) if end.status == RunStatus::Success && is_pes(thread) => self.unsettled.clear(),
            (Entry::Planned(_), _) => {
                self.run.has_planned = true;
                self.plan.get_or_insert_default().apply(record);
            }
            (Entry::ItemChanged(change), lane) => {
                self.run.has_failed_step |= change.status == ItemStatus::Failed;
                if change.status == ItemStatus::Completed {
                    self.run.effects.retain(|(step, _)| step != lane);
                }
                self.plan.get_or_insert_default().apply(record);
            }
            (Entry::Message(saved), lane) if saved.message.role() == Role::User => {
                self.take_request(record.seq, lane, thread)
            }
            (Entry::ToolStarted(call), lane @ Lane::Step(_)) => {
                let Some(exchange) = thread.exchange(lane) else { return };
                let only_reads = exchange.tool(call.name()).is_some_and(|spec| spec.read_only);
                if let Some(open) = exchange.progress.open_call(call.id()).filter(|open| !only_reads && !open.started) {
                    self.run.effects.push((lane.clone(), open.call.clone()));
                }
            }
            (Entry::ToolFinished(end), lane @ Lane::Step(id)) => {
                if let (Some(step), Some(exchange)) = (self.run.steps.get_mut(&**id), thread.exchange(lane)) {
                    step.take_output(end, exchange);
                }
            }
            _ => {}
        }
    }

    fn take_request(&mut self, seq: u64, lane: &Lane, thread: &ThreadState) {
        let is_first = thread.exchange(lane).is_none_or(|exchange| exchange.progress.turns == 0);
        match lane {
            Lane::Main => self.run.has_question = true,
            Lane::Planning if is_first => self.run.plan_request = Some(seq),
            Lane::Synthesis if is_first => self.run.answer_request = Some(seq),
            Lane::Step(id) if is_first => {
                self.run.steps.insert(id.to_string(), StepMemory { task: seq, ..StepMemory::default() });
            }
            _ => {}
        }
    }
}

fn is_pes(thread: &ThreadState) -> bool {
    thread.run.as_ref().is_some_and(|run| run.settings().agent == AgentKind::Pes)
}

impl StepMemory {
    fn take_output(&mut self, end: &ToolEnd, exchange: &Exchange) {
        let tool = end.call.name().to_owned();
        let is_rejected = matches!(end.output.content, ToolContent::Rejected(_));
        // A tool that the caller runs is never started here, and a call that a check refused has not been made.
        let has_run =
            exchange.progress.open_call(end.call.id()).is_some_and(|open| open.started) || end.output.is_success();
        if is_rejected || matches!(end.output.content, ToolContent::NeedsApproval(_)) {
            self.denied.push(tool.clone());
        } else if has_run {
            self.denied.retain(|name| *name != tool);
        }
        if has_run || is_rejected {
            self.called.push(tool);
        }
        self.last_output = Some(end.output.clone());
    }
}
