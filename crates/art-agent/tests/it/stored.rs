//! A journal that goes through JSON and takes its time, as a real store does, and that can crash.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use art_core::{
    Error, ErrorKind, Result, ThreadId, async_trait,
    journal::{Journal, MemoryJournal, Record, ThreadClaim, ThreadQuery, ThreadSummary},
};

#[derive(Clone, Default)]
pub(crate) struct Stored {
    records: MemoryJournal,
    appends: Arc<AtomicUsize>,
    records_read: Arc<AtomicUsize>,
    /// The append that fails, and whether it is stored first.
    fatal: Option<(usize, bool)>,
    is_down: Arc<AtomicBool>,
}

impl Stored {
    /// Fails its `fatal`th append, and every later one until it is restarted.
    pub(crate) fn crashing(fatal: usize, stores_first: bool) -> Self {
        Self { fatal: Some((fatal, stores_first)), ..Self::default() }
    }

    pub(crate) fn restart(&self) {
        self.is_down.store(false, SeqCst);
    }

    pub(crate) fn appends(&self) -> usize {
        self.appends.load(SeqCst)
    }

    /// How many records have been read since this was last asked.
    pub(crate) fn take_records_read(&self) -> usize {
        self.records_read.swap(0, SeqCst)
    }

    pub(crate) fn has_crashed(&self) -> bool {
        self.fatal.is_some_and(|(fatal, _)| self.appends.load(SeqCst) > fatal)
    }
}

#[async_trait]
impl Journal for Stored {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        tokio::task::yield_now().await;
        let crash = || Err(Error::new(ErrorKind::Storage, "crash"));
        if self.is_down.load(SeqCst) {
            return crash();
        }
        let number = self.appends.fetch_add(1, SeqCst);
        let fatal = self.fatal.filter(|(fatal, _)| *fatal == number);
        self.is_down.store(fatal.is_some(), SeqCst);
        if fatal.is_none_or(|(_, stores_first)| stores_first) {
            let copies: Result<Vec<_>> = records.iter().map(|it| Record::from_json(&it.to_json()?)).collect();
            self.records.append(thread, &copies?).await?;
        }
        if fatal.is_some() { crash() } else { Ok(()) }
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        let records = self.records.read(thread, from, limit).await?;
        self.records_read.fetch_add(records.len(), SeqCst);
        Ok(records)
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        self.records.summary(thread).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        self.records.list(query).await
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        self.records.delete(thread).await
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        self.records.claim(thread).await
    }

    async fn save_snapshot(&self, thread: &ThreadId, snapshot: &str) -> Result<()> {
        self.records.save_snapshot(thread, snapshot).await
    }

    async fn snapshot(&self, thread: &ThreadId) -> Result<Option<String>> {
        self.records.snapshot(thread).await
    }
}
