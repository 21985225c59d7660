//! The records of a model call.

use serde::{Deserialize, Serialize};

use super::Record;
use crate::{Error, Message, Metadata, Prompt, Role, Usage};

/// A prompt, given by the records that hold its messages, so that no message is stored twice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PromptRef {
    /// The record of the system message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<u64>,
    /// Inclusive ranges of records, in prompt order. Each stands for the messages in it, except system messages.
    pub spans: Vec<(u64, u64)>,
}

impl PromptRef {
    /// The prompt itself, from a thread's records counted from 0.
    pub fn resolve(&self, records: &[Record]) -> Prompt {
        let message = |seq: u64| records.get(usize::try_from(seq).ok()?)?.message();
        let spanned = self.spans.iter().flat_map(|&(first, last)| first..=last.min(records.len() as u64));
        let rest = spanned.filter_map(message).filter(|message| message.role() != Role::System);
        self.system.and_then(message).into_iter().chain(rest).collect()
    }
}

/// The start of a model call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelRequest {
    /// What the model was sent.
    pub prompt: PromptRef,
    /// The record of the tools on offer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<u64>,
    /// Whether a stream was asked for.
    #[serde(default)]
    pub stream: bool,
    /// Whether a hook made the prompt differ from the history.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_by_hook: bool,
}

impl ModelRequest {
    /// A request for a whole reply, without tools.
    pub fn new(prompt: PromptRef) -> Self {
        Self { prompt, tools: None, stream: false, changed_by_hook: false }
    }
}

/// A whole reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelReply {
    /// The assistant message. What stood in think tags has become reasoning parts.
    pub message: Message,
    /// Usage, the finish reason and timings.
    #[serde(default)]
    pub metadata: Metadata,
    /// The model's context window, if it became known only with this reply, as a local server's does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
}

impl ModelReply {
    /// A reply and what is known about it.
    pub fn new(message: Message, metadata: Metadata) -> Self {
        Self { message, metadata, context_window: None }
    }
}

/// A model call that gave no usable reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelFailure {
    /// Why.
    pub error: Error,
    /// What it cost all the same.
    #[serde(default, skip_serializing_if = "Usage::is_unknown")]
    pub usage: Usage,
    /// The reasoning of a reply that held nothing else.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thinking: Vec<String>,
}

impl ModelFailure {
    /// A failure of unknown cost.
    pub fn new(error: Error) -> Self {
        Self { error, usage: Usage::default(), thinking: Vec::new() }
    }
}

/// A summary that stands in for the oldest messages of its lane. The journal keeps the originals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compaction {
    /// The message that opens later prompts.
    pub summary: Message,
    /// The last record that it replaces.
    pub through: u64,
    /// An earlier record that stays all the same: the question being worked on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keeps: Option<u64>,
    /// Whether the messages were only shortened, because no summary could be made. The next summary reads them whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stopgap: bool,
}

impl Compaction {
    /// A summary of everything up to record `through`.
    pub fn new(summary: Message, through: u64) -> Self {
        Self { summary, through, keeps: None, is_stopgap: false }
    }
}

/// A message that models are sent in place of what the history holds. The journal keeps the original.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Substitute {
    /// The message.
    pub message: Message,
    /// The record whose message it replaces. Without one, it stands only in the prompts that name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<u64>,
    /// Whether the original comes back if the run ends before a model has taken a prompt with this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_on_trial: bool,
}

impl Substitute {
    /// A message that replaces that of the record `replaces` for good.
    pub fn new(message: Message, replaces: Option<u64>) -> Self {
        Self { message, replaces, is_on_trial: false }
    }
}
