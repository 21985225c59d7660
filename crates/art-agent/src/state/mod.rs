//! The state of a thread: a fold over its journal records. It is the same for every kind of agent.

mod acceptance;
mod carried;
mod cause;
mod exchange;
mod functions;
mod inbox;
mod past;
mod progress;
mod run;
mod spending;
mod summarising;
mod waits;

use art_core::{
    Error, ErrorKind, Result, Role, ThreadId,
    journal::{AgentState, Entry, Lane, Record, RunStart, Substitute, ThreadConfig, Timestamp},
};

pub(crate) use acceptance::Acceptance;
pub(crate) use carried::CarriedState;
pub(crate) use cause::Cause;
pub(crate) use exchange::{Exchange, Item, extend_spans, tokens_of};
pub(crate) use functions::{Functions, Step, StepKind, StoredSteps};
pub(crate) use inbox::Inbox;
pub(crate) use past::{Past, key_used_by};
pub(crate) use progress::{Last, OpenCall, is_complete};
pub(crate) use run::{RunState, thinking_blocks};
pub(crate) use summarising::{Cursor, Piece, Summarising};
pub(crate) use waits::{OpenWait, Waits};

use crate::settings::StoredSettings;

#[derive(Debug, Default)]
pub(crate) struct ThreadState {
    pub(crate) next_seq: u64,
    /// When the last record was written.
    pub(crate) last_at: Timestamp,
    pub(crate) config: ThreadConfig,
    pub(crate) agent_state: AgentState,
    /// The last run, open or ended, unless it lies before the snapshot that this state began with.
    pub(crate) run: Option<RunState>,
    /// The last thing that the user asked.
    pub(crate) question: Option<Item>,
    pub(crate) main: Exchange,
    pub(crate) acceptance: Acceptance,
    pub(crate) summarising: Option<Summarising>,
    /// The name of the agent that has the thread.
    pub(crate) holder: Option<String>,
    /// The agents that handed the thread on to the one that has it, first to last.
    pub(crate) handed_on_by: Vec<String>,
    /// The messages that hooks have put into prompts.
    pub(crate) inserted: Vec<Item>,
    pub(crate) inbox: Inbox,
    pub(crate) past: Past,
    /// The last run's other exchanges.
    lanes: Vec<(Lane, Exchange)>,
    /// How many records hold a message that spans can stand for.
    messages: u64,
}

impl ThreadState {
    /// The last run, or why there is none to act on.
    pub(crate) fn last_run(&self, thread: &ThreadId) -> Result<&RunState> {
        self.run.as_ref().ok_or_else(|| match self.next_seq {
            0 => Error::new(ErrorKind::NotFound, format!("there is no thread {thread}")),
            _ => Error::new(ErrorKind::InvalidState, format!("thread {thread} has had no run")),
        })
    }

    pub(crate) fn exchange(&self, lane: &Lane) -> Option<&Exchange> {
        find_exchange(&self.main, &self.lanes, lane)
    }

    /// The exchange of `lane`, or the main one if that lane is not open.
    pub(crate) fn exchange_or_main(&self, lane: &Lane) -> &Exchange {
        self.exchange(lane).unwrap_or(&self.main)
    }

    /// A lane that is new begins empty.
    pub(crate) fn exchange_mut(&mut self, lane: &Lane) -> &mut Exchange {
        if *lane == Lane::Main {
            return &mut self.main;
        }
        let index = self.lanes.iter().position(|(known, _)| known == lane).unwrap_or_else(|| {
            self.lanes.push((lane.clone(), Exchange::default()));
            self.lanes.len() - 1
        });
        &mut self.lanes[index].1
    }

    /// Begins an exchange that sees `seed` before its own messages.
    pub(crate) fn open_lane(&mut self, lane: &Lane, seed: Vec<Item>) {
        self.lanes.push((lane.clone(), Exchange::seeded(seed)));
    }

    pub(crate) fn close_lane(&mut self, lane: &Lane) {
        self.lanes.retain(|(known, _)| known != lane);
    }

    pub(crate) fn was_handed_on_by(&self, agent: Option<&str>) -> bool {
        self.handed_on_by.iter().any(|name| Some(name.as_str()) == agent)
    }

    /// Every call that has no result yet.
    pub(crate) fn open_calls(&self) -> impl Iterator<Item = (&Lane, &OpenCall)> {
        let lanes = self.lanes.iter().map(|(lane, exchange)| (lane, exchange)).chain([(&Lane::Main, &self.main)]);
        lanes.flat_map(|(lane, exchange)| exchange.progress.open.iter().map(move |call| (lane, call)))
    }

    /// Whether `record` takes up a run that had ended.
    pub(crate) fn is_reopened_by(&self, record: &Record) -> bool {
        matches!(record.entry(), Entry::RunResumed) && self.run.as_ref().is_some_and(|run| run.end.is_some())
    }

    pub(crate) fn apply(&mut self, record: &Record) -> Result<()> {
        if record.seq != self.next_seq {
            let fault = format!("the journal is damaged: record {} stands where {} should", record.seq, self.next_seq);
            return Err(Error::new(ErrorKind::Storage, fault));
        }
        self.next_seq += 1;
        self.last_at = record.at;
        if self.is_reopened_by(record) {
            self.forget_failures(record.seq);
        }
        if let Some(run) = &mut self.run {
            run.apply(record, find_exchange(&self.main, &self.lanes, &record.lane));
        }
        self.acceptance.apply(record, self.question.as_ref());
        self.inbox.apply(record);
        self.past.apply(record);
        match record.entry() {
            Entry::ConfigSet(config) => self.config = config.clone(),
            Entry::StateSet(state) => self.agent_state = state.clone(),
            Entry::RunStarted(start) => self.start_run(record, start)?,
            Entry::HandedOff(start) => self.hand_off(record, start)?,
            Entry::LimitsChanged(settings) => {
                if let Some(run) = &mut self.run {
                    run.stored = StoredSettings::read(record.seq, settings)?;
                }
            }
            Entry::Notice(_) if record.lane != Lane::Compaction => self.give_up_summary(&record.lane),
            Entry::Forked(fork) if fork.is_aside => {
                self.handed_on_by.clone_from(&fork.agents);
                self.holder = self.handed_on_by.pop();
            }
            Entry::Substituted(substitute) => self.substitute(record, substitute),
            _ if belongs_to_an_exchange(record) => self.apply_to_exchange(record),
            _ => {}
        }
        Ok(())
    }

    fn item_of(&mut self, record: &Record) -> Option<Item> {
        let message = record.message()?;
        self.messages += u64::from(message.role() != Role::System);
        Some(Item { seq: record.seq, original: record.seq, ordinal: self.messages, message })
    }

    fn apply_to_exchange(&mut self, record: &Record) {
        let item = self.item_of(record);
        let is_before_first_call = self.run.as_ref().is_some_and(|run| run.is_before_first_call());
        if is_before_first_call
            && record.lane == Lane::Main
            && item.as_ref().is_some_and(|it| it.message.role() == Role::User)
        {
            self.question.clone_from(&item);
        }
        if record.lane == Lane::Compaction {
            self.follow_summariser(record);
        }
        self.exchange_mut(&record.lane).apply(record, item);
        match record.entry() {
            Entry::Compacted(_) => self.end_summarising(),
            Entry::ModelReplied(_) if record.lane != Lane::Compaction => {
                self.exchanges_mut().for_each(Exchange::keep_substitutes);
            }
            _ => {}
        }
    }

    fn exchanges_mut(&mut self) -> impl Iterator<Item = &mut Exchange> {
        self.lanes.iter_mut().map(|(_, exchange)| exchange).chain([&mut self.main])
    }

    /// Each piece is an exchange of its own, which begins with its system prompt.
    fn follow_summariser(&mut self, record: &Record) {
        let summarising = self.summarising.get_or_insert_default();
        match record.entry() {
            Entry::Message(saved) if saved.message.role() == Role::System => self.close_lane(&Lane::Compaction),
            Entry::Message(saved) => summarising.begin_piece(Piece::of(saved)),
            Entry::ModelReplied(reply) => summarising.last_reply = reply.message.text().trim().to_owned(),
            _ => {}
        }
    }

    /// While a summary is being made, the only notice in another lane is the one that says that it failed.
    fn give_up_summary(&mut self, lane: &Lane) {
        if self.summarising.is_some() {
            self.end_summarising();
            let exchange = self.exchange_mut(lane);
            exchange.progress.has_failed_summary = true;
            exchange.failed_summaries += 1;
        }
    }

    fn end_summarising(&mut self) {
        self.summarising = None;
        self.close_lane(&Lane::Compaction);
    }

    fn substitute(&mut self, record: &Record, substitute: &Substitute) {
        let Some(mut item) = self.item_of(record) else { return };
        let Some(original) = substitute.replaces else { return self.inserted.push(item) };
        item.original = original;
        for exchange in self.exchanges_mut() {
            exchange.substitute(&item, substitute.is_on_trial);
        }
    }

    fn start_run(&mut self, record: &Record, start: &RunStart) -> Result<()> {
        let stored = StoredSettings::read(record.seq, &start.settings)?;
        if !self.main.can_show(stored.run.shown_history()) {
            return Err(Error::new(ErrorKind::Storage, "the snapshot has less history than the run is shown"));
        }
        if std::mem::replace(&mut self.holder, start.name.clone()) != start.name {
            self.handed_on_by.clear();
        }
        self.main.begin_run(stored.run.shown_history());
        self.lanes.clear();
        self.summarising = None;
        self.acceptance.begin_attempt(record.seq);
        self.run = Some(RunState::new(record, start, stored));
        Ok(())
    }

    fn hand_off(&mut self, record: &Record, start: &RunStart) -> Result<()> {
        let Some(run) = &mut self.run else { return Ok(()) };
        if let Some(name) = run.current().name.as_ref().filter(|name| !self.handed_on_by.contains(name)) {
            self.handed_on_by.push(name.clone());
        }
        run.stored = StoredSettings::read(record.seq, &start.settings)?;
        self.holder.clone_from(&start.name);
        run.last_handoff = Some(start.clone());
        run.handoffs += 1;
        run.turns_before_handoff = self.main.progress.turns;
        self.main.progress.said_beside_calls = None;
        self.main.progress.was_asked_for_answer = false;
        self.main.drop_system_prompt();
        Ok(())
    }

    /// A failed run that is resumed gets a fresh try at whatever failed.
    fn forget_failures(&mut self, seq: u64) {
        self.end_summarising();
        self.acceptance.begin_attempt(seq);
        for exchange in self.exchanges_mut() {
            exchange.progress.forget_failures();
            exchange.restore_originals();
        }
    }
}

fn find_exchange<'a>(main: &'a Exchange, others: &'a [(Lane, Exchange)], lane: &Lane) -> Option<&'a Exchange> {
    match lane {
        Lane::Main => Some(main),
        _ => others.iter().find(|(known, _)| known == lane).map(|(_, exchange)| exchange),
    }
}

pub(crate) fn belongs_to_an_exchange(record: &Record) -> bool {
    matches!(
        record.entry(),
        Entry::Message(_)
            | Entry::ToolsOffered(_)
            | Entry::ModelRequested(_)
            | Entry::ModelReplied(_)
            | Entry::ModelFailed(_)
            | Entry::ToolStarted(_)
            | Entry::ArgumentsChanged(_)
            | Entry::ToolFinished(_)
            | Entry::Suspended(_)
            | Entry::Resolved(_)
            | Entry::Compacted(_)
            | Entry::Steered(_)
    )
}
