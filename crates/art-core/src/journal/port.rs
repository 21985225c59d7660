//! The storage port.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::{Record, ThreadSummary};
use crate::{Result, ThreadId};

/// Stores threads. `art-testkit` has the conformance suite that every implementation passes.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Appends all the records or none, and returns when they are durable. The first append creates the thread.
    ///
    /// The first record's `seq` is the length that the writer expects. If the thread has another length, the error is
    /// [`Conflict`](crate::ErrorKind::Conflict), so two writers cannot both win. See [`ThreadSummary::append`].
    ///
    /// A record that the journal could not read back is a [`Storage`](crate::ErrorKind::Storage) error. See
    /// [`Record::to_readable_json`].
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()>;

    /// Up to `limit` records from sequence number `from` on. A thread that does not exist has none.
    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>>;

    /// The summary of one thread, if it exists.
    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>>;

    /// One page of threads, the most recently written first.
    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>>;

    /// Deletes a thread, and says whether it existed.
    async fn delete(&self, thread: &ThreadId) -> Result<bool>;

    /// Reserves a thread for one run, or fails at once with [`ThreadBusy`](crate::ErrorKind::ThreadBusy).
    ///
    /// The claim ends when it is released or dropped, or when its process dies. It does not stop appends.
    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim>;
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<J: Journal + ?Sized> Journal for Arc<J> {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        (**self).append(thread, records).await
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        (**self).read(thread, from, limit).await
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        (**self).summary(thread).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        (**self).list(query).await
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        (**self).delete(thread).await
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        (**self).claim(thread).await
    }
}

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

/// The right to run a thread.
pub struct ThreadClaim {
    // The mutex only makes the future `Sync`.
    release: std::sync::Mutex<BoxFuture<'static, ()>>,
}

impl ThreadClaim {
    /// For stores: a claim that `release` ends. Dropping that future unpolled must end the claim too, if more slowly,
    /// so it should own a guard.
    pub fn new(release: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { release: std::sync::Mutex::new(Box::pin(release)) }
    }

    /// Ends the claim, and returns when the thread can be claimed again.
    pub async fn release(self) {
        self.release.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).await;
    }
}

impl fmt::Debug for ThreadClaim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ThreadClaim(..)")
    }
}
