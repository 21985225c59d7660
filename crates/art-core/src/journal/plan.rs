//! The plan of a plan-execute-synthesise run.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Entry, Record, Timestamp};

/// A plan and its todo list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Plan {
    /// A few words that name the conversation.
    pub title: String,
    /// What the user wants.
    pub intent: String,
    /// The approach, in prose.
    pub approach: String,
    /// The todo list.
    pub items: Vec<TodoItem>,
    /// How the list differs from the one before, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
}

/// What a revision of a [`Plan`] changed, by item id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Revision {
    /// The new items.
    pub added: Vec<String>,
    /// The items that changed.
    pub modified: Vec<String>,
    /// The items that are gone.
    pub removed: Vec<String>,
}

impl Plan {
    /// Brings the plan up to date with the thread's next record.
    ///
    /// A revised list merges by id: an item that keeps its status keeps its result and times, so a
    /// [`Planned`](Entry::Planned) record need not repeat them.
    pub fn apply(&mut self, record: &Record) {
        match record.entry() {
            Entry::Planned(revised) => {
                let earlier = std::mem::replace(self, revised.clone()).items;
                for item in &mut self.items {
                    let known = earlier.iter().find(|known| known.id == item.id);
                    item.created_at = known.map_or(record.at, |known| known.created_at);
                    item.updated_at = record.at;
                    if let Some(known) = known.filter(|known| known.status == item.status) {
                        item.result = known.result.clone();
                        item.updated_at = known.updated_at;
                    }
                }
            }
            Entry::ItemChanged(change) => {
                if let Some(item) = self.items.iter_mut().find(|item| item.id == change.id) {
                    item.status = change.status;
                    item.result = change.result.clone();
                    item.updated_at = record.at;
                }
            }
            _ => {}
        }
    }
}

/// One step of a [`Plan`]. Its tool results are the records of its [`Lane`](super::Lane).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TodoItem {
    /// Unique within the plan.
    pub id: String,
    /// What to do.
    pub description: String,
    /// How far it is.
    pub status: ItemStatus,
    /// The items that must complete first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    /// Whether it needs tools.
    pub kind: ItemKind,
    /// The tools that it must call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required_tools: Vec<String>,
    /// What done looks like.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_outcome: Option<String>,
    /// What happens if it omits a required tool.
    pub validation: Validation,
    /// Its result, or why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// When it was first planned.
    pub created_at: Timestamp,
    /// When its status last changed.
    pub updated_at: Timestamp,
}

/// How far a [`TodoItem`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemStatus {
    /// Not begun.
    #[default]
    Pending,
    /// Being worked on.
    InProgress,
    /// Done.
    Completed,
    /// Given up.
    Failed,
    /// No longer wanted.
    Cancelled,
    /// Waiting for a person.
    Waiting,
}

impl fmt::Display for ItemStatus {
    /// The name used in JSON, such as `in_progress`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Whether a [`TodoItem`] needs tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemKind {
    /// It calls tools.
    Tool,
    /// The model works it out.
    #[default]
    Reasoning,
}

/// What happens when a step omits a required tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Validation {
    /// It is reminded, and fails if it still does.
    #[default]
    Strict,
    /// The miss is only noted.
    Advisory,
}

/// A new status of a [`TodoItem`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ItemChange {
    /// The item.
    pub id: String,
    /// Its new status.
    pub status: ItemStatus,
    /// Its result, or why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
}

impl ItemChange {
    /// Gives an item a status, and a result where it has one.
    pub fn new(id: impl Into<String>, status: ItemStatus, result: Option<String>) -> Self {
        Self { id: id.into(), status, result }
    }
}
