//! The agent's next move, as a pure function of its state. The driver does the I/O.

mod answer;
mod calls;
mod compaction;
mod turn;

use art_core::{
    Error, Schema,
    journal::{Entry, Lane, RunEnd, RunStatus},
};

pub(crate) use answer::{Verdict, conclude, describe_output};
pub(crate) use calls::unknown_outcome;
pub(crate) use turn::{Rules, Turn, advance};

use crate::{
    AgentKind, pes,
    state::{RunState, ThreadState},
};

pub(crate) type Entries = Vec<(Lane, Entry)>;

#[derive(Debug)]
pub(crate) enum Move {
    /// Append these together.
    Write(Entries),
    /// Call the model.
    Ask(Ask),
    /// Run the first `count` open calls of a lane, side by side.
    Use { lane: Lane, count: usize },
    /// The run has ended or is suspended.
    Stop,
}

#[derive(Debug)]
pub(crate) struct Ask {
    pub(crate) lane: Lane,
    pub(crate) stream: bool,
    /// For the provider's own structured output.
    pub(crate) schema: Option<Schema>,
    pub(crate) forbid_tools: bool,
    /// Whether this is the one further try after a failure.
    pub(crate) is_second_try: bool,
}

/// Everything that a decision may depend on.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) thread: &'a ThreadState,
    pub(crate) run: &'a RunState,
    pub(crate) output: Option<&'a Schema>,
}

pub(crate) fn decide(thread: &ThreadState, output: Option<&Schema>) -> Move {
    let Some(run) = thread.run.as_ref().filter(|run| run.end.is_none()) else { return Move::Stop };
    let view = View { thread, run, output };
    match run.settings.agent {
        AgentKind::Loop => answer::decide(view),
        AgentKind::Pes => pes::decide(view),
    }
}

impl RunState {
    /// The record that ends this run.
    pub(crate) fn ending(&self, status: RunStatus, fill: impl FnOnce(&mut RunEnd)) -> Entry {
        let mut end = RunEnd::new(status);
        end.usage = self.usage.clone();
        fill(&mut end);
        Entry::RunEnded(end)
    }

    /// Ends the run early, with a notice in place of an answer.
    pub(crate) fn stopped(&self, status: RunStatus, reason: String) -> Entries {
        let fill = |end: &mut RunEnd| (end.response, end.reason) = (Some(format!("Stopped: {reason}.")), Some(reason));
        vec![(Lane::Main, self.ending(status, fill))]
    }

    pub(crate) fn over_budget(&self, cap: &str) -> Entries {
        self.stopped(RunStatus::BudgetExceeded, format!("the run reached its budget of {cap}"))
    }

    /// The record's lane is the stage that failed.
    pub(crate) fn failed(&self, lane: Lane, error: Error) -> Move {
        Move::Write(vec![(lane, self.ending(RunStatus::Error, |end| end.error = Some(error)))])
    }
}
