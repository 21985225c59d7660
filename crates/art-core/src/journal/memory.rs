//! A journal that lives as long as the process.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;

use super::{
    Coverage, Journal, Matches, Record, ThreadClaim, ThreadFilter, ThreadQuery, ThreadSummary, Timestamp, Totals,
    digest::{Digest, Search, Tally},
};
use crate::{Error, ErrorKind, Result, ThreadId};

/// Keeps threads in memory until they are deleted. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct MemoryJournal(Arc<Mutex<Threads>>);

#[derive(Debug, Default)]
struct Threads {
    by_id: HashMap<ThreadId, Thread>,
    claimed: HashSet<ThreadId>,
    appends: u64,
    /// The work in the records that the digests have read.
    tally: Tally,
}

impl Threads {
    fn catch_up(&mut self) {
        for Thread { summary, records, digest, .. } in self.by_id.values_mut() {
            let digest = digest.get_or_insert_default();
            let mut tally = Tally::default();
            digest.add(summary, &records[digest.next_seq() as usize..], &mut tally);
            self.tally.merge(tally);
        }
    }

    fn page(&self, query: &ThreadQuery, is_wanted: impl Fn(&Thread) -> bool) -> Vec<ThreadSummary> {
        let mut found: Vec<_> = self.by_id.values().filter(|thread| is_wanted(thread)).collect();
        found.sort_by_key(|thread| std::cmp::Reverse(thread.last_append));
        found.into_iter().skip(query.offset).take(query.limit).map(|thread| thread.summary.clone()).collect()
    }
}

#[derive(Debug)]
struct Thread {
    summary: ThreadSummary,
    records: Vec<Record>,
    snapshot: Option<String>,
    digest: Option<Box<Digest>>,
    last_append: u64,
}

struct ClaimGuard(MemoryJournal, ThreadId);

impl Drop for ClaimGuard {
    fn drop(&mut self) {
        self.0.lock().claimed.remove(&self.1);
    }
}

impl MemoryJournal {
    /// An empty journal.
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, Threads> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let mut threads = self.lock();
        threads.appends += 1;
        let last_append = threads.appends;
        if let Some(known) = threads.by_id.get_mut(thread) {
            known.summary.append(records)?;
            known.records.extend_from_slice(records);
            known.last_append = last_append;
        } else {
            let mut summary = ThreadSummary::new(thread.clone());
            summary.append(records)?;
            let created = Thread { summary, records: records.to_vec(), snapshot: None, digest: None, last_append };
            threads.by_id.insert(thread.clone(), created);
        }
        Ok(())
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        let threads = self.lock();
        let from = usize::try_from(from).unwrap_or(usize::MAX);
        let rest = threads.by_id.get(thread).and_then(|thread| thread.records.get(from..)).unwrap_or_default();
        Ok(rest.iter().take(limit).cloned().collect())
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        Ok(self.lock().by_id.get(thread).map(|thread| thread.summary.clone()))
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        self.select(&ThreadFilter::default(), query).await
    }

    async fn select(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        Ok(self.lock().page(query, |thread| filter.matches(&thread.summary) && query.matches(&thread.summary)))
    }

    async fn search(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
        let search = Search::of(query)?;
        let mut threads = self.lock();
        threads.catch_up();
        let has_words = |thread: &Thread| thread.digest.as_ref().is_some_and(|digest| search.matches(&digest.words));
        let found = threads.page(query, |thread| filter.matches(&thread.summary) && has_words(thread));
        Ok(Matches::new(found, Coverage::All))
    }

    async fn totals(&self, since: Timestamp) -> Result<Totals> {
        let mut threads = self.lock();
        threads.catch_up();
        Ok(Totals::new(threads.tally.since(since), Coverage::All))
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        Ok(self.lock().by_id.remove(thread).is_some())
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        if !self.lock().claimed.insert(thread.clone()) {
            return Err(Error::new(ErrorKind::ThreadBusy, format!("thread {thread} has a run going; wait for it")));
        }
        let guard = ClaimGuard(self.clone(), thread.clone());
        Ok(ThreadClaim::new(async move { drop(guard) }))
    }

    async fn is_claimed(&self, thread: &ThreadId) -> Result<bool> {
        Ok(self.lock().claimed.contains(thread))
    }

    async fn save_snapshot(&self, thread: &ThreadId, snapshot: &str) -> Result<()> {
        if let Some(thread) = self.lock().by_id.get_mut(thread) {
            thread.snapshot = Some(snapshot.to_owned());
        }
        Ok(())
    }

    async fn snapshot(&self, thread: &ThreadId) -> Result<Option<String>> {
        Ok(self.lock().by_id.get(thread).and_then(|thread| thread.snapshot.clone()))
    }
}
