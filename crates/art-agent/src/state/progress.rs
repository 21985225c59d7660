//! How far one exchange has come in the current run.

use std::collections::VecDeque;

use art_core::{
    CallId, Error, FinishReason, Message, Role, ToolCall,
    journal::{Decision, Entry, ModelReply, Record, Resolution, Suspension, SuspensionKind},
};

/// The last thing that happened in an exchange.
#[derive(Clone, Debug, Default)]
pub(crate) enum Last {
    /// The model was asked something, or paused in mid-turn.
    #[default]
    Question,
    /// Its calls have their results, after which it may have nothing more to say.
    ToolResult,
    /// The model replied without calls.
    Reply(Message, Option<FinishReason>),
}

/// A call without a result.
#[derive(Clone, Debug)]
pub(crate) struct OpenCall {
    /// With the arguments that a person or a hook gave it, if one did.
    pub(crate) call: ToolCall,
    /// Whether the reply that made it ended in a known, complete way.
    pub(crate) is_whole: bool,
    pub(crate) started: bool,
    /// Whether the hooks have seen it with these arguments.
    pub(crate) has_passed_hooks: bool,
    /// Its last wait, open or answered.
    pub(crate) wait: Option<Box<Suspension>>,
    pub(crate) decision: Option<Decision>,
}

impl OpenCall {
    pub(crate) fn new(call: ToolCall, is_whole: bool) -> Self {
        Self { call, is_whole, started: false, has_passed_hooks: false, wait: None, decision: None }
    }

    pub(crate) fn waited_for(&self) -> Option<SuspensionKind> {
        self.wait.as_ref().map(|wait| wait.kind)
    }

    /// Whether budgets count it already, because it is under way here or at the caller's.
    pub(crate) fn is_counted(&self) -> bool {
        self.started || self.waited_for() == Some(SuspensionKind::ToolResult)
    }
}

/// Whether a reply ended in a known, complete way. An adapter that gives no reason vouches for that by ending its
/// stream.
pub(crate) fn is_complete(finish: Option<&FinishReason>) -> bool {
    matches!(finish, None | Some(FinishReason::Stop | FinishReason::ToolCalls))
}

#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) turns: u32,
    pub(crate) last: Last,
    pub(crate) open: VecDeque<OpenCall>,
    /// Whether a request has been stored whose outcome has not.
    pub(crate) is_asking: bool,
    /// The failed attempts at the current turn, since its prompt last changed.
    pub(crate) failures: Vec<Error>,
    /// Compactions since the last reply.
    pub(crate) compactions: u32,
    /// Messages that were substituted since the last reply.
    pub(crate) substitutions: u32,
    pub(crate) has_failed_summary: bool,
    /// How often the model has been told to mend its reply.
    pub(crate) corrections: u32,
    /// Whether it has been asked for the answer that an empty reply owed.
    pub(crate) was_asked_for_answer: bool,
    /// The last whole reply that had words beside its calls.
    pub(crate) said_beside_calls: Option<Message>,
    /// The tools that have asked a person and got their answer.
    pub(crate) answered: Vec<String>,
}

impl Progress {
    pub(crate) fn open_call(&self, id: &CallId) -> Option<&OpenCall> {
        self.open.iter().find(|open| open.call.id() == id)
    }

    /// Whether `record`, which is yet to be applied, is where budgets begin to count a call.
    pub(super) fn counts_a_call(&self, record: &Record) -> bool {
        let id = match record.entry() {
            Entry::ToolStarted(call) => call.id(),
            Entry::Suspended(wait @ Suspension { kind: SuspensionKind::ToolResult, step: None, .. }) => {
                wait.request.call.id()
            }
            Entry::ToolFinished(end) => end.call.id(),
            _ => return false,
        };
        self.open_call(id).is_some_and(|open| !open.is_counted())
    }

    /// Whether later prompts need this reply, which made no call. Providers refuse an empty message.
    pub(super) fn continues_after(&self, reply: &Message) -> bool {
        matches!(self.last, Last::Question) || has_words(reply)
    }

    pub(super) fn forget_failures(&mut self) {
        self.failures.clear();
        self.compactions = 0;
        self.substitutions = 0;
        self.corrections = 0;
        self.has_failed_summary = false;
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match record.entry() {
            Entry::Message(saved) if saved.message.role() == Role::User => self.take_question(),
            Entry::Steered(_) => self.last = Last::Question,
            Entry::ModelRequested(_) => self.is_asking = true,
            Entry::ModelReplied(reply) => self.take_reply(reply),
            Entry::ModelFailed(failure) => {
                self.is_asking = false;
                self.failures.push(failure.error.clone());
            }
            Entry::Compacted(_) => {
                self.compactions += 1;
                self.failures.clear();
            }
            Entry::ToolStarted(call) => self.change(call.id(), |open| {
                open.started = true;
                open.has_passed_hooks = true;
            }),
            Entry::ArgumentsChanged(changed) => self.change(&changed.call, |open| {
                open.call = open.call.clone().with_arguments(&changed.arguments);
                open.has_passed_hooks = true;
            }),
            Entry::Suspended(wait) if wait.step.is_none() => self.change(wait.request.call.id(), |open| {
                open.wait = Some(Box::new(wait.clone()));
                open.decision = None;
                open.has_passed_hooks = true;
            }),
            Entry::Resolved(resolution) => self.take_decision(resolution),
            Entry::ToolFinished(end) => {
                let index = self.open.iter().position(|open| open.call.id() == end.call.id());
                let closed = index.and_then(|index| self.open.remove(index));
                if closed.is_some_and(|open| open.waited_for() == Some(SuspensionKind::Question)) {
                    self.answered.push(end.call.name().to_owned());
                }
                self.last = Last::ToolResult;
            }
            _ => {}
        }
    }

    fn take_question(&mut self) {
        self.corrections += u32::from(self.turns > 0);
        self.was_asked_for_answer |= matches!(&self.last, Last::Reply(reply, _) if !has_words(reply));
        self.last = Last::Question;
    }

    fn take_reply(&mut self, reply: &ModelReply) {
        self.turns += 1;
        self.is_asking = false;
        self.failures.clear();
        self.compactions = 0;
        self.substitutions = 0;
        let is_whole = is_complete(reply.metadata.finish.as_ref());
        self.open.extend(reply.message.tool_calls().map(|call| OpenCall::new(call.clone(), is_whole)));
        if is_whole && !self.open.is_empty() && has_words(&reply.message) {
            self.said_beside_calls = Some(reply.message.clone());
        }
        self.last = match &reply.metadata.finish {
            Some(FinishReason::Paused) => Last::Question,
            finish => Last::Reply(reply.message.clone(), finish.clone()),
        };
    }

    fn change(&mut self, id: &CallId, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.open.iter_mut().find(|open| open.call.id() == id) {
            change(open);
        }
    }

    fn take_decision(&mut self, Resolution { suspension, decision, .. }: &Resolution) {
        let waits_for_it = |open: &&mut OpenCall| {
            open.decision.is_none() && open.wait.as_ref().is_some_and(|wait| wait.id == *suspension)
        };
        let Some(open) = self.open.iter_mut().find(waits_for_it) else { return };
        if decision.approved
            && let Some(arguments) = &decision.arguments
        {
            open.call = open.call.clone().with_arguments(arguments.to_string());
            open.has_passed_hooks = false;
        }
        open.decision = Some(decision.clone());
    }
}

fn has_words(message: &Message) -> bool {
    !message.text().trim().is_empty()
}
