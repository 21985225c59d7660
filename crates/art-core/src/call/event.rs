//! The events of a model call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CallContext, Metadata, Origin};
use crate::{CallId, Error, Opaque, ToolCall};

/// One event of a call, with the ids of the call that it belongs to.
#[derive(Clone, Debug, PartialEq)]
pub struct StreamEvent {
    pub(super) origin: Arc<Origin>,
    pub(super) kind: EventKind,
}

impl StreamEvent {
    /// Thread, trace, session, phase and step.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What happened.
    pub fn kind(&self) -> &EventKind {
        &self.kind
    }

    /// What happened, without the ids.
    pub fn into_kind(self) -> EventKind {
        self.kind
    }

    /// For a token, its type: the call context's prefix, then `LLM_THINKING` or `LLM_RESPONSE`.
    pub fn token_type(&self) -> Option<String> {
        let EventKind::Token(token) = &self.kind else { return None };
        let prefix = self.origin.call_context.as_ref().map_or("", CallContext::token_prefix);
        Some(match token.channel {
            Channel::Thinking => format!("{prefix}LLM_THINKING"),
            Channel::Response => format!("{prefix}LLM_RESPONSE"),
        })
    }
}

/// What an event says. The large and rare payloads are boxed, so that a token stays cheap to pass along.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// More text. Neighbouring tokens of one channel make one part of the reply.
    Token(Token),
    /// Ends the open text or reasoning part, so that the next token starts another.
    PartEnd(Box<PartEnd>),
    /// One whole tool call.
    ToolCall(Box<ToolCall>),
    /// A whole part that only this provider understands.
    Opaque(Box<Opaque>),
    /// Usage, the finish reason and timings.
    Metadata(Box<Metadata>),
    /// Something that the caller should know and that does not stop the call.
    Notice(Notice),
    /// From retry and fallback only: forget this call's earlier events, the reply starts again.
    Discard,
    /// The call failed. Only [`End`](Self::End) follows.
    Error(Error),
    /// Always last, exactly once.
    End,
    /// More of a call's arguments, for display, if the options [ask for that](crate::CallOptions::with_argument_deltas).
    /// The call itself still comes whole.
    ArgumentsDelta(Box<ArgumentsDelta>),
}

impl EventKind {
    /// A token of the visible answer.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Token(Token { text: text.into(), channel: Channel::Response })
    }

    /// A token that the provider marks as reasoning.
    pub fn thinking(text: impl Into<String>) -> Self {
        Self::Token(Token { text: text.into(), channel: Channel::Thinking })
    }

    /// Ends the open part of `channel`. With `opaque` and no such part, an empty one is made to carry it.
    pub fn part_end(channel: Channel, opaque: Option<Opaque>) -> Self {
        Self::PartEnd(Box::new(PartEnd { channel, opaque }))
    }

    /// A warning, such as an option that the wire cannot carry.
    pub fn warning(message: impl Into<String>) -> Self {
        Self::Notice(Notice::new(NoticeKind::Warning, message))
    }
}

impl From<ToolCall> for EventKind {
    fn from(call: ToolCall) -> Self {
        Self::ToolCall(Box::new(call))
    }
}

impl From<Opaque> for EventKind {
    fn from(opaque: Opaque) -> Self {
        Self::Opaque(Box::new(opaque))
    }
}

impl From<Metadata> for EventKind {
    fn from(metadata: Metadata) -> Self {
        Self::Metadata(Box::new(metadata))
    }
}

impl From<ArgumentsDelta> for EventKind {
    fn from(delta: ArgumentsDelta) -> Self {
        Self::ArgumentsDelta(Box::new(delta))
    }
}

/// A piece of a tool call that the model is still writing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArgumentsDelta {
    /// The id that the whole call will have.
    pub id: CallId,
    /// The tool's registered name.
    pub tool_name: String,
    /// The next piece of the arguments' JSON text. It may be empty.
    pub text: String,
}

impl ArgumentsDelta {
    /// The next piece of the call `id`.
    pub fn new(id: CallId, tool_name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id, tool_name: tool_name.into(), text: text.into() }
    }
}

/// Whether text is reasoning or answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Channel {
    /// The provider marks it as reasoning.
    Thinking,
    /// The answer. Inline think tags are still in it.
    Response,
}

/// A text delta.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    text: String,
    channel: Channel,
}

impl Token {
    /// The new text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The new text, owned.
    pub fn into_text(self) -> String {
        self.text
    }

    /// Whether it is reasoning or answer.
    pub fn channel(&self) -> Channel {
        self.channel
    }
}

/// The end of a text or reasoning part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartEnd {
    /// Which kind of part ends.
    pub channel: Channel,
    /// The data that must go back with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

/// Something worth knowing that does not stop a call or a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// What it is about.
    pub kind: NoticeKind,
    /// The words for people.
    pub message: String,
}

impl Notice {
    /// A notice of any kind.
    pub fn new(kind: NoticeKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// What a [`Notice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeKind {
    /// An attempt failed, and the same model is asked again.
    Retry,
    /// A model failed, and the next one is asked.
    Fallback,
    /// Anything else.
    #[serde(other)]
    Warning,
}
