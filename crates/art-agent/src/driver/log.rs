//! A run's connection to its thread's journal.

use std::sync::Arc;

use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Entry, Journal, JournalExt, Lane, Record, ThreadQuery},
};

use crate::{Threads, decide::Entries, kinds::Machine, state::RunState};

pub(super) struct Log {
    pub(super) thread: ThreadId,
    pub(super) machine: Machine,
    pub(super) trace_id: Option<TraceId>,
    pub(super) threads: Threads,
}

/// What to do when somebody else has just answered a wait or sent a signal.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfAnswered {
    Append,
    /// Store nothing, since what was to be stored may no longer be right.
    Yield,
}

impl Log {
    pub(super) async fn load(threads: Threads, thread: ThreadId) -> Result<Self> {
        let records = threads.journal().read_all(&thread).await?;
        Self::of(threads, thread, &records)
    }

    pub(super) fn of(threads: Threads, thread: ThreadId, records: &[Record]) -> Result<Self> {
        let machine = Machine::fold(records)?;
        let trace_id = machine.thread.run.as_ref().map(|run| run.trace_id.clone());
        Ok(Self { thread, machine, trace_id, threads })
    }

    pub(super) fn run(&self) -> Result<&RunState> {
        self.machine.thread.last_run(&self.thread)
    }

    /// Stores the entries together and returns their records, which the caller applies.
    pub(super) async fn append(&mut self, entries: Entries, if_answered: IfAnswered) -> Result<Option<Vec<Record>>> {
        let mut records: Vec<_> = entries.into_iter().map(|(lane, entry)| self.record(lane, entry)).collect();
        loop {
            for (record, seq) in records.iter_mut().zip(self.machine.thread.next_seq..) {
                record.seq = seq;
            }
            match self.threads.append(&self.thread, &records).await {
                Err(conflict) if conflict.kind() == ErrorKind::Conflict => {
                    if self.catch_up(conflict).await? && if_answered == IfAnswered::Yield {
                        return Ok(None);
                    }
                }
                stored => return stored.map(|()| Some(records)),
            }
        }
    }

    /// For the records that take a thread over, which no event announces.
    pub(super) async fn append_and_apply(&mut self, entries: Entries) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let Some(records) = self.append(entries, IfAnswered::Yield).await? else {
            let message = format!("thread {} has another writer: somebody has just answered it", self.thread);
            return Err(Error::new(ErrorKind::Conflict, message));
        };
        records.iter().try_for_each(|record| self.machine.apply(record))
    }

    fn record(&self, lane: Lane, entry: Entry) -> Record {
        let mut record = Record::new(0, entry);
        record.lane = lane;
        record.trace_id.clone_from(&self.trace_id);
        record
    }

    /// Config, state, answers, signals and the inbox may be written beside a run. Anything else means that the run is
    /// no longer ours. Says whether something came that a decision may rest on.
    async fn catch_up(&mut self, conflict: Error) -> Result<bool> {
        use Entry::{
            AnsweredAside, ConfigSet, Dismissed, Received, Resolved, RunLeft, Signalled, Skipped, StateSet,
            StopRequested,
        };
        let missed = self.threads.journal().read(&self.thread, self.machine.thread.next_seq, usize::MAX).await?;
        let is_answer = |record: &Record| matches!(record.entry(), Resolved(_) | Signalled(_) | Dismissed(_));
        let is_beside = |record: &Record| {
            matches!(
                record.entry(),
                ConfigSet(_) | StateSet(_) | Received(_) | AnsweredAside(_) | StopRequested | RunLeft | Skipped
            )
        };
        if missed.is_empty() || !missed.iter().all(|record| is_beside(record) || is_answer(record)) {
            return Err(conflict);
        }
        // A thread's first message says whose it is.
        let was_unused = self.machine.thread.run.is_none() && self.machine.thread.inbox.is_empty();
        missed.iter().try_for_each(|record| self.machine.apply(record))?;
        Ok(missed.iter().any(is_answer) || was_unused && !self.machine.thread.inbox.is_empty())
    }

    /// Copies a passing journal, which holds this thread and its children's, to `threads`.
    pub(super) async fn keep_in(&self, threads: &Threads) -> Result<()> {
        let passing = self.threads.journal();
        if Arc::ptr_eq(passing, threads.journal()) {
            return Ok(());
        }
        for thread in passing.list(&ThreadQuery::page(0, usize::MAX)).await? {
            threads.journal().append(&thread.id, &passing.read_all(&thread.id).await?).await?;
        }
        Ok(())
    }
}
