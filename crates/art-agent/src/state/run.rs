//! What one run has done and spent.

use std::time::Duration;

use art_core::{
    ErrorKind, Message, Part, Role, TraceId, Usage,
    journal::{Entry, ItemStatus, Lane, Record, RunEnd, RunStart, Suspension, Timestamp},
};

use super::Exchange;
use crate::{
    RunSettings, ToolCallRecord, budget::Spent, policy::StoredPolicy, settings::StoredSettings, text::estimate_tokens,
};

#[derive(Debug)]
pub(crate) struct RunState {
    pub(crate) start: RunStart,
    pub(crate) trace_id: TraceId,
    pub(crate) settings: RunSettings,
    pub(crate) output_schema: Option<serde_json::Value>,
    pub(crate) tool_policy: Option<StoredPolicy>,
    pub(crate) end: Option<RunEnd>,
    pub(crate) suspension: Option<(Lane, Suspension)>,
    /// Whether the run brought a question of its own.
    pub(crate) has_question: bool,
    pub(crate) planned: bool,
    pub(crate) steps_begun: u32,
    pub(crate) step_failed: bool,
    pub(crate) requests: u32,
    pub(crate) replies: u32,
    pub(crate) usage: Usage,
    pub(crate) spent: Spent,
    pub(crate) thinking: Vec<String>,
    pub(crate) tool_calls: Vec<ToolCallRecord>,
    /// Time spent running, up to the last record.
    pub(crate) active: Duration,
    last_at: Timestamp,
}

impl RunState {
    pub(super) fn new(record: &Record, start: &RunStart, settings: StoredSettings) -> Self {
        Self {
            start: start.clone(),
            trace_id: record.trace_id.clone().unwrap_or_else(TraceId::generate),
            settings: settings.run,
            output_schema: settings.output_schema,
            tool_policy: settings.tool_policy,
            end: None,
            suspension: None,
            has_question: false,
            planned: false,
            steps_begun: 0,
            step_failed: false,
            requests: 0,
            replies: 0,
            usage: Usage::default(),
            spent: Spent::default(),
            thinking: Vec::new(),
            tool_calls: Vec::new(),
            active: Duration::ZERO,
            last_at: record.at,
        }
    }

    /// Whether the run has asked no model yet, so that messages of the main lane are its input.
    pub(crate) fn is_opening(&self) -> bool {
        self.end.is_none() && self.requests == 0
    }

    /// `exchange` is the record's own, before the record.
    pub(super) fn apply(&mut self, record: &Record, exchange: Option<&Exchange>) {
        if self.end.is_some() && !matches!(record.entry(), Entry::RunResumed) {
            return;
        }
        self.keep_time(record);
        let prompt_tokens = exchange.map_or(0, Exchange::tokens);
        match record.entry() {
            Entry::RunResumed => self.end = None,
            Entry::RunEnded(end) => (self.end, self.suspension) = (Some(end.clone()), None),
            Entry::Suspended(suspension) => self.suspension = Some((record.lane.clone(), suspension.clone())),
            Entry::Resolved(_) => self.suspension = None,
            Entry::Message(saved) if saved.message.role() == Role::User => match record.lane {
                Lane::Main => self.has_question = true,
                Lane::Step(_) if exchange.is_none_or(|step| step.progress.turns == 0) => self.steps_begun += 1,
                _ => {}
            },
            Entry::Planned(_) => self.planned = true,
            Entry::ItemChanged(change) => self.step_failed |= change.status == ItemStatus::Failed,
            Entry::ModelRequested(_) => self.requests += 1,
            Entry::ModelReplied(reply) => {
                self.replies += 1;
                self.spend(&reply.metadata.usage, prompt_tokens, estimate_tokens(&reply.message));
                self.thinking.extend(thinking_blocks(&reply.message));
            }
            Entry::ModelFailed(failure) => {
                // A request that was refused, or that never arrived, cost nothing.
                let was_served = failure.error.status().is_none() && failure.error.kind() != ErrorKind::Connection;
                self.spend(&failure.usage, if was_served { prompt_tokens } else { 0 }, 0);
                self.thinking.extend_from_slice(&failure.thinking);
            }
            Entry::ToolFinished(end) => {
                self.spend(&end.usage, 0, 0);
                let open = exchange.and_then(|exchange| exchange.progress.open_call(end.call.id()));
                self.tool_calls.extend(open.map(|open| ToolCallRecord::new(&open.call, end.output.clone())));
            }
            _ => {}
        }
    }

    fn spend(&mut self, usage: &Usage, estimated_input: u64, estimated_output: u64) {
        self.usage += usage;
        self.spent.add(usage.input_tokens.unwrap_or(estimated_input), usage.output_tokens.unwrap_or(estimated_output));
    }

    fn keep_time(&mut self, record: &Record) {
        match record.entry() {
            Entry::ConfigSet(_) | Entry::StateSet(_) => return,
            // Nothing was running before these.
            Entry::RunResumed | Entry::Resolved(_) => {}
            _ => self.active += record.at.since(self.last_at),
        }
        self.last_at = record.at;
    }
}

pub(crate) fn thinking_blocks(message: &Message) -> impl Iterator<Item = String> {
    message.parts().iter().filter_map(|part| match part {
        Part::Reasoning(block) if !block.text.trim().is_empty() => Some(block.text.trim().to_owned()),
        _ => None,
    })
}
