//! Everything that a journal can say.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    AgentState, Aside, ChangedArguments, ChildSpending, Compaction, Dismissal, FailedSteps, Fork, FunctionSpending,
    InboxMessage, ItemChange, ModelFailure, ModelReply, ModelRequest, Plan, Resolution, RunEnd, RunStart, Signal,
    Steering, StepEnd, StepStart, Substitute, Suspension, ThreadConfig, ToolEnd,
};
use crate::{CallRef, Message, Notice, ToolKind, ToolSet};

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
    /// A wait began.
    Suspended(Suspension),
    /// An open wait was answered or timed out.
    Resolved(Resolution),
    /// Old exchanges gave way to a summary.
    Compacted(Compaction),
    /// A plan was made or revised.
    Planned(Plan),
    /// A todo item changed its status.
    ItemChanged(ItemChange),
    /// The run is over.
    RunEnded(RunEnd),
    /// Nothing of the run can go on until one of its open waits is answered.
    RunSuspended,
    /// Another agent took the run over, with this model and these settings.
    HandedOff(RunStart),
    /// A step of a durable function is about to run. This is durable before it does.
    StepStarted(StepStart),
    /// A step has its outcome.
    StepFinished(StepEnd),
    /// A workflow is about to end because these steps failed.
    StepsFailed(FailedSteps),
    /// A durable function has reported more usage.
    FunctionSpent(FunctionSpending),
    /// A child run has spent more.
    ChildSpent(ChildSpending),
    /// A signal came that nothing waits for yet.
    Signalled(Signal),
    /// A message stands in for another in prompts.
    Substituted(Substitute),
    /// A hook changed the arguments of an open call.
    ArgumentsChanged(ChangedArguments),
    /// A message came into the inbox.
    Received(InboxMessage),
    /// The open run was given a message of the inbox.
    Steered(Steering),
    /// A message of the inbox had its run beside the suspended one.
    AnsweredAside(Aside),
    /// A message of the inbox was given up.
    Dismissed(Dismissal),
    /// Somebody has asked whoever has the open run to cancel it.
    StopRequested,
    /// A host has shut down in good order, and left the open run for the next.
    RunLeft,
    /// The run goes on with these [settings](RunStart::settings), which have other limits.
    LimitsChanged(Value),
    /// The records before this one are another thread's, but for its inbox.
    Forked(Fork),
    /// A record of a later release, which says that this one may skip it.
    #[serde(skip_deserializing)]
    Skipped,
}

impl Entry {
    /// The lowest format whose readers act rightly on this entry. They ignore fields that they do not know.
    pub(super) fn format(&self) -> u32 {
        let needs_format_2 = match self {
            Self::RunStarted(start) => {
                // A reader of format 1 would go on without the cap.
                let caps_dollars = !start.settings["budget"]["usd"].is_null();
                caps_dollars
                    || start.name.is_some()
                    || start.parent.is_some()
                    || start.credential.is_some()
                    || !start.context.is_null()
                    || start.settings.pointer("/params/provider_tools").is_some()
                    || start.settings.get("only_compacts").is_some()
            }
            Self::ToolsOffered(tools) => tools.iter().any(|tool| tool.kind != ToolKind::Plain),
            Self::ModelRequested(request) => request.changed_by_hook,
            Self::ToolFinished(end) => !end.output.attachments.is_empty(),
            Self::Suspended(wait) => !wait.stops_the_run(),
            Self::Resolved(resolution) => resolution.decision.answer.is_some(),
            Self::RunEnded(end) => end.changed_by_hook,
            Self::RunSuspended
            | Self::HandedOff(_)
            | Self::StepStarted(_)
            | Self::StepFinished(_)
            | Self::StepsFailed(_)
            | Self::FunctionSpent(_)
            | Self::ChildSpent(_)
            | Self::Signalled(_)
            | Self::Substituted(_)
            | Self::ArgumentsChanged(_)
            | Self::Received(_)
            | Self::Steered(_)
            | Self::AnsweredAside(_)
            | Self::Dismissed(_)
            | Self::StopRequested
            | Self::RunLeft
            | Self::LimitsChanged(_)
            | Self::Forked(_)
            | Self::Skipped => true,
            Self::ConfigSet(_)
            | Self::StateSet(_)
            | Self::RunResumed
            | Self::Message(_)
            | Self::Notice(_)
            | Self::ModelReplied(_)
            | Self::ModelFailed(_)
            | Self::ToolStarted(_)
            | Self::Compacted(_)
            | Self::Planned(_)
            | Self::ItemChanged(_) => false,
        };
        if needs_format_2 { 2 } else { 1 }
    }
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
