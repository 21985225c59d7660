//! A run's connection to its thread's journal.

use std::sync::Arc;

use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Entry, Journal, JournalExt, Record},
};

use crate::{Threads, decide::Entries, state::ThreadState};

pub(super) struct Log {
    pub(super) thread: ThreadId,
    pub(super) state: ThreadState,
    pub(super) trace_id: Option<TraceId>,
    threads: Threads,
}

impl Log {
    pub(super) async fn load(threads: Threads, thread: ThreadId) -> Result<Self> {
        let state = ThreadState::fold(&threads.journal().read_all(&thread).await?)?;
        let trace_id = state.run.as_ref().map(|run| run.trace_id.clone());
        Ok(Self { thread, state, trace_id, threads })
    }

    /// Stores the entries together and returns their records, which the caller applies.
    pub(super) async fn append(&mut self, entries: Entries) -> Result<Vec<Record>> {
        let record = |(lane, entry)| {
            let mut record = Record::new(0, entry);
            (record.lane, record.trace_id) = (lane, self.trace_id.clone());
            record
        };
        let mut records: Vec<_> = entries.into_iter().map(record).collect();
        loop {
            records.iter_mut().zip(self.state.next_seq..).for_each(|(record, seq)| record.seq = seq);
            match self.threads.append(&self.thread, &records).await {
                Err(conflict) if conflict.kind() == ErrorKind::Conflict => self.catch_up(conflict).await?,
                stored => return stored.map(|()| records),
            }
        }
    }

    pub(super) async fn append_and_apply(&mut self, entries: Entries) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.append(entries).await?.iter().try_for_each(|record| self.state.apply(record))
    }

    /// Config and state may be written beside a run. Anything else means that the run is no longer ours.
    async fn catch_up(&mut self, conflict: Error) -> Result<()> {
        let missed = self.threads.journal().read(&self.thread, self.state.next_seq, usize::MAX).await?;
        let is_aside = |record: &Record| matches!(record.entry(), Entry::ConfigSet(_) | Entry::StateSet(_));
        if missed.is_empty() || !missed.iter().all(is_aside) {
            return Err(conflict);
        }
        missed.iter().try_for_each(|record| self.state.apply(record))
    }

    /// Copies the thread to `threads`, unless it is already there.
    pub(super) async fn keep_in(&self, threads: &Threads) -> Result<()> {
        if Arc::ptr_eq(self.threads.journal(), threads.journal()) {
            return Ok(());
        }
        threads.journal().append(&self.thread, &self.threads.journal().read_all(&self.thread).await?).await
    }
}
