//! Stores a reply, or a tool's end, in one append with the move that follows from it. That halves the syncs of a step.
//!
//! The state takes a staged record at once, so that the next move can be chosen. Until the record is stored, no event
//! leaves and nothing is waited for.

use art_core::{
    ErrorKind, Result, ToolKind,
    journal::{Lane, Record},
};

use super::{Driver, IfAnswered};
use crate::{
    RunEvent,
    decide::{Entries, Move},
    kinds::Machine,
    request::RunOverrides,
    state::OpenCall,
};

pub(super) struct Staging {
    records: Vec<Record>,
    /// Set once another writer has come between. Undoing staged records means reading the run again, so after that
    /// nothing more is staged.
    is_given_up: bool,
    /// Whether the run waits for a reader at each event, and may be dropped there. A call's start is then not stored
    /// with the reply, or a call that never ran would be left with an unknown outcome.
    is_paced_by_reader: bool,
}

impl Staging {
    pub(super) fn new(overrides: &RunOverrides) -> Self {
        Self {
            records: Vec::new(),
            is_given_up: false,
            is_paced_by_reader: overrides.is_watched && !overrides.is_detailed,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }
}

impl Driver {
    /// Has `entries` stored with the next move, which must be chosen straight after this.
    pub(super) async fn stage(&mut self, entries: Entries) -> Result<()> {
        if self.staging.is_given_up || !self.hooks.is_empty() {
            return self.write(entries).await;
        }
        let records = self.log.records_of(entries);
        self.apply_records(&records)?;
        self.staging.records.extend(records);
        Ok(())
    }

    /// Whether `next` makes an append before it waits for anything, so that the staged records can go with that.
    pub(super) fn can_join_staged(&self, next: &Move) -> bool {
        match next {
            Move::Write(_) | Move::Ask(_) => true,
            Move::RunTools { lane, count } => {
                !self.staging.is_paced_by_reader && self.are_admitted_at_once(lane, *count)
            }
            Move::EnterWorkflow | Move::Stop => false,
        }
    }

    fn are_admitted_at_once(&self, lane: &Lane, count: usize) -> bool {
        let (Some(tools), Some(exchange)) = (&self.agent.parts.tools, self.log.machine.thread.exchange(lane)) else {
            return false;
        };
        let is_quick = |OpenCall { call, .. }: &OpenCall| {
            exchange.tool(call.name()).is_some_and(|spec| spec.kind == ToolKind::Plain)
                && tools.admits_at_once(call, &self.context)
        };
        exchange.progress.open.iter().take(count).all(is_quick)
    }

    /// Stores what is staged, and `entries` with it. If another writer has come first, it stores only what is staged,
    /// and gives `false`.
    pub(super) async fn write_with_staged(&mut self, entries: Entries) -> Result<bool> {
        let mut records = std::mem::take(&mut self.staging.records);
        let staged = records.len();
        records.extend(self.log.records_of(entries));
        let Err(error) = self.log.threads.append(&self.log.thread_id, &records).await else {
            if records.len() > staged {
                self.apply_records(&records[staged..])?;
            }
            return Ok(true);
        };
        records.truncate(staged);
        let outcome = match Box::pin(self.take_back(&records)).await {
            Ok(()) if error.kind() == ErrorKind::Conflict => Box::pin(self.store_after_others(records)).await,
            _ => Err(error),
        };
        if outcome.is_err() {
            self.outbox
                .retain(|event| matches!(event, RunEvent::Text(_) | RunEvent::Thinking(_) | RunEvent::TurnEnded));
        }
        outcome?;
        Ok(false)
    }

    async fn take_back(&mut self, staged: &[Record]) -> Result<()> {
        self.staging.is_given_up = true;
        let stored = self.log.machine.thread.next_seq - staged.len() as u64;
        self.log.machine = Machine::load_until(&**self.log.threads.journal(), &self.log.thread_id, stored).await?;
        Ok(())
    }

    /// The meter and the outbox have had these records already, under their earlier numbers.
    async fn store_after_others(&mut self, staged: Vec<Record>) -> Result<()> {
        let expected = self.log.machine.thread.next_seq;
        let records = self.log.append_records(staged, IfAnswered::Append).await?.unwrap_or_default();
        let came_between = self.log.machine.thread.next_seq - expected;
        for event in &mut self.outbox {
            if let RunEvent::Position(position) = event {
                *position += came_between;
            }
        }
        records.iter().try_for_each(|record| self.log.machine.apply(record))
    }
}
