//! What one run has done and spent.

use std::time::Duration;

use art_core::{
    Citation, ErrorKind, Message, Part, TraceId, Usage,
    journal::{Delivery, Entry, Lane, ModelFailure, Record, RunEnd, RunStart, RunStatus, SuspensionKind, Timestamp},
};
use serde_json::Value;

use super::{Exchange, Functions, OpenWait, Waits, spending::Estimate};
use crate::{RunSettings, ToolCallRecord, budget::Spent, settings::StoredSettings, text::estimate_tokens};

#[derive(Debug)]
pub(crate) struct RunState {
    /// The record that started it.
    pub(crate) seq: u64,
    /// Without its `settings`, which `stored` has, and its `host`, which is not the agent's to read.
    pub(crate) start: RunStart,
    pub(crate) trace_id: TraceId,
    /// Those of the agent that has the run now.
    pub(crate) stored: StoredSettings,
    pub(crate) last_handoff: Option<RunStart>,
    pub(crate) handoffs: u32,
    /// The turns that agents used before they handed the run on.
    pub(crate) turns_before_handoff: u32,
    pub(crate) end: Option<RunEnd>,
    pub(crate) waits: Waits,
    /// Whether nothing can go on until a wait is answered.
    pub(crate) is_suspended: bool,
    /// Whether a timer or a signal has ended its suspension, and nothing has been done since.
    pub(crate) has_woken: bool,
    pub(crate) is_told_to_stop: bool,
    pub(crate) functions: Functions,
    pub(crate) requests: u32,
    pub(crate) replies: u32,
    /// The replies that are not summaries.
    pub(crate) turns: u32,
    /// Its children's spending included.
    pub(crate) spent: Spent,
    /// The tokens of a prompt that was sent and has no outcome yet.
    unanswered: Option<u64>,
    pub(crate) thinking: Vec<String>,
    pub(crate) citations: Vec<Citation>,
    pub(crate) tool_calls: Vec<ToolCallRecord>,
    /// Time spent running, up to the last record.
    pub(crate) active: Duration,
    last_at: Timestamp,
}

impl RunState {
    pub(super) fn new(record: &Record, start: &RunStart, stored: StoredSettings) -> Self {
        // As JSON trees they would take a tenth of an open chat's memory.
        let mut start = start.clone();
        start.settings = Value::Null;
        start.host = Value::Null;
        Self {
            seq: record.seq,
            start,
            trace_id: record.trace_id.clone().unwrap_or_else(TraceId::generate),
            stored,
            last_handoff: None,
            handoffs: 0,
            turns_before_handoff: 0,
            end: None,
            waits: Waits::default(),
            is_suspended: false,
            has_woken: false,
            is_told_to_stop: false,
            functions: Functions::default(),
            requests: 0,
            replies: 0,
            turns: 0,
            spent: Spent::default(),
            unanswered: None,
            thinking: Vec::new(),
            citations: Vec::new(),
            tool_calls: Vec::new(),
            active: Duration::ZERO,
            last_at: record.at,
        }
    }

    pub(crate) fn settings(&self) -> &RunSettings {
        &self.stored.run
    }

    /// The name and model of the agent that has the run now.
    pub(crate) fn current(&self) -> &RunStart {
        self.last_handoff.as_ref().unwrap_or(&self.start)
    }

    /// What it has spent, as its result says it.
    pub(crate) fn usage(&self) -> Usage {
        let mut spent = self.spent.clone();
        self.count_unanswered(&mut spent);
        spent.total()
    }

    fn count_unanswered(&self, spent: &mut Spent) {
        if let Some(input) = self.unanswered {
            spent.add_money(&Usage::default(), Estimate { input, output: 0 }, self.settings().list_prices.as_ref());
        }
    }

    /// Names the reply of its current turn.
    pub(crate) fn message_id(&self) -> String {
        format!("{}-{}", self.trace_id, self.turns)
    }

    /// Whether the run has asked no model yet, so that messages of the main lane are its input.
    pub(crate) fn is_before_first_call(&self) -> bool {
        self.end.is_none() && self.requests == 0
    }

    /// Whether it has ended in a way that `resume` cannot take up.
    pub(crate) fn is_over(&self) -> bool {
        self.end.as_ref().is_some_and(|end| !matches!(end.status, RunStatus::Cancelled | RunStatus::Error))
    }

    /// `exchange` is the record's own, before the record.
    pub(super) fn apply(&mut self, record: &Record, exchange: Option<&Exchange>) {
        if self.end.is_some() && !matches!(record.entry(), Entry::RunResumed | Entry::Signalled(_)) {
            return;
        }
        self.keep_time(record);
        self.functions.apply(record);
        self.apply_to_waits(record);
        self.follow_request(record, exchange);
        self.spent.counts.tool_calls += u64::from(exchange.is_some_and(|it| it.progress.counts_a_call(record)));
        match record.entry() {
            Entry::RunResumed => self.end = None,
            Entry::RunEnded(end) => {
                self.end = Some(end.clone());
                self.is_told_to_stop = false;
            }
            Entry::StopRequested => self.is_told_to_stop = true,
            Entry::Received(message) => self.is_told_to_stop |= message.delivery == Delivery::Interrupt,
            Entry::ModelRequested(_) => self.requests += 1,
            Entry::ModelReplied(reply) => {
                self.replies += 1;
                self.stored.run.context_window = self.stored.run.context_window.or(reply.context_window);
                self.turns += u32::from(record.lane != Lane::Compaction);
                self.spend(
                    &reply.metadata.usage,
                    exchange.map_or(0, Exchange::tokens),
                    estimate_tokens(&reply.message),
                );
                self.thinking.extend(thinking_blocks(&reply.message));
                for cited in &reply.metadata.citations {
                    Citation::add_to(&mut self.citations, &cited.url, cited.title.as_deref());
                }
            }
            Entry::ModelFailed(failure) => {
                let served = exchange.filter(|exchange| exchange.progress.is_asking && was_served(failure));
                self.spend(&failure.usage, served.map_or(0, Exchange::tokens), 0);
                self.thinking.extend_from_slice(&failure.thinking);
            }
            Entry::ToolFinished(end) => {
                self.spend(&end.usage, 0, 0);
                if let Some(open) = exchange.and_then(|exchange| exchange.progress.open_call(end.call.id())) {
                    self.tool_calls.push(ToolCallRecord::new(&open.call, end.output.clone()));
                }
            }
            Entry::Suspended(wait) => {
                if let Some(usage) = &wait.usage {
                    self.spend(usage, 0, 0);
                }
            }
            Entry::FunctionSpent(spending) => self.spend(&spending.usage, 0, 0),
            Entry::ChildSpent(spending) => self.spent.add(&spending.into()),
            // Whoever sets new limits has been told of the calls that had no price.
            Entry::LimitsChanged(_) => self.spent.counts.unpriced_calls = 0,
            _ => {}
        }
    }

    /// A call that a crash or a cancellation cut short has no record of its end, and may have been charged for.
    fn follow_request(&mut self, record: &Record, exchange: Option<&Exchange>) {
        match record.entry() {
            Entry::ModelRequested(_) => self.unanswered = exchange.map(Exchange::tokens),
            Entry::ModelReplied(_) | Entry::ModelFailed(_) => self.unanswered = None,
            Entry::RunResumed | Entry::RunEnded(_) => {
                let mut spent = std::mem::take(&mut self.spent);
                self.count_unanswered(&mut spent);
                self.spent = spent;
                self.unanswered = None;
            }
            _ => {}
        }
    }

    fn apply_to_waits(&mut self, record: &Record) {
        match record.entry() {
            Entry::Suspended(wait) => {
                self.is_suspended |= wait.stops_the_run();
                self.waits.open.push(OpenWait { lane: record.lane.clone(), suspension: wait.clone() });
            }
            Entry::RunSuspended => self.is_suspended = true,
            Entry::Resolved(resolution) => {
                let Some(closed) = self.waits.close(resolution) else { return };
                let has_slept = matches!(closed.kind, SuspensionKind::Timer | SuspensionKind::Signal);
                self.has_woken |= self.is_suspended && has_slept;
                self.is_suspended = false;
                if let Some(step) = &closed.step {
                    self.functions.answer(step, resolution);
                }
            }
            Entry::Signalled(signal) => self.waits.signals.push((signal.clone(), record.at)),
            Entry::RunEnded(_) => {
                self.is_suspended = false;
                self.waits.open.clear();
            }
            _ => {}
        }
    }

    fn spend(&mut self, usage: &Usage, estimated_input: u64, estimated_output: u64) {
        let estimate = Estimate { input: estimated_input, output: estimated_output };
        self.spent.add_money(usage, estimate, self.stored.run.list_prices.as_ref());
        let Spent { usage: total, counts } = &mut self.spent;
        *total += usage;
        counts.input = counts.input.saturating_add(usage.input_tokens.unwrap_or(estimated_input));
        counts.output = counts.output.saturating_add(usage.output_tokens.unwrap_or(estimated_output));
    }

    fn keep_time(&mut self, record: &Record) {
        match record.entry() {
            Entry::ConfigSet(_) | Entry::StateSet(_) | Entry::Signalled(_) | Entry::RunLeft | Entry::Skipped => return,
            Entry::Received(_) | Entry::AnsweredAside(_) | Entry::Dismissed(_) | Entry::StopRequested => return,
            // Nothing was running before these.
            Entry::RunResumed | Entry::Resolved(_) => {}
            Entry::RunEnded(_) if self.is_suspended => {}
            _ => {
                self.active += record.at.since(self.last_at);
                self.has_woken = false;
            }
        }
        self.last_at = record.at;
    }
}

/// A request that was refused, or that never arrived, cost nothing.
fn was_served(failure: &ModelFailure) -> bool {
    use ErrorKind::{
        AdapterInstantiation, ApiQueueTimeout, Auth, Connection, InvalidConfig, LocalInstanceBusy,
        LocalProviderConflict, ManagerShutDown, UnknownProvider,
    };
    let kind = failure.error.kind();
    let had_no_slot = matches!(kind, ApiQueueTimeout | LocalInstanceBusy | LocalProviderConflict | ManagerShutDown);
    let had_no_adapter = matches!(kind, AdapterInstantiation | Auth | InvalidConfig | UnknownProvider);
    failure.error.status().is_none() && kind != Connection && !had_no_slot && !had_no_adapter
}

pub(crate) fn thinking_blocks(message: &Message) -> impl Iterator<Item = String> {
    message.parts().iter().filter_map(|part| match part {
        Part::Reasoning(block) if !block.text.trim().is_empty() => Some(block.text.trim().to_owned()),
        _ => None,
    })
}
