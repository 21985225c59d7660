//! Which threads to list.

use super::{ThreadStatus, ThreadSummary, Timestamp};
use crate::ThreadId;

/// Which page of threads to list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ThreadQuery {
    /// Only threads whose id or title holds this text, whatever its case.
    pub search: Option<String>,
    /// How many threads to skip.
    pub offset: usize,
    /// How many to return at most.
    pub limit: usize,
}

impl ThreadQuery {
    /// Up to `limit` threads after the first `offset`.
    pub fn page(offset: usize, limit: usize) -> Self {
        Self { search: None, offset, limit }
    }

    /// Keeps only threads whose id or title holds `text`.
    pub fn with_search(self, text: impl Into<String>) -> Self {
        Self { search: Some(text.into()), ..self }
    }

    /// For stores: whether the search keeps this thread.
    pub fn matches(&self, thread: &ThreadSummary) -> bool {
        self.search.as_deref().map(str::to_lowercase).is_none_or(|wanted| {
            thread.title.to_lowercase().contains(&wanted) || thread.id.as_str().to_lowercase().contains(&wanted)
        })
    }
}

/// What the threads of a list have in common. The default takes all of them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ThreadFilter {
    /// Only threads with this status.
    pub status: Option<ThreadStatus>,
    /// Only threads that the agent of this name has.
    pub agent: Option<String>,
    /// Only this user's threads.
    pub user: Option<String>,
    /// Only the children of this thread.
    pub parent: Option<ThreadId>,
    /// Only threads that are [due](ThreadSummary::due_at) by this moment.
    pub due_by: Option<Timestamp>,
}

impl ThreadFilter {
    /// Keeps only threads with this status.
    pub fn with_status(self, status: ThreadStatus) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Keeps only threads that the agent of this name has.
    pub fn with_agent(self, name: impl Into<String>) -> Self {
        Self { agent: Some(name.into()), ..self }
    }

    /// Keeps only this user's threads.
    pub fn with_user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// Keeps only the children of this thread.
    pub fn with_parent(self, parent: impl Into<ThreadId>) -> Self {
        Self { parent: Some(parent.into()), ..self }
    }

    /// Keeps only threads that are [due](ThreadSummary::due_at) by this moment.
    pub fn with_due_by(self, moment: Timestamp) -> Self {
        Self { due_by: Some(moment), ..self }
    }

    /// For stores: whether the filter keeps this thread.
    pub fn matches(&self, thread: &ThreadSummary) -> bool {
        self.status.is_none_or(|status| status == thread.status)
            && (self.agent.is_none() || self.agent == thread.agent)
            && (self.user.is_none() || self.user == thread.user)
            && (self.parent.is_none() || self.parent == thread.parent)
            && self.due_by.is_none_or(|moment| thread.due_at().is_some_and(|due| due <= moment))
    }
}
