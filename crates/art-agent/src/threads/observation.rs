//! What an agent did, item by item, for a user interface or an audit. Each is read from a journal record.

use art_core::{
    Phase, Role, ThreadId, TraceId,
    journal::{Entry, Lane, ModelReply, Plan, Record, RunEnd, Timestamp},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::state::thinking_blocks;

/// One thing that an agent did or found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Observation {
    /// Unique within the thread.
    pub id: String,
    /// The thread.
    pub thread_id: ThreadId,
    /// The run.
    pub trace_id: Option<TraceId>,
    /// The todo item that it belongs to.
    pub parent: Option<String>,
    /// When it was stored.
    pub at: Timestamp,
    /// What it is.
    pub kind: ObservationKind,
    /// A few words for a person.
    pub title: String,
    /// The substance, whose shape depends on the kind.
    pub content: Value,
    /// The sequence number of its record, and the phase.
    pub metadata: Value,
}

/// The kinds of [`Observation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ObservationKind {
    /// What the user wants.
    Intent,
    /// A name for the conversation.
    Title,
    /// The first plan.
    Plan,
    /// A revised list, with the added, modified and removed items.
    PlanUpdate,
    /// A todo item's new status.
    ItemStatusChange,
    /// The model asked for a tool.
    ToolCall,
    /// A call's result.
    ToolExecution,
    /// The reasoning of one reply.
    Thoughts,
    /// The agent state was saved.
    StateUpdate,
    /// A model call began.
    LlmStreamStart,
    /// Its usage and timings.
    LlmStreamMetadata,
    /// It ended with a reply.
    LlmStreamEnd,
    /// It failed.
    LlmStreamError,
    /// The run waits for a person.
    AgentSuspended,
    /// A person answered.
    AgentResumed,
    /// Nobody answered in time.
    SuspensionTimeout,
    /// The answer is about to be written.
    Synthesis,
    /// The answer.
    FinalResponse,
    /// The run failed.
    Error,
}

type Finding = (ObservationKind, String, Value);

impl Observation {
    pub(super) fn from_record(thread: &ThreadId, record: &Record) -> Vec<Self> {
        let (parent, phase) = match &record.lane {
            Lane::Planning => (None, Some(Phase::Planning)),
            Lane::Step(id) => (Some(id.to_string()), Some(Phase::Execution)),
            Lane::Synthesis => (None, Some(Phase::Synthesis)),
            _ => (None, None),
        };
        let observe = |(index, (kind, title, content))| Self {
            id: format!("{}.{index}", record.seq),
            thread_id: thread.clone(),
            trace_id: record.trace_id.clone(),
            parent: parent.clone(),
            at: record.at,
            kind,
            title,
            content,
            metadata: json!({"seq": record.seq, "phase": phase}),
        };
        findings(record, phase).into_iter().enumerate().map(observe).collect()
    }
}

fn findings(record: &Record, phase: Option<Phase>) -> Vec<Finding> {
    use ObservationKind as Kind;
    vec![match record.entry() {
        Entry::Planned(plan) => return planned(plan, phase),
        Entry::ModelReplied(reply) => return replied(reply),
        Entry::RunEnded(end) => return ended(end, phase).into_iter().collect(),
        Entry::ItemChanged(it) => (Kind::ItemStatusChange, format!("Step {} is {}", it.id, it.status), json!(it)),
        Entry::ToolFinished(end) => (Kind::ToolExecution, format!("Result of {}", end.call.name()), json!(end)),
        Entry::StateSet(state) => (Kind::StateUpdate, "State saved".into(), json!(state)),
        Entry::ModelRequested(request) => (Kind::LlmStreamStart, "Model call began".into(), json!(request)),
        Entry::ModelFailed(failure) => (Kind::LlmStreamError, "Model call failed".into(), json!(failure.error)),
        Entry::Suspended(suspension) => (Kind::AgentSuspended, "Waiting for a decision".into(), json!(suspension)),
        Entry::Resolved(it) if it.timed_out => (Kind::SuspensionTimeout, "No decision in time".into(), json!(it)),
        Entry::Resolved(resolution) => (Kind::AgentResumed, "Decision made".into(), json!(resolution)),
        Entry::Message(saved) if record.lane == Lane::Synthesis && saved.message.role() == Role::System => {
            (Kind::Synthesis, "Writing the answer".into(), Value::Null)
        }
        _ => return Vec::new(),
    }]
}

fn planned(plan: &Plan, phase: Option<Phase>) -> Vec<Finding> {
    let mut found = Vec::new();
    if phase == Some(Phase::Planning) {
        found.push((ObservationKind::Intent, "Intent".into(), json!(plan.intent)));
        found.push((ObservationKind::Title, "Title".into(), json!(plan.title)));
    }
    found.push(match plan.revision {
        None => (ObservationKind::Plan, "Plan".into(), json!(plan)),
        Some(_) => (ObservationKind::PlanUpdate, "Plan revised".into(), json!(plan)),
    });
    found
}

fn replied(reply: &ModelReply) -> Vec<Finding> {
    let mut found = Vec::new();
    let thoughts: Vec<_> = thinking_blocks(&reply.message).collect();
    if !thoughts.is_empty() {
        found.push((ObservationKind::Thoughts, "Thoughts".into(), json!(thoughts.join("\n\n"))));
    }
    found.push((ObservationKind::LlmStreamMetadata, "Model usage".into(), json!(reply.metadata)));
    found.push((ObservationKind::LlmStreamEnd, "Model call ended".into(), json!({"text": reply.message.text()})));
    found.extend(reply.message.tool_calls().map(|call| {
        let content = json!({"id": call.id(), "name": call.name(), "arguments": call.arguments()});
        (ObservationKind::ToolCall, format!("Call of {}", call.name()), content)
    }));
    found
}

fn ended(end: &RunEnd, stage: Option<Phase>) -> Option<Finding> {
    if let Some(error) = &end.error {
        let content = json!({"stage": stage, "code": error.kind(), "text": error.message()});
        return Some((ObservationKind::Error, "The run failed".into(), content));
    }
    let content = json!({"message": end.response.as_ref()?, "status": end.status, "ui_metadata": end.ui_metadata});
    Some((ObservationKind::FinalResponse, "Answer".into(), content))
}
