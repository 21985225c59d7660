//! The agent's next move, as a pure function of its state. The driver does the I/O.
//!
//! Everything here serves every kind of agent. What differs between kinds is a [`Strategy`].

mod answer;
mod calls;
mod compaction;
mod ending;
mod failure;
mod leave_out;
mod reply;
mod strategy;
mod turn;

use art_core::{
    Notice, NoticeKind, Schema,
    journal::{Entry, Lane},
};

pub(crate) use answer::{Conclusion, conclude, describe_output, shortfall};
pub(crate) use calls::{is_durable, output_without_running};
pub(crate) use compaction::compact_on_request;
pub(crate) use failure::{Failure, is_outage};
pub(crate) use reply::judge;
pub(crate) use strategy::{LaneSettings, Strategy};
pub(crate) use turn::{Rules, Turn, advance};

use crate::state::{RunState, ThreadState};

pub(crate) type Entries = Vec<(Lane, Entry)>;

#[derive(Debug)]
pub(crate) enum Move {
    /// Append these together.
    Write(Entries),
    /// Call the model.
    Ask(Ask),
    /// Run the first `count` open calls of a lane, side by side.
    RunTools { lane: Lane, count: usize },
    /// Enter the function that is the whole run.
    EnterWorkflow,
    /// The run has ended or is suspended.
    Stop,
}

impl Move {
    pub(crate) fn write(lane: &Lane, entries: impl IntoIterator<Item = impl Into<Entry>>) -> Self {
        Self::Write(entries.into_iter().map(|entry| (lane.clone(), entry.into())).collect())
    }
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

pub(crate) fn warning(message: impl Into<String>) -> Entry {
    Entry::Notice(Notice::new(NoticeKind::Warning, message))
}
