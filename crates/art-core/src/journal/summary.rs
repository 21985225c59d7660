//! What a list of threads shows of each.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Delivery, Entry, Lane, Record, RunStatus, Suspension, Timestamp};
use crate::{Error, ErrorKind, Message, Result, Role, ThreadId, TraceId};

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
    /// The parent's thread, if it is a child's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<ThreadId>,
    /// The end user who began it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// How often its open run has been started or taken over since it last got something done.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub attempts: u32,
    /// Whether somebody has asked for its open run to be cancelled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_told_to_stop: bool,
    /// The part of [`due_at`](Self::due_at) that the status does not show. It is stored, so that SQL can index it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wakes_at: Option<Timestamp>,
    /// The deadlines of its open waits, by their ids.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    deadlines: BTreeMap<String, Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inbox: Vec<Pending>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_aside: bool,
    /// When its first record was written.
    pub created_at: Timestamp,
    /// When its last record was written.
    pub updated_at: Timestamp,
}

/// A message of the inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pending {
    id: TraceId,
    seq: u64,
    delivery: Delivery,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// Where a thread's last run stands. In JSON it is one word: `idle`, `running`, `interrupted`, or a [`RunStatus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThreadStatus {
    /// It has had no run.
    Idle,
    /// A run is open. A store says this also of one that was interrupted.
    Running,
    /// A run is open, and no process holds it. Only [`JournalExt::status`](super::JournalExt::status) and
    /// [`threads`](super::JournalExt::threads) say this.
    Interrupted,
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
            user: None,
            attempts: 0,
            is_told_to_stop: false,
            wakes_at: None,
            deadlines: BTreeMap::new(),
            inbox: Vec::new(),
            is_aside: false,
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
        for record in records {
            self.apply_to_inbox(record);
            self.count_attempts(record);
            self.apply(record);
        }
        self.wakes_at = self.next_wake();
        Ok(())
    }

    /// From when a host has something to do here: go on with an open run, act on a deadline, or take a message from
    /// the inbox. A child is never due, since its parent runs it.
    pub fn due_at(&self) -> Option<Timestamp> {
        match self.status {
            _ if self.parent.is_some() => None,
            ThreadStatus::Running | ThreadStatus::Interrupted => Some(Timestamp::default()),
            _ => self.wakes_at,
        }
    }

    /// Whether its last run has not ended: it is running, interrupted or suspended.
    pub fn has_open_run(&self) -> bool {
        use ThreadStatus::{Interrupted, Running, Stopped};
        matches!(self.status, Running | Interrupted | Stopped(RunStatus::Suspended))
    }

    /// Fails as if the thread did not exist, unless `user` began it or nobody has yet.
    #[doc(hidden)]
    pub fn check_owner(&self, user: Option<&str>) -> Result<()> {
        let is_unused = self.last_run.is_none() && self.agent.is_none();
        if is_unused || self.user.as_deref() == user {
            return Ok(());
        }
        Err(Error::new(ErrorKind::NotFound, format!("there is no thread {}", self.id)))
    }

    /// The records of the messages in its inbox, oldest first.
    #[doc(hidden)]
    pub fn inbox_records(&self) -> impl Iterator<Item = u64> {
        self.inbox.iter().map(|pending| pending.seq)
    }

    /// The ids of the messages in its inbox, oldest first.
    pub fn inbox(&self) -> impl ExactSizeIterator<Item = &TraceId> {
        self.inbox.iter().map(|pending| &pending.id)
    }

    /// The record of the message in its inbox that can have a run now.
    #[doc(hidden)]
    pub fn next_message(&self) -> Option<u64> {
        let first = |delivery| self.inbox.iter().find(|pending| pending.delivery == delivery);
        let next = match self.status {
            ThreadStatus::Stopped(RunStatus::Suspended) => first(Delivery::Aside),
            _ if self.has_open_run() => None,
            _ => first(Delivery::Interrupt).or(self.inbox.first()),
        };
        next.map(|pending| pending.seq)
    }

    fn next_wake(&self) -> Option<Timestamp> {
        if self.is_told_to_stop || self.next_message().is_some() {
            return Some(Timestamp::default());
        }
        self.deadlines.values().min().copied()
    }

    fn apply_to_inbox(&mut self, record: &Record) {
        let left = match record.entry() {
            Entry::Received(received) => {
                self.inbox.push(Pending { id: received.id.clone(), seq: record.seq, delivery: received.delivery });
                self.is_told_to_stop |= received.delivery == Delivery::Interrupt && self.has_open_run();
                None
            }
            Entry::RunStarted(_) => record.trace_id.as_ref(),
            Entry::Steered(steering) => Some(&steering.id),
            Entry::AnsweredAside(aside) => Some(&aside.id),
            Entry::Dismissed(dismissal) => Some(&dismissal.id),
            _ => None,
        };
        if let Some(id) = left {
            self.inbox.retain(|pending| pending.id != *id);
        }
    }

    /// A reply does not reset the count, since a model may keep asking for the call that kills its process.
    fn count_attempts(&mut self, record: &Record) {
        self.attempts = match record.entry() {
            Entry::RunStarted(_) | Entry::StepFinished(_) | Entry::ChildSpent(_) => 1,
            Entry::ToolFinished(end) if end.output.is_success() => 1,
            Entry::RunResumed => self.attempts.saturating_add(1),
            Entry::RunEnded(_) | Entry::RunSuspended | Entry::Suspended(_) | Entry::RunLeft => 0,
            _ => self.attempts,
        };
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
                self.user = self.user.take().or_else(|| start.user_id.clone());
                self.is_told_to_stop = false;
                if !self.is_aside {
                    self.parent = start.parent.as_ref().map(|parent| parent.thread_id.clone());
                }
            }
            Entry::Received(received) if self.last_run.is_none() && self.agent.is_none() => {
                self.agent = Some(received.agent.clone());
                self.user.clone_from(&received.user_id);
                self.take_title(&received.message);
            }
            Entry::StopRequested => self.is_told_to_stop = self.has_open_run(),
            Entry::Forked(fork) => {
                self.created_at = record.at;
                self.inbox.clear();
                self.is_aside = fork.is_aside;
                self.parent = fork.is_aside.then(|| fork.from.clone());
            }
            Entry::HandedOff(start) => self.agent.clone_from(&start.name),
            Entry::RunResumed => self.go_on(),
            Entry::Resolved(resolution) => {
                self.waits.remove(&resolution.suspension);
                self.deadlines.remove(&resolution.suspension);
                self.go_on();
            }
            Entry::Suspended(wait) => self.begin_wait(record.seq, wait),
            Entry::RunSuspended => self.status = ThreadStatus::Stopped(RunStatus::Suspended),
            Entry::RunEnded(end) => {
                self.status = ThreadStatus::Stopped(end.status);
                self.open_suspension = None;
                self.waits.clear();
                self.deadlines.clear();
                self.is_told_to_stop = false;
            }
            Entry::Planned(plan) => {
                self.last_plan = Some(record.seq);
                self.item_changes.retain(|id, _| plan.items.iter().any(|item| item.id == *id));
            }
            Entry::ItemChanged(change) => {
                self.item_changes.insert(change.id.clone(), record.seq);
            }
            Entry::Message(saved) if record.lane == Lane::Main => self.take_title(&saved.message),
            _ => {}
        }
    }

    fn take_title(&mut self, message: &Message) {
        if self.title.is_empty() && message.role() == Role::User {
            let text = message.question();
            let spaced = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
            self.title = spaced.flat_map(str::chars).take(TITLE_CHARS).collect();
        }
    }

    fn begin_wait(&mut self, seq: u64, wait: &Suspension) {
        if let Some(deadline) = wait.expires_at {
            self.deadlines.insert(wait.id.clone(), deadline);
        }
        if wait.stops_the_run() {
            self.status = ThreadStatus::Stopped(RunStatus::Suspended);
            self.open_suspension = Some(seq);
        } else {
            self.waits.insert(wait.id.clone(), seq);
            self.open_suspension.get_or_insert(seq);
        }
    }

    fn go_on(&mut self) {
        self.status = ThreadStatus::Running;
        self.open_suspension = self.waits.values().min().copied();
    }
}
