//! Reads and writes one thread outside of its runs, or beside them.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use art_core::{
    Error, ErrorKind, Result, Role, ThreadId, TraceId,
    journal::{AgentState, Entry, Journal, JournalExt, Plan, Record, RunStart, StepStart, Suspension, ThreadConfig},
};
use serde_json::{Value, json};

use super::{Filter, HistoryMessage, Observation, ObservationKind, Threads};
use crate::{
    json::is_too_deep,
    kinds::Machine,
    state::{ThreadState, key_used_by},
};

/// What a run does with the edits of [`Thread::edit_state`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StateSaving {
    /// It drops them when it stops. Only [`Thread::set_state`] saves.
    #[default]
    Explicit,
    /// It saves them with each tool's result, and when it stops in any way.
    Implicit,
}

/// Unsaved edits by thread: the state as it is stored, and as it is now.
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
            return Err(self.missing());
        }
        Ok(records)
    }

    /// Its records as JSON lines, which art-testkit replays and [`Record::from_json`] reads.
    pub async fn export(&self) -> Result<String> {
        json_lines(&self.records().await?)
    }

    /// Its [`export`](Self::export), then that of each child at any depth, after a line `{"thread": ID}`. This is the
    /// file from which art-testkit replays a team.
    pub async fn export_with_children(&self) -> Result<String> {
        let records = self.records().await?;
        let mut export = json_lines(&records)?;
        let mut pending: VecDeque<_> = children(&records).collect();
        let mut seen = HashSet::from([self.id.clone()]);
        while let Some(child) = pending.pop_front() {
            // A child that was resumed has been started more than once.
            if !seen.insert(child.clone()) {
                continue;
            }
            let records = self.threads.journal.read_all(&child).await?;
            // The link is stored first, so a crash can leave a child without records.
            if !records.is_empty() {
                export += &format!("{}\n{}", json!({ "thread": child }), json_lines(&records)?);
                pending.extend(children(&records));
            }
        }
        Ok(export)
    }

    /// Its messages, oldest first.
    pub async fn history(&self, filter: Filter<Role>) -> Result<Vec<HistoryMessage>> {
        let records = self.records().await?;
        let mut messages = self.read(&records, filter, HistoryMessage::from_record, |it| it.role);
        HistoryMessage::apply_substitutes(&mut messages, &records);
        Ok(messages)
    }

    /// Its observations, oldest first.
    pub async fn observations(&self, filter: Filter<ObservationKind>) -> Result<Vec<Observation>> {
        Ok(self.read(&self.records().await?, filter, Observation::from_record, |it| it.kind))
    }

    /// Its plan and todo list, if a PES agent has made one.
    pub async fn plan(&self) -> Result<Option<Plan>> {
        let records = self.records().await?;
        let mut plan = Plan::default();
        for record in &records {
            plan.apply(record);
        }
        Ok(records.iter().any(|record| matches!(record.entry(), Entry::Planned(_))).then_some(plan))
    }

    /// How its last run was started.
    pub async fn last_run(&self) -> Result<Option<RunStart>> {
        let summary = self.threads.journal.summary(&self.id).await?.ok_or_else(|| self.missing())?;
        let Some(seq) = summary.last_run else { return Ok(None) };
        match self.threads.journal.read(&self.id, seq, 1).await?.first().map(Record::entry) {
            Some(Entry::RunStarted(start)) => Ok(Some(start.clone())),
            _ => Err(self.missing()),
        }
    }

    /// Whether it has had a run or a message with this [key](crate::Run::key), or has one in its inbox.
    #[doc(hidden)]
    pub async fn has_key(&self, key: &TraceId) -> Result<bool> {
        let state = self.load().await?;
        if state.inbox.find(key).is_some() || state.run.is_some_and(|run| run.trace_id == *key) {
            return Ok(true);
        }
        Ok(state.past.may_have_used(key) && self.records().await?.iter().any(|record| key_used_by(record) == Some(key)))
    }

    /// The first of its [`suspensions`](Self::suspensions).
    pub async fn suspension(&self) -> Result<Option<Suspension>> {
        Ok(self.suspensions().await?.into_iter().next())
    }

    /// Everything that its run and that run's children wait for, oldest first.
    pub async fn suspensions(&self) -> Result<Vec<Suspension>> {
        let run = self.load_existing().await?.run;
        Ok(run.into_iter().flat_map(|run| run.waits.open).map(|wait| wait.suspension).collect())
    }

    /// Sends its run the signal `name`, which the run keeps until a step [waits for it](art_core::Steps::signal).
    /// Resume the run to have it act on the signal.
    pub async fn signal(&self, name: &str, value: Value) -> Result<()> {
        let record = self.threads.journal.signal(&self.id, name, value).await?;
        self.threads.bus.stored(&self.threads, &self.id, &[record]);
        Ok(())
    }

    /// Its config. What that leaves unset follows the agent.
    pub async fn config(&self) -> Result<ThreadConfig> {
        Ok(self.load_existing().await?.config)
    }

    /// Changes its config for later runs. If another writer comes first, `change` is called again on their config.
    pub async fn update_config(&self, mut change: impl FnMut(&mut ThreadConfig) + Send) -> Result<()> {
        self.write(|thread| {
            let mut config = thread.config.clone();
            change(&mut config);
            Entry::ConfigSet(config)
        })
        .await
    }

    /// Lets later runs use a tool, or stops them from it.
    pub async fn set_tool_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        self.update_config(|config| {
            set_listed(&mut config.disabled_tools, name, !enabled);
            if let Some(enabled_tools) = &mut config.enabled_tools {
                set_listed(enabled_tools, name, enabled);
            }
        })
        .await
    }

    /// Its agent state, with any unsaved edits. Before any is set, the data is `null`.
    pub async fn state(&self) -> Result<AgentState> {
        let edited = self.drafts().get(&self.id).map(|(_, edited)| edited.clone());
        match edited {
            Some(state) => Ok(state),
            None => Ok(self.load_existing().await?.agent_state),
        }
    }

    /// Saves its agent state at once.
    pub async fn set_state(&self, state: AgentState) -> Result<()> {
        self.write(|_| Entry::StateSet(state.clone())).await?;
        self.drafts().remove(&self.id);
        Ok(())
    }

    /// Edits its agent state in memory, such as from a tool. See [`StateSaving`] for when that is saved.
    pub async fn edit_state(&self, edit: impl FnOnce(&mut AgentState) + Send) -> Result<()> {
        let known = self.drafts().get(&self.id).map(|(saved, _)| saved.clone());
        let stored = match known {
            Some(saved) => saved,
            None => self.load().await?.agent_state,
        };
        let mut drafts = self.drafts();
        let (saved, edited) = drafts.entry(self.id.clone()).or_insert_with(|| (stored.clone(), stored));
        edit(edited);
        if is_too_deep(&edited.data) {
            edited.clone_from(saved);
            return Err(Error::new(
                ErrorKind::TooLarge,
                "the state is nested too deeply to be stored; its edits are dropped",
            ));
        }
        Ok(())
    }

    /// Its state, if that has edits which are not saved.
    pub(crate) fn edited_state(&self) -> Option<AgentState> {
        self.drafts().get(&self.id).filter(|(saved, edited)| edited != saved).map(|(_, edited)| edited.clone())
    }

    pub(crate) fn mark_saved(&self, state: AgentState) {
        if let Some((saved, _)) = self.drafts().get_mut(&self.id) {
            *saved = state;
        }
    }

    pub(crate) fn forget_edits(&self) {
        self.drafts().remove(&self.id);
    }

    async fn load(&self) -> Result<ThreadState> {
        Ok(Machine::load(&*self.threads.journal, &self.id).await?.thread)
    }

    async fn load_existing(&self) -> Result<ThreadState> {
        let state = self.load().await?;
        if state.next_seq == 0 {
            return Err(self.missing());
        }
        Ok(state)
    }

    fn missing(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("there is no thread {}", self.id))
    }

    fn drafts(&self) -> MutexGuard<'_, HashMap<ThreadId, (AgentState, AgentState)>> {
        self.threads.drafts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read<T, K: PartialEq>(
        &self,
        records: &[Record],
        filter: Filter<K>,
        derive: fn(&ThreadId, &Record) -> Vec<T>,
        kind: fn(&T) -> K,
    ) -> Vec<T> {
        let items = records.iter().filter(|it| filter.takes_time(it.at)).flat_map(|it| derive(&self.id, it));
        filter.keep_newest(items.filter(|item| filter.takes_kind(&kind(item))).collect())
    }

    /// Appends what `make` makes of the thread as it is, again if another writer comes first.
    async fn write(&self, mut make: impl FnMut(&ThreadState) -> Entry) -> Result<()> {
        let mut machine = Machine::load(&*self.threads.journal, &self.id).await?;
        loop {
            let record = Record::new(machine.thread.next_seq, make(&machine.thread));
            match self.threads.append(&self.id, &[record]).await {
                Err(conflict) if conflict.kind() == ErrorKind::Conflict => {
                    let missed = self.threads.journal.read(&self.id, machine.thread.next_seq, usize::MAX).await?;
                    if missed.is_empty() {
                        return Err(conflict);
                    }
                    // A run may have begun that is shown more than the snapshot has.
                    if missed.iter().try_for_each(|record| machine.apply(record)).is_err() {
                        machine = Machine::load(&*self.threads.journal, &self.id).await?;
                    }
                }
                stored => return stored,
            }
        }
    }
}

fn set_listed(tools: &mut Vec<String>, name: &str, is_listed: bool) {
    tools.retain(|listed| !listed.eq_ignore_ascii_case(name));
    if is_listed {
        tools.push(name.to_owned());
    }
}

fn json_lines(records: &[Record]) -> Result<String> {
    records.iter().map(|record| Ok(record.to_json()? + "\n")).collect()
}

fn children(records: &[Record]) -> impl Iterator<Item = ThreadId> {
    records.iter().filter_map(|record| match record.entry() {
        Entry::StepStarted(StepStart { child, .. }) => child.clone(),
        _ => None,
    })
}
