//! A journal that lives as long as the process.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;

use super::{Journal, Record, ThreadClaim, ThreadFilter, ThreadQuery, ThreadSummary};
use crate::{Error, ErrorKind, Result, ThreadId};

/// Keeps threads in memory until they are deleted. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct MemoryJournal(Arc<Mutex<Threads>>);

#[derive(Debug, Default)]
struct Threads {
    by_id: HashMap<ThreadId, Thread>,
    claimed: HashSet<ThreadId>,
    appends: u64,
}

#[derive(Debug)]
struct Thread {
    summary: ThreadSummary,
    records: Vec<Record>,
    snapshot: Option<String>,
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
            let created = Thread { summary, records: records.to_vec(), snapshot: None, last_append };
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
        let threads = self.lock();
        let is_wanted = |thread: &&Thread| filter.matches(&thread.summary) && query.matches(&thread.summary);
        let mut found: Vec<_> = threads.by_id.values().filter(is_wanted).collect();
        found.sort_by_key(|thread| std::cmp::Reverse(thread.last_append));
        Ok(found.into_iter().skip(query.offset).take(query.limit).map(|thread| thread.summary.clone()).collect())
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
