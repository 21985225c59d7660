//! Reads a thread from its snapshot on, so that a turn costs what is new.
//!
//! A snapshot lies between two runs. It is a cache: whatever is wrong with it, the records are read instead.

use art_core::{Result, ThreadId, journal::Journal};
use serde::{Deserialize, Serialize};

use super::{Machine, pes::Pes};
use crate::state::CarriedState;

/// Only the release that made a snapshot uses it. The number rises whenever the same records give another state.
const MADE_BY: &str = concat!(env!("CARGO_PKG_VERSION"), "/1");

/// The records that are held at once while a thread is read.
const PAGE: u64 = 1_000;

/// A thread with fewer records for each message that is still shown would only be stored twice.
const RECORDS_PER_MESSAGE: u64 = 4;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    made_by: String,
    thread: CarriedState,
    pes: Pes,
}

impl Machine {
    /// The whole thread, but perhaps without its last run, if that has ended.
    pub(crate) async fn load(journal: &dyn Journal, thread: &ThreadId) -> Result<Self> {
        Self::load_until(journal, thread, u64::MAX).await
    }

    /// The same for the thread's first `length` records.
    pub(crate) async fn load_until(journal: &dyn Journal, thread: &ThreadId, length: u64) -> Result<Self> {
        if let Some(mut machine) = Self::at_snapshot(journal, thread).await.filter(|it| it.snapshot_at <= length)
            && machine.read_on(journal, thread, length).await.is_ok()
        {
            return Ok(machine);
        }
        Self::load_without_snapshot(journal, thread, length).await
    }

    pub(crate) async fn load_without_snapshot(journal: &dyn Journal, thread: &ThreadId, length: u64) -> Result<Self> {
        let mut machine = Self::default();
        machine.read_on(journal, thread, length).await?;
        Ok(machine)
    }

    pub(crate) async fn at_snapshot(journal: &dyn Journal, thread: &ThreadId) -> Option<Self> {
        let snapshot: Snapshot = serde_json::from_str(&journal.snapshot(thread).await.ok()??).ok()?;
        if snapshot.made_by != MADE_BY {
            return None;
        }
        let mut machine = Self { thread: snapshot.thread.into(), pes: snapshot.pes, snapshot_at: 0 };
        machine.snapshot_at = machine.thread.next_seq;
        // It may have been saved just as its thread was replaced by another of the same name.
        let last = journal.read(thread, machine.snapshot_at.checked_sub(1)?, 1).await.ok()?.pop()?;
        (last.at == machine.thread.last_at).then_some(machine)
    }

    /// A snapshot for a next run that is shown `history_limit` messages, if that would spare it much. The last run
    /// must be over for good.
    pub(crate) fn snapshot(&self, history_limit: usize) -> Option<String> {
        if self.thread.main.carried_messages(history_limit) as u64 * RECORDS_PER_MESSAGE > self.thread.next_seq {
            return None;
        }
        let snapshot =
            Snapshot { made_by: MADE_BY.into(), thread: self.thread.carried(history_limit), pes: self.pes.carried() };
        serde_json::to_string(&snapshot).ok()
    }

    async fn read_on(&mut self, journal: &dyn Journal, thread: &ThreadId, length: u64) -> Result<()> {
        while self.thread.next_seq < length {
            let wanted = PAGE.min(length - self.thread.next_seq) as usize;
            let records = journal.read(thread, self.thread.next_seq, wanted).await?;
            records.iter().try_for_each(|record| self.apply(record))?;
            if records.len() < wanted {
                break;
            }
        }
        Ok(())
    }
}
