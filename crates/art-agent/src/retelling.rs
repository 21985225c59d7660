//! The events that records stand for.

use std::fmt;

use art_core::{
    FinishReason, Message, Result, Role, ThreadId, TraceId,
    journal::{Delivery, Entry, Journal, Lane, ModelReply, Record, RunEnd, RunStatus},
};

use crate::{
    RunEvent, RunResult,
    kinds::Machine,
    state::{Exchange, thinking_blocks},
};

/// Tells a stored thread as the [detailed events](crate::Run::detailed_events) of its runs, for a reader who was not
/// there. `art-host` follows threads with it.
///
/// A reply comes whole, and an answer only once its run has ended with it, so no hook is bypassed. A child's events are
/// in its own thread.
pub struct Retelling {
    thread: ThreadId,
    machine: Machine,
    is_turn_open: bool,
    is_replying: bool,
    /// Whether the run has stopped, and its `Finished` has not been told.
    owes_result: bool,
}

impl Retelling {
    /// Stands before the first record of `thread`.
    pub fn new(thread: ThreadId) -> Self {
        Self::at(thread, None)
    }

    /// Stands at `position` or before it, as near as the thread's snapshot allows.
    pub async fn before(journal: &dyn Journal, thread: ThreadId, position: u64) -> Self {
        let machine = if position == 0 { None } else { Machine::at_snapshot(journal, &thread).await };
        Self::at(thread, machine.filter(|machine| machine.snapshot_at <= position))
    }

    /// Stands before the run of the message `id`, as near as the thread's snapshot allows.
    pub async fn before_run(journal: &dyn Journal, thread: ThreadId, id: &TraceId) -> Self {
        let is_before = |Machine { thread, .. }: &Machine| {
            // Only its own record says that a message is to be answered aside.
            let is_aside = thread.inbox.find(id).is_some_and(|message| message.delivery == Delivery::Aside);
            !is_aside && !thread.past.may_have_used(id)
        };
        let machine = Machine::at_snapshot(journal, &thread).await;
        Self::at(thread, machine.filter(is_before))
    }

    fn at(thread: ThreadId, machine: Option<Machine>) -> Self {
        let mut machine = machine.unwrap_or_default();
        // No event needs the earlier messages.
        machine.thread.main = Exchange::default();
        Self { thread, machine, is_turn_open: false, is_replying: false, owes_result: false }
    }

    /// How many records it has told.
    pub fn position(&self) -> u64 {
        self.machine.thread.next_seq
    }

    /// Whether a model call for the user has begun, and has no outcome yet.
    pub fn is_replying(&self) -> bool {
        self.is_replying
    }

    /// The events of the thread's next record. `next` is the record after that one, if there is any yet.
    pub fn tell(&mut self, record: &Record, next: Option<&Record>) -> Result<Vec<RunEvent>> {
        match record.entry() {
            // No event needs the tools' schemas, and every reader would keep a copy.
            Entry::ToolsOffered(_) => self.machine.apply(&Record::new(record.seq, Entry::Skipped))?,
            _ => self.machine.apply(record)?,
        }
        let mut events = Vec::new();
        match record.entry() {
            Entry::RunStarted(_) | Entry::RunResumed => self.tell_start(&mut events),
            Entry::Message(saved) if self.is_question(record, &saved.message) => {
                events.extend(record.trace_id.clone().map(|id| RunEvent::Asked { id, message: saved.message.clone() }));
            }
            Entry::Steered(steering) if !steering.tells_of_aside => {
                events.push(RunEvent::Asked { id: steering.id.clone(), message: steering.message.clone() });
            }
            Entry::AnsweredAside(aside) => events.push(RunEvent::AnsweredAside(Box::new(aside.clone()))),
            Entry::ModelRequested(_) if self.speaks_to_user(&record.lane) => {
                self.is_replying = true;
                self.open_turn(&mut events);
            }
            Entry::ModelReplied(reply) => self.tell_reply(&record.lane, reply, &mut events),
            Entry::ModelFailed(_) => self.is_replying = false,
            Entry::ToolStarted(call) => {
                let exchange = self.machine.thread.exchange(&record.lane);
                let open = exchange.and_then(|exchange| exchange.progress.open_call(call.id()));
                events.extend(open.map(|open| RunEvent::ToolStarted(Box::new(open.call.clone()))));
            }
            Entry::RunEnded(end) => self.tell_end(end, &mut events),
            Entry::RunSuspended => self.owes_result = true,
            Entry::Suspended(wait) => self.owes_result |= wait.stops_the_run(),
            _ => {}
        }
        announce(&self.machine, record, true, &mut events);
        // A plan is put in order just after its run's end.
        if self.owes_result && !next.is_some_and(|next| matches!(next.entry(), Entry::ItemChanged(_))) {
            self.owes_result = false;
            events.push(RunEvent::Finished(Box::new(RunResult::copied_from(self.thread.clone(), &self.machine))));
        }
        Ok(events)
    }

    fn is_question(&self, record: &Record, message: &Message) -> bool {
        let is_before_first_call = self.machine.thread.run.as_ref().is_some_and(|run| run.is_before_first_call());
        is_before_first_call && record.lane == Lane::Main && message.role() == Role::User
    }

    fn speaks_to_user(&self, lane: &Lane) -> bool {
        self.machine
            .thread
            .run
            .as_ref()
            .is_some_and(|run| self.machine.strategy().lane_settings(lane, run).speaks_to_user)
    }

    fn tell_start(&mut self, events: &mut Vec<RunEvent>) {
        self.is_replying = false;
        if let Some(run) = &self.machine.thread.run {
            events.push(RunEvent::Started { thread_id: self.thread.clone(), trace_id: run.trace_id.clone() });
        }
    }

    fn tell_reply(&mut self, lane: &Lane, reply: &ModelReply, events: &mut Vec<RunEvent>) {
        let thinking = thinking_blocks(&reply.message).collect::<Vec<_>>().join("\n\n");
        if !thinking.is_empty() {
            events.push(RunEvent::Thinking(thinking));
        }
        self.is_replying = false;
        let goes_on =
            reply.message.tool_calls().next().is_some() || reply.metadata.finish == Some(FinishReason::Paused);
        if goes_on && self.speaks_to_user(lane) {
            self.is_turn_open = false;
            events.extend([RunEvent::Text(reply.message.text().into_owned()), RunEvent::TurnEnded]);
        }
    }

    fn tell_end(&mut self, end: &RunEnd, events: &mut Vec<RunEvent>) {
        self.is_replying = false;
        self.owes_result = true;
        match &end.response {
            Some(answer) if matches!(end.status, RunStatus::Success | RunStatus::Partial) => {
                if !self.is_turn_open {
                    self.open_turn(events);
                }
                events.push(RunEvent::Text(answer.clone()));
            }
            _ if self.is_turn_open && end.status == RunStatus::Error => events.push(RunEvent::TextReset),
            _ => {}
        }
        if std::mem::take(&mut self.is_turn_open) {
            events.push(RunEvent::TurnEnded);
        }
    }

    fn open_turn(&mut self, events: &mut Vec<RunEvent>) {
        if std::mem::replace(&mut self.is_turn_open, true) {
            return events.push(RunEvent::TextReset);
        }
        events.push(RunEvent::TurnStarted);
        events.extend(self.machine.thread.run.as_ref().map(|run| RunEvent::MessageId(run.message_id())));
    }
}

/// The events that a running agent and a retelling both take from a record, once `machine` has applied it.
pub(crate) fn announce(machine: &Machine, record: &Record, is_detailed: bool, events: &mut impl Extend<RunEvent>) {
    let event = match record.entry() {
        Entry::Notice(notice) => Some(RunEvent::Notice(notice.clone())),
        Entry::Planned(_) | Entry::ItemChanged(_) => {
            machine.strategy().plan().cloned().map(Box::new).map(RunEvent::Plan)
        }
        Entry::ToolFinished(end) => {
            let made = machine.thread.run.as_ref().and_then(|run| run.tool_calls.last());
            made.filter(|made| made.id == *end.call.id()).cloned().map(Box::new).map(RunEvent::ToolFinished)
        }
        Entry::HandedOff(start) => start.name.clone().map(RunEvent::HandedOff),
        _ if !is_detailed => None,
        Entry::Suspended(wait) => Some(RunEvent::Waiting(Box::new(wait.clone()))),
        Entry::Resolved(end) => Some(RunEvent::WaitEnded(Box::new(end.clone()))),
        Entry::StepStarted(start) => Some(RunEvent::StepStarted(Box::new(start.clone()))),
        Entry::StepFinished(end) => Some(RunEvent::StepFinished(Box::new(end.clone()))),
        _ => None,
    };
    let usage = match record.entry() {
        Entry::ModelReplied(reply) => Some(&reply.metadata.usage),
        Entry::ModelFailed(failure) => Some(&failure.usage),
        Entry::ToolFinished(end) => Some(&end.usage),
        Entry::Suspended(wait) => wait.usage.as_deref(),
        Entry::FunctionSpent(spending) => Some(&spending.usage),
        Entry::ChildSpent(spending) => Some(&spending.usage),
        _ => None,
    };
    events.extend(event);
    events.extend(usage.filter(|usage| !usage.is_unknown()).cloned().map(RunEvent::Usage));
}

impl fmt::Debug for Retelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retelling").field("thread", &self.thread).finish_non_exhaustive()
    }
}
