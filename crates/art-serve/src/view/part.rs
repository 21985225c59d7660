//! What an answer is made of.

use art_agent::{Decision, RunStatus};
use art_core::{
    CallId, Citation, ThreadId,
    journal::{Suspension, SuspensionKind},
};
use serde_json::Value;

pub(crate) struct Part {
    pub(crate) kind: Kind,
    /// The index of the [`Child`] that it is from, unless it is the top agent's.
    pub(crate) author: Option<usize>,
    /// It stays in the list, so that indexes do not change.
    pub(crate) is_discarded: bool,
}

pub(crate) enum Kind {
    /// A reply of the top agent begins.
    Step,
    Text(Text),
    Call(Box<Call>),
    Child(Child),
    Plan(Value),
    Handoff(String),
    Source(Citation),
}

pub(crate) struct Text {
    pub(crate) id: String,
    pub(crate) is_thinking: bool,
    pub(crate) text: String,
    pub(crate) is_done: bool,
}

/// A tool call, or a question for the user.
pub(crate) struct Call {
    pub(crate) id: String,
    /// The id of the reply that made it.
    pub(crate) reply: String,
    pub(crate) name: String,
    /// The arguments as the model writes them.
    pub(crate) written: String,
    /// The arguments that count, once they are whole.
    pub(crate) input: Option<Value>,
    pub(crate) wait: Option<Suspension>,
    pub(crate) decision: Option<Decision>,
    pub(crate) outcome: Option<Outcome>,
}

pub(crate) enum Outcome {
    Output(Value),
    Failed(&'static str),
    Denied,
}

pub(crate) struct Child {
    pub(crate) thread: ThreadId,
    pub(crate) name: String,
    pub(crate) call: CallId,
    /// `None` while it is at work.
    pub(crate) status: Option<RunStatus>,
}

impl Call {
    pub(crate) fn is_question(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.kind == SuspensionKind::Question)
    }

    /// Its wait, if that is for a yes or a no.
    pub(crate) fn approval(&self) -> Option<&Suspension> {
        self.wait.as_ref().filter(|wait| wait.kind != SuspensionKind::ToolResult && wait.answer_schema.is_none())
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.wait.is_some() && self.decision.is_none() && self.outcome.is_none()
    }

    /// Whether the client is to bring its result now.
    pub(crate) fn is_for_client(&self) -> bool {
        self.is_waiting() && self.approval().is_none()
    }
}
