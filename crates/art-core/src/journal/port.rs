//! The storage port.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use futures_core::stream::BoxStream;
use futures_util::future::BoxFuture;

use super::{Matches, Record, ThreadFilter, ThreadQuery, ThreadSummary, Timestamp, Totals, digest::unindexed};
use crate::{ErrorKind, Result, ThreadId};

/// The summaries that a journal without an index is asked for at once.
const SCAN_PAGE: usize = 500;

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

    /// As [`list`](Self::list), of the threads that `filter` [matches](ThreadFilter::matches).
    ///
    /// A host asks every second which threads are due, so a store should answer from an index. The default reads the
    /// summary of every thread.
    async fn select(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        if *filter == ThreadFilter::default() {
            return self.list(query).await;
        }
        let wanted = query.offset.saturating_add(query.limit);
        let mut scan = ThreadQuery { offset: 0, limit: SCAN_PAGE, ..query.clone() };
        let mut found = Vec::new();
        while found.len() < wanted {
            let page = self.list(&scan).await?;
            if page.is_empty() {
                break;
            }
            scan.offset += page.len();
            found.extend(page.into_iter().filter(|thread| filter.matches(thread)));
        }
        Ok(found.into_iter().skip(query.offset).take(query.limit).collect())
    }

    /// As [`select`](Self::select), but searches what was asked and answered as well as ids and titles. A thread matches
    /// if it has every word of the query's search, in any case and order, and perhaps inside longer words. The one that
    /// was asked or answered last comes first.
    ///
    /// The default reads the 100 most recent threads whole, and only the ids and titles of the others.
    async fn search(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
        unindexed::search(self, filter, query).await
    }

    /// The runs and model calls of each hour, from the one that `since` is in. What a store has counted may stay in its
    /// totals when the thread is deleted.
    ///
    /// The default reads the 100 most recent threads whole.
    async fn totals(&self, since: Timestamp) -> Result<Totals> {
        unindexed::totals(self, since).await
    }

    /// Whether somebody has the thread's claim.
    ///
    /// The default takes the claim for a moment, in which another process would find the thread busy.
    async fn is_claimed(&self, thread: &ThreadId) -> Result<bool> {
        match self.claim(thread).await {
            Ok(claim) => {
                claim.release().await;
                Ok(false)
            }
            Err(error) if error.kind() == ErrorKind::ThreadBusy => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// Keeps `snapshot` in place of the thread's earlier one, until the thread is deleted. It spares an agent from
    /// reading a long thread whole. A thread that does not exist keeps none.
    ///
    /// A snapshot is a cache: it need not be durable, and a store may drop it. The default keeps nothing.
    async fn save_snapshot(&self, _thread: &ThreadId, _snapshot: &str) -> Result<()> {
        Ok(())
    }

    /// The thread's [snapshot](Self::save_snapshot), if the store has one.
    async fn snapshot(&self, _thread: &ThreadId) -> Result<Option<String>> {
        Ok(None)
    }

    /// The threads that other processes append to from now on, if the store can tell. The default cannot.
    ///
    /// These are hints that spare a host its next wait. Some may be missed, and some may come without cause.
    fn changes(&self) -> Option<BoxStream<'static, ThreadId>> {
        None
    }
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

    async fn select(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        (**self).select(filter, query).await
    }

    async fn search(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
        (**self).search(filter, query).await
    }

    async fn totals(&self, since: Timestamp) -> Result<Totals> {
        (**self).totals(since).await
    }

    async fn is_claimed(&self, thread: &ThreadId) -> Result<bool> {
        (**self).is_claimed(thread).await
    }

    async fn save_snapshot(&self, thread: &ThreadId, snapshot: &str) -> Result<()> {
        (**self).save_snapshot(thread, snapshot).await
    }

    async fn snapshot(&self, thread: &ThreadId) -> Result<Option<String>> {
        (**self).snapshot(thread).await
    }

    fn changes(&self) -> Option<BoxStream<'static, ThreadId>> {
        (**self).changes()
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
