//! The kinds of agent, and the machine that joins them to a thread's state.

pub(crate) mod pes;
mod snapshot;
mod summary;
mod tool_loop;
mod workflow;

use art_core::{Result, Schema, journal::Record};

use self::{pes::Pes, summary::Summary, tool_loop::ToolLoop, workflow::Workflow};
use crate::{
    AgentKind,
    decide::{Entries, Move, Strategy, View},
    state::{ThreadState, belongs_to_an_exchange},
};

/// A thread as far as its records have been read, and what follows from it.
#[derive(Default)]
pub(crate) struct Machine {
    pub(crate) thread: ThreadState,
    pes: Pes,
    /// The position of the thread's snapshot, if it began with one or has made one since; else 0.
    pub(crate) snapshot_at: u64,
}

impl Machine {
    pub(crate) fn fold(records: &[Record]) -> Result<Self> {
        let mut machine = Self::default();
        records.iter().try_for_each(|record| machine.apply(record))?;
        Ok(machine)
    }

    pub(crate) fn strategy_of(&self, kind: AgentKind) -> &dyn Strategy {
        match kind {
            AgentKind::Loop => &ToolLoop,
            AgentKind::Pes => &self.pes,
            AgentKind::Workflow => &Workflow,
        }
    }

    /// That of the agent that has the last run.
    pub(crate) fn strategy(&self) -> &dyn Strategy {
        match &self.thread.run {
            Some(run) if run.stored.only_compacts => &Summary,
            Some(run) => self.strategy_of(run.settings().agent),
            None => self.strategy_of(AgentKind::default()),
        }
    }

    pub(crate) fn apply(&mut self, record: &Record) -> Result<()> {
        if self.thread.exchange(&record.lane).is_none() && belongs_to_an_exchange(record) {
            let seed = self.strategy().seed(&record.lane, &self.thread);
            self.thread.open_lane(&record.lane, seed);
        }
        if self.thread.is_reopened_by(record)
            && let Some(lane) = self.strategy().restarted_lane()
        {
            self.thread.close_lane(&lane);
        }
        self.pes.observe(record, &self.thread);
        self.thread.apply(record)
    }

    pub(crate) fn decide(&self, output: Option<&Schema>) -> Move {
        match self.thread.run.as_ref().filter(|run| run.end.is_none()) {
            Some(run) => self.strategy().decide(View { thread: &self.thread, run, output }),
            None => Move::Stop,
        }
    }

    /// What follows the record that ends a run early.
    pub(crate) fn tidy(&self) -> Entries {
        self.pes.tidy()
    }

    /// The system prompt of the conversation, for an agent with these settings.
    pub(crate) fn system_prompt(&self, settings: &crate::RunSettings, output: Option<&Schema>) -> Option<String> {
        let own = self.strategy_of(settings.agent).system_prompt(settings, output)?;
        let pieces: Vec<_> = [own].into_iter().chain(self.pes.caveat()).filter(|it| !it.trim().is_empty()).collect();
        (!pieces.is_empty()).then(|| pieces.join("\n\n"))
    }
}
