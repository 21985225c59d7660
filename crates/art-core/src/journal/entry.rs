//! Everything that a journal can say.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    AgentState, Compaction, ItemChange, ModelFailure, ModelReply, ModelRequest, Plan, Resolution, RunEnd, RunStart,
    Suspension, ThreadConfig, ToolEnd,
};
use crate::{CallRef, Message, Notice, ToolSet};

/// What a [`Record`](super::Record) says. Each holds only what is new, and none holds a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// The thread's config was replaced.
    ConfigSet(ThreadConfig),
    /// The agent state was replaced.
    StateSet(AgentState),
    /// A run began. It is open until [`RunEnded`](Self::RunEnded).
    RunStarted(RunStart),
    /// A process took over the open run. An earlier writer can append no more.
    RunResumed,
    /// A message that no model call or tool made: a system prompt, a question, a reminder, a final answer.
    Message(SavedMessage),
    /// The tools that later requests refer to.
    ToolsOffered(ToolSet),
    /// A model call began.
    ModelRequested(ModelRequest),
    /// A warning, a retry or a fallback.
    Notice(Notice),
    /// The model call gave a whole reply.
    ModelReplied(ModelReply),
    /// The model call gave no usable reply.
    ModelFailed(ModelFailure),
    /// A tool is about to run. This is durable before it does.
    ToolStarted(CallRef),
    /// A call has its output, whether the tool ran or not.
    ToolFinished(ToolEnd),
    /// The run waits for a person.
    Suspended(Suspension),
    /// The open suspension was answered or timed out.
    Resolved(Resolution),
    /// Old exchanges gave way to a summary.
    Compacted(Compaction),
    /// A plan was made or revised.
    Planned(Plan),
    /// A todo item changed its status.
    ItemChanged(ItemChange),
    /// The run is over.
    RunEnded(RunEnd),
}

/// A message with the host's notes on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedMessage {
    /// The message.
    pub message: Message,
    /// Notes that no model sees.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
}

impl From<Message> for SavedMessage {
    fn from(message: Message) -> Self {
        Self { message, metadata: Map::new() }
    }
}

impl From<Message> for Entry {
    fn from(message: Message) -> Self {
        Self::Message(message.into())
    }
}
