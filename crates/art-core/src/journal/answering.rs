//! Reading and answering a thread's waits without running it.

use async_trait::async_trait;
use serde_json::Value;

use super::{
    Decision, Entry, Journal, Record, Resolution, RunStatus, Signal, Suspension, ThreadFilter, ThreadQuery,
    ThreadStatus, ThreadSummary, listing,
};
use crate::{Error, ErrorKind, Result, ThreadId};

/// What every [`Journal`] can do on top of the port.
#[async_trait]
pub trait JournalExt: Journal {
    /// All of a thread's records.
    async fn read_all(&self, thread: &ThreadId) -> Result<Vec<Record>> {
        self.read(thread, 0, usize::MAX).await
    }

    /// One page of threads, each with its true [`status`](Self::status), which is also what `filter` looks at.
    async fn threads(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        listing::threads(self, filter, query).await
    }

    /// The status of `thread`, or [`Interrupted`](ThreadStatus::Interrupted) if no process holds its running run.
    async fn status(&self, thread: &ThreadSummary) -> Result<ThreadStatus> {
        listing::status(self, thread).await
    }

    /// The thread's open waits, oldest first, with those of its children.
    async fn suspensions(&self, thread: &ThreadId) -> Result<Vec<Suspension>> {
        let records = open_waits(self, &existing(self, thread).await?).await?;
        Ok(records.iter().filter_map(wait_in).cloned().collect())
    }

    /// Answers the open suspension `id` without running anything; resuming the thread then acts on the answer.
    ///
    /// Of several callers one wins. The others get [`InvalidState`](ErrorKind::InvalidState).
    async fn resolve(&self, thread: &ThreadId, id: &str, decision: Decision) -> Result<Record> {
        loop {
            let summary = answerable(self, thread).await?;
            let open = match summary.waits.get(id) {
                Some(&seq) => self.read(thread, seq, 1).await?,
                None => open_waits(self, &summary).await?,
            };
            let Some((record, wait)) = find(&open, |wait| wait.id == id) else {
                let ids: Vec<_> = open.iter().filter_map(wait_in).map(|wait| wait.id.as_str()).collect();
                return Err(match ids.join(", ").as_str() {
                    "" => refusal(thread, "is not waiting for a decision"),
                    ids => refusal(thread, &format!("is waiting for a decision on {ids}, not on {id}")),
                });
            };
            wait.check(&decision)?;
            let record = resolution(&summary, record, Resolution::new(wait, decision.clone()));
            if try_append(self, thread, &record).await? {
                return Ok(record);
            }
        }
    }

    /// Sends a signal to the thread's run, without running anything. It ends the wait for that signal, or is kept
    /// until the run or one of its children waits for it.
    async fn signal(&self, thread: &ThreadId, name: &str, value: Value) -> Result<Record> {
        use {RunStatus::*, ThreadStatus::*};
        loop {
            let summary = answerable(self, thread).await?;
            if !matches!(summary.status, Running | Stopped(Suspended | Cancelled | Error)) {
                return Err(refusal(thread, "has no run that could take a signal"));
            }
            let open = open_waits(self, &summary).await?;
            let record = match find(&open, |wait| wait.signal.as_deref() == Some(name)) {
                Some((record, wait)) => {
                    resolution(&summary, record, Resolution::new(wait, Decision::answer(value.clone())))
                }
                None => {
                    Record::new(summary.records, Entry::Signalled(Signal { name: name.into(), value: value.clone() }))
                }
            };
            if try_append(self, thread, &record).await? {
                return Ok(record);
            }
        }
    }
}

impl<J: Journal + ?Sized> JournalExt for J {}

async fn existing(journal: &(impl Journal + ?Sized), thread: &ThreadId) -> Result<ThreadSummary> {
    journal.summary(thread).await?.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("no thread {thread}")))
}

/// A child's wait stands in each thread above it too. Were it answered in two of them, both answers would count.
async fn answerable(journal: &(impl Journal + ?Sized), thread: &ThreadId) -> Result<ThreadSummary> {
    let summary = existing(journal, thread).await?;
    match &summary.parent {
        Some(parent) => Err(refusal(thread, &format!("is a child's; answer through its parent, thread {parent}"))),
        None => Ok(summary),
    }
}

async fn open_waits(journal: &(impl Journal + ?Sized), summary: &ThreadSummary) -> Result<Vec<Record>> {
    let mut seqs: Vec<_> = summary.waits.values().copied().chain(summary.open_suspension).collect();
    seqs.sort_unstable();
    seqs.dedup();
    let mut records = Vec::new();
    for seq in seqs {
        records.extend(journal.read(&summary.id, seq, 1).await?);
    }
    Ok(records)
}

fn wait_in(record: &Record) -> Option<&Suspension> {
    if let Entry::Suspended(wait) = record.entry() { Some(wait) } else { None }
}

fn find(records: &[Record], is_wanted: impl Fn(&Suspension) -> bool) -> Option<(&Record, &Suspension)> {
    records.iter().filter_map(|record| Some((record, wait_in(record)?))).find(|(_, wait)| is_wanted(wait))
}

fn resolution(summary: &ThreadSummary, wait: &Record, resolution: Resolution) -> Record {
    let mut record = Record::new(summary.records, Entry::Resolved(resolution));
    record.trace_id.clone_from(&wait.trace_id);
    record.lane.clone_from(&wait.lane);
    record
}

/// `false` if another writer came first.
async fn try_append(journal: &(impl Journal + ?Sized), thread: &ThreadId, record: &Record) -> Result<bool> {
    match journal.append(thread, std::slice::from_ref(record)).await {
        Err(error) if error.kind() == ErrorKind::Conflict => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn refusal(thread: &ThreadId, why: &str) -> Error {
    Error::new(ErrorKind::InvalidState, format!("thread {thread} {why}"))
}
