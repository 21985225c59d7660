//! The state of a thread: a fold over its journal records.

mod exchange;
mod progress;
mod run;

use art_core::{
    Error, ErrorKind, Result, Role, ThreadId,
    journal::{Entry, Lane, Plan, Record, RunStart, ThreadConfig},
};
use serde::Deserialize;

pub(crate) use exchange::{Exchange, Item};
pub(crate) use progress::{Last, OpenCall};
pub(crate) use run::{RunState, thinking_blocks};

use crate::{AgentKind, settings::StoredSettings};

const PES_HISTORY_LIMIT: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct ThreadState {
    pub(crate) next_seq: u64,
    pub(crate) config: ThreadConfig,
    pub(crate) plan: Option<Plan>,
    /// The last run, open or ended.
    pub(crate) run: Option<RunState>,
    /// The last thing that the user asked.
    pub(crate) question: Option<Item>,
    pub(crate) main: Exchange,
    /// The last run's other exchanges.
    lanes: Vec<(Lane, Exchange)>,
    /// How many records hold a message that spans can stand for.
    messages: u64,
}

impl ThreadState {
    pub(crate) fn fold(records: &[Record]) -> Result<Self> {
        let mut state = Self::default();
        records.iter().try_for_each(|record| state.apply(record))?;
        Ok(state)
    }

    /// The last run, or why there is none to act on.
    pub(crate) fn last_run(&self, thread: &ThreadId) -> Result<&RunState> {
        self.run.as_ref().ok_or_else(|| match self.next_seq {
            0 => Error::new(ErrorKind::NotFound, format!("there is no thread {thread}")),
            _ => Error::new(ErrorKind::InvalidState, format!("thread {thread} has had no run")),
        })
    }

    pub(crate) fn exchange(&self, lane: &Lane) -> Option<&Exchange> {
        match lane {
            Lane::Main => Some(&self.main),
            _ => self.lanes.iter().find(|(known, _)| known == lane).map(|(_, exchange)| exchange),
        }
    }

    pub(crate) fn exchange_mut(&mut self, lane: &Lane) -> &mut Exchange {
        if *lane == Lane::Main {
            return &mut self.main;
        }
        let index = self.lanes.iter().position(|(known, _)| known == lane).unwrap_or_else(|| {
            self.lanes.push((lane.clone(), Exchange::seeded(self.seed(lane))));
            self.lanes.len() - 1
        });
        &mut self.lanes[index].1
    }

    /// Every call that has no result yet.
    pub(crate) fn open_calls(&self) -> impl Iterator<Item = (&Lane, &OpenCall)> {
        let lanes = self.lanes.iter().map(|(lane, exchange)| (lane, exchange)).chain([(&Lane::Main, &self.main)]);
        lanes.flat_map(|(lane, exchange)| exchange.progress.open.iter().map(move |call| (lane, call)))
    }

    pub(crate) fn apply(&mut self, record: &Record) -> Result<()> {
        if record.seq != self.next_seq {
            let fault = format!("the journal is damaged: record {} stands where {} should", record.seq, self.next_seq);
            return Err(Error::new(ErrorKind::Storage, fault));
        }
        self.next_seq += 1;
        if let Some(mut run) = self.run.take() {
            let reopened = matches!(record.entry(), Entry::RunResumed) && run.end.is_some();
            run.apply(record, self.exchange(&record.lane));
            self.run = Some(run);
            if reopened {
                self.forget_failures();
            }
        }
        match record.entry() {
            Entry::ConfigSet(config) => self.config = config.clone(),
            Entry::RunStarted(start) => self.start_run(record, start)?,
            Entry::Planned(_) | Entry::ItemChanged(_) => self.plan.get_or_insert_default().apply(record),
            Entry::StateSet(_) | Entry::RunResumed | Entry::Notice(_) | Entry::RunEnded(_) => {}
            _ => self.apply_to_exchange(record),
        }
        Ok(())
    }

    fn apply_to_exchange(&mut self, record: &Record) {
        let item = record.message().map(|message| {
            self.messages += u64::from(message.role() != Role::System);
            Item { seq: record.seq, ordinal: self.messages, message }
        });
        let is_opening = self.run.as_ref().is_some_and(|run| run.is_opening());
        if is_opening && record.lane == Lane::Main && item.as_ref().is_some_and(|it| it.message.role() == Role::User) {
            self.question.clone_from(&item);
        }
        self.exchange_mut(&record.lane).apply(record, item);
        if matches!(record.entry(), Entry::Compacted(_)) {
            self.lanes.retain(|(lane, _)| *lane != Lane::Compaction);
        }
    }

    fn start_run(&mut self, record: &Record, start: &RunStart) -> Result<()> {
        let settings = match &start.settings {
            serde_json::Value::Null => StoredSettings::default(),
            stored => StoredSettings::deserialize(stored).map_err(|error| {
                Error::new(ErrorKind::Storage, format!("the settings in record {} cannot be read: {error}", record.seq))
            })?,
        };
        let default_limit = if settings.run.agent == AgentKind::Pes { PES_HISTORY_LIMIT } else { 0 };
        self.main.begin_run(settings.run.history_limit.unwrap_or(default_limit));
        self.lanes.clear();
        self.run = Some(RunState::new(record, start, settings));
        Ok(())
    }

    /// A failed run that is resumed gets a fresh try at whatever failed.
    fn forget_failures(&mut self) {
        self.lanes.retain(|(lane, _)| !matches!(lane, Lane::Planning | Lane::Compaction));
        let exchanges = self.lanes.iter_mut().map(|(_, exchange)| exchange).chain([&mut self.main]);
        exchanges.for_each(|exchange| exchange.progress.forget_failures());
    }

    /// What an exchange sees of the conversation before its own messages.
    fn seed(&self, lane: &Lane) -> Vec<Item> {
        match lane {
            Lane::Planning | Lane::Synthesis => {
                let is_plain = |item: &&Item| {
                    item.message.role() == Role::User
                        || item.message.role() == Role::Assistant && item.message.tool_calls().next().is_none()
                };
                self.main.items().iter().filter(is_plain).cloned().collect()
            }
            Lane::Step(_) => self.question.iter().cloned().collect(),
            _ => Vec::new(),
        }
    }
}
