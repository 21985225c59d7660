//! Stored threads: their config, state, history and observations, and subscriptions to them.

mod bus;
pub(crate) mod deadlines;
mod ending;
mod filter;
mod fork;
mod history;
mod observation;
mod subscription;
mod thread;
mod versions;

use std::{fmt, sync::Arc};

use art_core::{
    Result, Role, StreamEvent, ThreadId,
    journal::{Journal, MemoryJournal, Record},
};

pub use filter::{Filter, StreamKind};
pub use history::HistoryMessage;
pub use observation::{Observation, ObservationKind};
pub use subscription::Subscription;
pub use thread::{StateSaving, Thread};
pub use versions::Versions;

/// The threads of one journal. Cheap to clone.
///
/// Subscriptions see what is written through this handle and its clones, such as the runs of the agent that owns it.
/// A subscriber never holds up a run.
#[derive(Clone)]
pub struct Threads {
    journal: Arc<dyn Journal>,
    bus: Arc<bus::Bus>,
    drafts: Arc<thread::Drafts>,
    /// Whether the journal lasts only as long as one run.
    is_ephemeral: bool,
}

impl Threads {
    /// The threads of `journal`.
    pub fn new(journal: impl Journal + 'static) -> Self {
        Self { journal: Arc::new(journal), bus: Arc::default(), drafts: Arc::default(), is_ephemeral: false }
    }

    /// The journal itself, which lists and deletes threads.
    pub fn journal(&self) -> &Arc<dyn Journal> {
        &self.journal
    }

    /// One thread, which need not exist yet.
    pub fn get(&self, id: impl Into<ThreadId>) -> Thread {
        Thread { threads: self.clone(), id: id.into() }
    }

    /// Observations as they are stored. A slow subscriber reads them from the journal, and misses none of a thread
    /// that is kept. Of runs that are not kept it can fall 256 behind; an error then says how many it missed.
    pub fn subscribe_observations(&self, filter: Filter<ObservationKind>) -> Subscription<Observation> {
        subscription::stored(self, filter, Observation::from_record, |it| it.kind)
    }

    /// Messages as they are stored. A slow subscriber fares as one to [observations](Self::subscribe_observations).
    pub fn subscribe_messages(&self, filter: Filter<Role>) -> Subscription<HistoryMessage> {
        subscription::stored(self, filter, HistoryMessage::from_record, |it| it.role)
    }

    /// The events of model calls. They are not stored: a subscriber that falls 4,096 events behind gets an error that
    /// says how many it missed, and goes on with newer ones.
    pub fn subscribe_stream(&self, filter: Filter<StreamKind>) -> Subscription<StreamEvent> {
        subscription::live(self.bus.listen(), filter)
    }

    /// A journal of its own that lasts as long as its run, with the same subscribers.
    pub(crate) fn ephemeral(&self) -> Self {
        Self { journal: Arc::new(MemoryJournal::new()), is_ephemeral: true, ..self.clone() }
    }

    pub(crate) fn is_ephemeral(&self) -> bool {
        self.is_ephemeral
    }

    pub(crate) async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        self.journal.append(thread, records).await?;
        self.bus.stored(self, thread, records);
        Ok(())
    }

    pub(crate) fn publish_stream_event(&self, event: &StreamEvent) {
        self.bus.streamed(event);
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Threads(..)")
    }
}
