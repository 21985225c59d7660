//! How far one exchange has come in the current run.

use std::collections::VecDeque;

use art_core::{
    CallId, Error, FinishReason, Message, Role, ToolCall, ToolContent,
    journal::{Decision, Entry, Record, SuspensionKind},
};

/// The last thing that happened in an exchange.
#[derive(Clone, Debug, Default)]
pub(crate) enum Last {
    /// The model was asked something, or paused in mid-turn.
    #[default]
    Question,
    ToolResult,
    /// The model replied without calls.
    Reply(Message, Option<FinishReason>),
}

/// A call without a result.
#[derive(Clone, Debug)]
pub(crate) struct OpenCall {
    /// With the arguments that a person gave it, if they did.
    pub(crate) call: ToolCall,
    pub(crate) started: bool,
    pub(crate) suspended_for: Option<SuspensionKind>,
    pub(crate) decision: Option<Decision>,
}

#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) turns: u32,
    pub(crate) last: Last,
    pub(crate) open: VecDeque<OpenCall>,
    /// The failed attempts at the current turn, since the last compaction.
    pub(crate) failures: Vec<Error>,
    /// Compactions since the last reply.
    pub(crate) compactions: u32,
    /// How often the model has been told to mend its reply.
    pub(crate) corrections: u32,
    /// The tools that it has called.
    pub(crate) called: Vec<String>,
    /// The tools that have asked a person and got their answer.
    pub(crate) answered: Vec<String>,
    /// The record of the last tool output.
    pub(crate) last_output: Option<Record>,
}

impl Progress {
    pub(crate) fn open_call(&self, id: &CallId) -> Option<&OpenCall> {
        self.open.iter().find(|open| open.call.id() == id)
    }

    /// Whether later prompts need this reply, which made no call. Providers refuse an empty message.
    pub(super) fn continues_after(&self, reply: &Message) -> bool {
        matches!(self.last, Last::Question) || !reply.text().trim().is_empty()
    }

    pub(super) fn forget_failures(&mut self) {
        self.failures.clear();
        (self.compactions, self.corrections) = (0, 0);
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match record.entry() {
            Entry::Message(saved) if saved.message.role() == Role::User => {
                self.corrections += u32::from(self.turns > 0);
                self.last = Last::Question;
            }
            Entry::ModelReplied(reply) => {
                self.turns += 1;
                self.failures.clear();
                self.compactions = 0;
                let open = |call| OpenCall { call, started: false, suspended_for: None, decision: None };
                self.open.extend(reply.message.tool_calls().cloned().map(open));
                self.last = match &reply.metadata.finish {
                    Some(FinishReason::Paused) => Last::Question,
                    finish => Last::Reply(reply.message.clone(), finish.clone()),
                };
            }
            Entry::ModelFailed(failure) => self.failures.push(failure.error.clone()),
            Entry::Compacted(_) => {
                self.compactions += 1;
                self.failures.clear();
            }
            Entry::ToolStarted(call) => self.change(call.id(), |open| open.started = true),
            Entry::Suspended(suspension) => self.change(suspension.request.call.id(), |open| {
                (open.suspended_for, open.decision) = (Some(suspension.kind), None);
            }),
            Entry::Resolved(resolution) => self.decide(&resolution.decision),
            Entry::ToolFinished(end) => {
                let index = self.open.iter().position(|open| open.call.id() == end.call.id());
                let closed = index.and_then(|index| self.open.remove(index));
                // A call that a check refused has not been made. One that a person turned down must not be asked for again.
                let counts = closed.as_ref().is_some_and(|open| open.started)
                    || matches!(end.output.content, ToolContent::Rejected(_));
                if closed.is_some_and(|open| open.suspended_for == Some(SuspensionKind::Question)) {
                    self.answered.push(end.call.name().to_owned());
                }
                if counts && !self.called.iter().any(|name| name == end.call.name()) {
                    self.called.push(end.call.name().to_owned());
                }
                (self.last, self.last_output) = (Last::ToolResult, Some(record.clone()));
            }
            _ => {}
        }
    }

    fn change(&mut self, id: &CallId, change: impl FnOnce(&mut OpenCall)) {
        self.open.iter_mut().find(|open| open.call.id() == id).map(change);
    }

    fn decide(&mut self, decision: &Decision) {
        let Some(open) = self.open.iter_mut().find(|open| open.suspended_for.is_some() && open.decision.is_none())
        else {
            return;
        };
        if let Some(arguments) = decision.arguments.as_ref().filter(|_| decision.approved) {
            open.call = open.call.clone().with_arguments(arguments.to_string());
        }
        open.decision = Some(decision.clone());
    }
}
