//! The conversation, as a chat window shows it.

use art_core::{
    Role, ThreadId,
    journal::{Entry, Lane, Record, Substitute, Timestamp},
};
use serde::Serialize;
use serde_json::{Map, Value};

/// One message of a thread's history. Planning and the steps of a plan are not part of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HistoryMessage {
    /// Its record's sequence number.
    pub id: u64,
    /// The thread.
    pub thread_id: ThreadId,
    /// Who it is from.
    pub role: Role,
    /// Its visible text.
    pub text: String,
    /// When it was stored.
    pub at: Timestamp,
    /// Notes that no model sees.
    pub metadata: Map<String, Value>,
}

impl HistoryMessage {
    pub(super) fn from_record(thread: &ThreadId, record: &Record) -> Vec<Self> {
        let (role, text, metadata) = match record.entry() {
            _ if record.lane != Lane::Main => return Vec::new(),
            Entry::Message(saved) => (saved.message.role(), saved.message.text(), saved.metadata.clone()),
            Entry::ModelReplied(reply) => (Role::Assistant, reply.message.text(), Map::new()),
            Entry::ToolFinished(end) => (Role::Tool, end.output.render(), end.output.metadata.clone()),
            Entry::Steered(steering) if !steering.tells_of_aside => (Role::User, steering.message.text(), Map::new()),
            Entry::AnsweredAside(aside) => {
                let said = [(Role::User, Some(&aside.question)), (Role::Assistant, aside.answer.as_ref())];
                let message = |(role, text): (_, Option<&String>)| Some(Self::new(thread, record, role, text?.clone()));
                return said.into_iter().filter_map(message).collect();
            }
            _ => return Vec::new(),
        };
        if role == Role::Assistant && text.trim().is_empty() {
            return Vec::new();
        }
        vec![Self { metadata, ..Self::new(thread, record, role, text.into()) }]
    }

    fn new(thread: &ThreadId, record: &Record, role: Role, text: String) -> Self {
        Self { id: record.seq, thread_id: thread.clone(), role, text, at: record.at, metadata: Map::new() }
    }

    /// An answer that a hook changed or withheld reads as it does for the model.
    pub(super) fn apply_substitutes(messages: &mut [Self], records: &[Record]) {
        for record in records {
            if let Entry::Substituted(Substitute { message, replaces: Some(id), is_on_trial: false, .. }) =
                record.entry()
                && let Ok(index) = messages.binary_search_by_key(id, |message| message.id)
            {
                messages[index].text = message.text().into();
            }
        }
    }
}
