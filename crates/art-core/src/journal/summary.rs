//! What a list of threads shows of each.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Entry, Lane, Record, RunStatus, Timestamp};
use crate::{Error, ErrorKind, Result, Role, ThreadId};

const TITLE_CHARS: usize = 120;

/// A thread at a glance. A store keeps it beside the records, so that listing reads no record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ThreadSummary {
    /// The thread.
    pub id: ThreadId,
    /// The beginning of its first question.
    pub title: String,
    /// Where its last run stands.
    pub status: ThreadStatus,
    /// How many records it has, which is also the next sequence number.
    pub records: u64,
    /// The record that started its last run.
    #[serde(default)]
    pub last_run: Option<u64>,
    /// The last record that holds a whole plan.
    #[serde(default)]
    pub last_plan: Option<u64>,
    /// For each todo item of that plan that has changed, the record of its last change.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub item_changes: BTreeMap<String, u64>,
    /// The record of its first open suspension.
    #[serde(default)]
    pub open_suspension: Option<u64>,
    /// The records of its open waits by their ids, but for one that [stops the run](super::Suspension::stops_the_run).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) waits: BTreeMap<String, u64>,
    /// The name of the agent that has its last run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The parent's thread, if its last run is a child.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<ThreadId>,
    /// When its first record was written.
    pub created_at: Timestamp,
    /// When its last record was written.
    pub updated_at: Timestamp,
}

/// Where a thread's last run stands. In JSON it is one word: `idle`, `running`, or a [`RunStatus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThreadStatus {
    /// It has had no run.
    Idle,
    /// A run is open: it is going on, or it was interrupted and can be resumed.
    Running,
    /// The run has ended, or is suspended.
    #[serde(untagged)]
    Stopped(RunStatus),
}

impl fmt::Display for ThreadStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl ThreadSummary {
    /// The summary of a thread without records.
    pub fn new(id: ThreadId) -> Self {
        Self {
            id,
            title: String::new(),
            status: ThreadStatus::Idle,
            records: 0,
            last_run: None,
            last_plan: None,
            item_changes: BTreeMap::new(),
            open_suspension: None,
            waits: BTreeMap::new(),
            agent: None,
            parent: None,
            created_at: Timestamp::default(),
            updated_at: Timestamp::default(),
        }
    }

    /// For stores: checks that `records` continue the thread, and brings the summary up to date with them.
    /// On an error the summary is unchanged, and nothing may be stored.
    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        if self.id.as_str().is_empty() {
            return Err(Error::new(ErrorKind::InvalidConfig, "a thread id cannot be empty"));
        }
        if let Some((next, record)) = (self.records..).zip(records).find(|(next, record)| record.seq != *next) {
            let fault = format!("its next record is {next}, not {}", record.seq);
            return Err(Error::new(ErrorKind::Conflict, format!("thread {} has another writer: {fault}", self.id)));
        }
        records.iter().for_each(|record| self.apply(record));
        Ok(())
    }

    fn apply(&mut self, record: &Record) {
        if record.seq == 0 {
            self.created_at = record.at;
        }
        self.records = record.seq + 1;
        self.updated_at = record.at;
        match record.entry() {
            Entry::RunStarted(start) => {
                self.status = ThreadStatus::Running;
                self.last_run = Some(record.seq);
                self.agent.clone_from(&start.name);
                self.parent = start.parent.as_ref().map(|parent| parent.thread_id.clone());
            }
            Entry::HandedOff(start) => self.agent.clone_from(&start.name),
            Entry::RunResumed => self.go_on(),
            Entry::Resolved(resolution) => {
                self.waits.remove(&resolution.suspension);
                self.go_on();
            }
            Entry::Suspended(wait) if wait.stops_the_run() => {
                self.status = ThreadStatus::Stopped(RunStatus::Suspended);
                self.open_suspension = Some(record.seq);
            }
            Entry::Suspended(wait) => {
                self.waits.insert(wait.id.clone(), record.seq);
                self.open_suspension.get_or_insert(record.seq);
            }
            Entry::RunSuspended => self.status = ThreadStatus::Stopped(RunStatus::Suspended),
            Entry::RunEnded(end) => {
                self.status = ThreadStatus::Stopped(end.status);
                self.open_suspension = None;
                self.waits.clear();
            }
            Entry::Planned(plan) => {
                self.last_plan = Some(record.seq);
                self.item_changes.retain(|id, _| plan.items.iter().any(|item| item.id == *id));
            }
            Entry::ItemChanged(change) => {
                self.item_changes.insert(change.id.clone(), record.seq);
            }
            Entry::Message(saved)
                if self.title.is_empty() && record.lane == Lane::Main && saved.message.role() == Role::User =>
            {
                let text = saved.message.text();
                let spaced = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
                self.title = spaced.flat_map(str::chars).take(TITLE_CHARS).collect();
            }
            _ => {}
        }
    }

    fn go_on(&mut self) {
        self.status = ThreadStatus::Running;
        self.open_suspension = self.waits.values().min().copied();
    }
}
