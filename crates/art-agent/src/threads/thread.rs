//! Reads and writes one thread outside of its runs, or beside them.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use art_core::{
    Error, ErrorKind, Result, Role, ThreadId,
    journal::{
        AgentState, Decision, Entry, Journal, JournalExt, Plan, Record, Resolution, RunStart, Suspension, ThreadConfig,
        Timestamp,
    },
};

use super::{Filter, HistoryMessage, Observation, ObservationKind, Threads};

/// What becomes of [`Thread::edit_state`] when a run stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StateSaving {
    /// The edits are dropped. Only [`Thread::set_state`] saves.
    #[default]
    Explicit,
    /// They are saved, however the run stops, if the state differs from the stored one.
    Implicit,
}

/// Unsaved edits by thread: the state as it was loaded, and as it is now.
pub(super) type Drafts = Mutex<HashMap<ThreadId, (AgentState, AgentState)>>;

/// One thread. Reading it fails if it does not exist; writing creates it.
#[derive(Clone, Debug)]
pub struct Thread {
    pub(super) threads: Threads,
    pub(super) id: ThreadId,
}

impl Thread {
    /// Its id.
    pub fn id(&self) -> &ThreadId {
        &self.id
    }

    /// All its records.
    pub async fn records(&self) -> Result<Vec<Record>> {
        let records = self.threads.journal.read_all(&self.id).await?;
        if records.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, format!("there is no thread {}", self.id)));
        }
        Ok(records)
    }

    /// Its records as JSON lines, which art-testkit replays and [`Record::from_json`] reads.
    pub async fn export(&self) -> Result<String> {
        self.records().await?.iter().map(|record| Ok(record.to_json()? + "\n")).collect()
    }

    /// Its messages, oldest first.
    pub async fn history(&self, filter: Filter<Role>) -> Result<Vec<HistoryMessage>> {
        self.read(filter, HistoryMessage::from_record, |it| it.role).await
    }

    /// Its observations, oldest first.
    pub async fn observations(&self, filter: Filter<ObservationKind>) -> Result<Vec<Observation>> {
        self.read(filter, Observation::from_record, |it| it.kind).await
    }

    /// Its plan and todo list, if a PES agent has made one.
    pub async fn plan(&self) -> Result<Option<Plan>> {
        let records = self.records().await?;
        let mut plan = Plan::default();
        records.iter().for_each(|record| plan.apply(record));
        Ok(records.iter().any(|record| matches!(record.entry(), Entry::Planned(_))).then_some(plan))
    }

    /// How its last run was started.
    pub async fn last_run(&self) -> Result<Option<RunStart>> {
        Ok(latest(&self.records().await?, |entry| if let Entry::RunStarted(it) = entry { Some(it) } else { None }))
    }

    /// What its run waits for, if it is suspended.
    pub async fn suspension(&self) -> Result<Option<Suspension>> {
        Ok(open_suspension(&self.records().await?).map(|(_, suspension)| suspension.clone()))
    }

    /// Its config. What that leaves unset follows the agent.
    pub async fn config(&self) -> Result<ThreadConfig> {
        Ok(stored_config(&self.records().await?))
    }

    /// Changes its config for later runs. If another writer comes first, `change` is called again on their config.
    pub async fn update_config(&self, mut change: impl FnMut(&mut ThreadConfig) + Send) -> Result<()> {
        self.write(|records| {
            let mut config = stored_config(records);
            change(&mut config);
            Some(Record::new(0, Entry::ConfigSet(config)))
        })
        .await
    }

    /// Lets later runs use a tool, or stops them from it.
    pub async fn set_tool_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        self.update_config(|config| {
            let lists = [(Some(&mut config.disabled_tools), !enabled), (config.enabled_tools.as_mut(), enabled)];
            for (list, belongs) in lists.into_iter().filter_map(|(list, belongs)| Some((list?, belongs))) {
                list.retain(|listed| !listed.eq_ignore_ascii_case(name));
                list.extend(belongs.then(|| name.to_owned()));
            }
        })
        .await
    }

    /// Its agent state, with any unsaved edits. Before any is set, the data is `null`.
    pub async fn state(&self) -> Result<AgentState> {
        let edited = self.drafts().get(&self.id).map(|(_, edited)| edited.clone());
        match edited {
            Some(state) => Ok(state),
            None => Ok(stored_state(&self.records().await?)),
        }
    }

    /// Saves its agent state at once.
    pub async fn set_state(&self, state: AgentState) -> Result<()> {
        self.write(|_| Some(Record::new(0, Entry::StateSet(state.clone())))).await?;
        self.drafts().remove(&self.id);
        Ok(())
    }

    /// Edits its agent state in memory, such as from a tool. See [`StateSaving`] for when that is saved.
    pub async fn edit_state(&self, edit: impl FnOnce(&mut AgentState) + Send) -> Result<()> {
        let stored = stored_state(&self.threads.journal.read_all(&self.id).await?);
        edit(&mut self.drafts().entry(self.id.clone()).or_insert_with(|| (stored.clone(), stored)).1);
        Ok(())
    }

    pub(crate) fn take_edited_state(&self) -> Option<AgentState> {
        self.drafts().remove(&self.id).and_then(|(loaded, edited)| (edited != loaded).then_some(edited))
    }

    /// While this process lives, the timeout is recorded when it is due. Otherwise the next to touch the run does it.
    pub(crate) fn expire_in_time(self, suspension: Suspension) {
        let Some(due) = suspension.expires_at else { return };
        tokio::spawn(async move {
            tokio::time::sleep(due.since(Timestamp::now())).await;
            let expire = |records: &[Record]| {
                let (open, _) = open_suspension(records).filter(|(_, open)| open.id == suspension.id)?;
                let mut overdue = suspension.clone();
                overdue.expires_at = Some(Timestamp::default());
                let mut record = Record::new(0, Entry::Resolved(Resolution::new(&overdue, Decision::deny())));
                (record.trace_id, record.lane) = (open.trace_id.clone(), open.lane.clone());
                Some(record)
            };
            if let Err(error) = self.write(expire).await {
                tracing::warn!(thread = %self.id, %error, "the timeout of a suspension could not be recorded");
            }
        });
    }

    fn drafts(&self) -> MutexGuard<'_, HashMap<ThreadId, (AgentState, AgentState)>> {
        self.threads.drafts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read<T, K: PartialEq>(
        &self,
        filter: Filter<K>,
        derive: fn(&ThreadId, &Record) -> Vec<T>,
        kind: fn(&T) -> K,
    ) -> Result<Vec<T>> {
        let records = self.records().await?;
        let items = records.iter().filter(|it| filter.takes_time(it.at)).flat_map(|it| derive(&self.id, it));
        Ok(filter.keep_newest(items.filter(|item| filter.takes_kind(&kind(item))).collect()))
    }

    /// Appends what `make` makes of the thread as it is, again if another writer comes first.
    async fn write(&self, mut make: impl FnMut(&[Record]) -> Option<Record>) -> Result<()> {
        let mut records = self.threads.journal.read_all(&self.id).await?;
        loop {
            let Some(mut record) = make(&records) else { return Ok(()) };
            record.seq = records.len() as u64;
            match self.threads.append(&self.id, &[record]).await {
                Err(conflict) if conflict.kind() == ErrorKind::Conflict => {
                    let missed = self.threads.journal.read(&self.id, records.len() as u64, usize::MAX).await?;
                    if missed.is_empty() {
                        return Err(conflict);
                    }
                    records.extend(missed);
                }
                stored => return stored,
            }
        }
    }
}

fn latest<T: Clone>(records: &[Record], pick: impl Fn(&Entry) -> Option<&T>) -> Option<T> {
    records.iter().rev().find_map(|record| pick(record.entry())).cloned()
}

fn stored_config(records: &[Record]) -> ThreadConfig {
    latest(records, |entry| if let Entry::ConfigSet(it) = entry { Some(it) } else { None }).unwrap_or_default()
}

fn stored_state(records: &[Record]) -> AgentState {
    latest(records, |entry| if let Entry::StateSet(it) = entry { Some(it) } else { None }).unwrap_or_default()
}

fn open_suspension(records: &[Record]) -> Option<(&Record, &Suspension)> {
    let bears_on_it =
        |it: &&Record| matches!(it.entry(), Entry::Suspended(_) | Entry::Resolved(_) | Entry::RunEnded(_));
    let record = records.iter().rev().find(bears_on_it)?;
    if let Entry::Suspended(suspension) = record.entry() { Some((record, suspension)) } else { None }
}
