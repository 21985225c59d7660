//! A run's connection to its thread's journal.

use std::sync::Arc;

use art_core::{
    Error, ErrorKind, Result, ThreadId, TraceId,
    journal::{Entry, Journal, JournalExt, Record, RunStatus, ThreadQuery},
};

use crate::{Threads, decide::Entries, kinds::Machine, state::RunState};

/// A run begins with a new snapshot once the thread has this many records after its last.
const RECORDS_BETWEEN_SNAPSHOTS: u64 = 100;
/// A run with this many records ends with a snapshot. A shorter one does not, since reading the events of a run that
/// lies before the snapshot means reading the whole thread.
const LONG_RUN: u64 = 400;

pub(super) struct Log {
    pub(super) thread_id: ThreadId,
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
        let machine = Machine::load(&**threads.journal(), &thread).await?;
        let trace_id = machine.thread.run.as_ref().map(|run| run.trace_id.clone());
        Ok(Self { thread_id: thread, machine, trace_id, threads })
    }

    /// For what a snapshot leaves out: a run that is over, and messages outside its history limit.
    pub(super) async fn load_again_whole(&mut self) -> Result<()> {
        let length = self.machine.thread.next_seq;
        self.machine = Machine::load_without_snapshot(&**self.threads.journal(), &self.thread_id, length).await?;
        self.trace_id = self.machine.thread.run.as_ref().map(|run| run.trace_id.clone());
        Ok(())
    }

    pub(super) fn run(&self) -> Result<&RunState> {
        self.machine.thread.last_run(&self.thread_id)
    }

    /// Stores the entries together and returns their records, which the caller applies. `None` if it has yielded.
    pub(super) async fn append(&mut self, entries: Entries, if_answered: IfAnswered) -> Result<Option<Vec<Record>>> {
        self.append_records(self.records_of(entries), if_answered).await
    }

    pub(super) async fn append_records(
        &mut self,
        mut records: Vec<Record>,
        if_answered: IfAnswered,
    ) -> Result<Option<Vec<Record>>> {
        loop {
            for (record, seq) in records.iter_mut().zip(self.machine.thread.next_seq..) {
                record.seq = seq;
            }
            match self.threads.append(&self.thread_id, &records).await {
                Err(conflict) if conflict.kind() == ErrorKind::Conflict => {
                    if self.catch_up(conflict).await? && if_answered == IfAnswered::Yield {
                        return Ok(None);
                    }
                }
                stored => return stored.map(|()| Some(records)),
            }
        }
    }

    /// For records that no event announces, such as those that begin or resume a run.
    pub(super) async fn append_and_apply(&mut self, entries: Entries) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let Some(records) = self.append(entries, IfAnswered::Yield).await? else {
            let message = format!("thread {} has another writer: somebody has just answered it", self.thread_id);
            return Err(Error::new(ErrorKind::Conflict, message));
        };
        records.iter().try_for_each(|record| self.machine.apply(record))
    }

    /// The entries as the records that would come next.
    pub(super) fn records_of(&self, entries: Entries) -> Vec<Record> {
        let mut records = Vec::with_capacity(entries.len());
        for (seq, (lane, entry)) in (self.machine.thread.next_seq..).zip(entries) {
            let mut record = Record::new(seq, entry);
            record.lane = lane;
            record.trace_id.clone_from(&self.trace_id);
            records.push(record);
        }
        records
    }

    /// Stores the entries that start a run which is shown `history_limit` messages.
    pub(super) async fn start_run(&mut self, entries: Entries, history_limit: usize) -> Result<()> {
        let position = self.machine.thread.next_seq;
        let is_due = position - self.machine.snapshot_at >= RECORDS_BETWEEN_SNAPSHOTS;
        let snapshot = if is_due { self.machine.snapshot(history_limit) } else { None };
        self.append_and_apply(entries).await?;
        // Only now is it certain that the run before will not be resumed.
        self.save_snapshot(snapshot, position).await;
        Ok(())
    }

    /// Spares the next turn from reading a long run that has just ended with an answer.
    pub(super) async fn snapshot_after_long_run(&mut self) {
        let thread = &self.machine.thread;
        let Some(run) = thread.run.as_ref().filter(|run| thread.next_seq - run.seq >= LONG_RUN) else { return };
        let has_answered =
            run.end.as_ref().is_some_and(|end| matches!(end.status, RunStatus::Success | RunStatus::Partial));
        if has_answered && thread.open_calls().next().is_none() && !self.threads.is_ephemeral() {
            self.save_snapshot(self.machine.snapshot(run.settings().shown_history()), thread.next_seq).await;
        }
    }

    async fn save_snapshot(&mut self, snapshot: Option<String>, position: u64) {
        let Some(snapshot) = snapshot else { return };
        match self.threads.journal().save_snapshot(&self.thread_id, &snapshot).await {
            Ok(()) => self.machine.snapshot_at = position,
            Err(error) => tracing::warn!(thread = %self.thread_id, %error, "a snapshot was not saved"),
        }
    }

    /// Applies what others have written since, and says whether that may change the next move.
    ///
    /// Others may write config, state, answers, signals and the inbox. Any other record means that another process has
    /// the run now, and `conflict` is returned.
    async fn catch_up(&mut self, conflict: Error) -> Result<bool> {
        use Entry::{
            AnsweredAside, ConfigSet, Dismissed, Received, Resolved, RunLeft, Signalled, Skipped, StateSet,
            StopRequested,
        };
        let missed = self.threads.journal().read(&self.thread_id, self.machine.thread.next_seq, usize::MAX).await?;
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
        let was_unused = !self.machine.thread.past.is_used;
        missed.iter().try_for_each(|record| self.machine.apply(record))?;
        Ok(missed.iter().any(is_answer) || was_unused && self.machine.thread.past.is_used)
    }

    /// Copies an ephemeral journal, which holds this thread and its children's, to `threads`.
    pub(super) async fn keep_in(&self, threads: &Threads) -> Result<()> {
        let ephemeral = self.threads.journal();
        if Arc::ptr_eq(ephemeral, threads.journal()) {
            return Ok(());
        }
        for thread in ephemeral.list(&ThreadQuery::page(0, usize::MAX)).await? {
            threads.journal().append(&thread.id, &ephemeral.read_all(&thread.id).await?).await?;
        }
        Ok(())
    }
}
