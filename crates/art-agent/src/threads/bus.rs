//! Tells subscribers what has happened, without ever waiting for one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
};

use art_core::{
    StreamEvent, ThreadId,
    journal::{Journal, Record},
};
use tokio::sync::{Notify, broadcast};

use super::Threads;

const STREAM_BACKLOG: usize = 4096;
/// The runs without a journal that a subscriber can keep in memory by not reading them.
const MOST_EPHEMERAL: usize = 256;

#[derive(Default)]
pub(super) struct Bus {
    subscribers: Mutex<Vec<Weak<Subscriber>>>,
    stream: OnceLock<broadcast::Sender<StreamEvent>>,
}

/// Records that a subscriber has not read. A range costs the same however far behind it is.
pub(super) struct Unread {
    pub(super) journal: Arc<dyn Journal>,
    pub(super) thread: ThreadId,
    pub(super) seqs: Range<u64>,
}

pub(super) struct Subscriber {
    only: Option<ThreadId>,
    backlog: Mutex<Backlog>,
    arrived: Notify,
}

/// Threads with unread records, each with a number that is its turn.
#[derive(Default)]
struct Backlog {
    unread: BTreeMap<u64, Unread>,
    turns: HashMap<ThreadId, u64>,
    ephemeral: BTreeSet<u64>,
    last_turn: u64,
    dropped: usize,
}

impl Bus {
    pub(super) fn subscribe(&self, only: Option<ThreadId>) -> Arc<Subscriber> {
        let subscriber = Arc::new(Subscriber { only, backlog: Mutex::default(), arrived: Notify::new() });
        self.subscribers.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&subscriber));
        subscriber
    }

    pub(super) fn stored(&self, threads: &Threads, thread: &ThreadId, records: &[Record]) {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return };
        self.subscribers.lock().unwrap_or_else(PoisonError::into_inner).retain(|subscriber| {
            let Some(subscriber) = subscriber.upgrade() else { return false };
            subscriber.add(threads, thread, first.seq..last.seq + 1);
            true
        });
    }

    pub(super) fn listen(&self) -> broadcast::Receiver<StreamEvent> {
        self.stream.get_or_init(|| broadcast::Sender::new(STREAM_BACKLOG)).subscribe()
    }

    pub(super) fn streamed(&self, event: &StreamEvent) {
        if let Some(sender) = self.stream.get().filter(|sender| sender.receiver_count() > 0) {
            // It fails only when the last subscriber has just left.
            let _ = sender.send(event.clone());
        }
    }
}

impl Subscriber {
    fn add(&self, threads: &Threads, thread: &ThreadId, seqs: Range<u64>) {
        if self.only.as_ref().is_some_and(|only| only != thread) {
            return;
        }
        self.backlog.lock().unwrap_or_else(PoisonError::into_inner).add(threads, thread, seqs);
        self.arrived.notify_one();
    }

    /// The next records to read, or the number of runs that were dropped unread.
    pub(super) async fn next(&self) -> Result<Unread, usize> {
        loop {
            if let Some(next) = self.backlog.lock().unwrap_or_else(PoisonError::into_inner).take() {
                return next;
            }
            self.arrived.notified().await;
        }
    }
}

impl Backlog {
    fn add(&mut self, threads: &Threads, thread: &ThreadId, seqs: Range<u64>) {
        if let Some(known) = self.turns.get(thread).and_then(|turn| self.unread.get_mut(turn)) {
            known.seqs = known.seqs.start.min(seqs.start)..known.seqs.end.max(seqs.end);
            return;
        }
        self.last_turn += 1;
        self.turns.insert(thread.clone(), self.last_turn);
        self.unread.insert(self.last_turn, Unread { journal: threads.journal.clone(), thread: thread.clone(), seqs });
        if threads.is_ephemeral {
            self.ephemeral.insert(self.last_turn);
        }
        if self.ephemeral.len() > MOST_EPHEMERAL
            && let Some(&oldest) = self.ephemeral.first()
        {
            self.remove(oldest);
            self.dropped += 1;
        }
    }

    fn take(&mut self) -> Option<Result<Unread, usize>> {
        if self.dropped > 0 {
            return Some(Err(std::mem::take(&mut self.dropped)));
        }
        let first = *self.unread.keys().next()?;
        self.remove(first).map(Ok)
    }

    fn remove(&mut self, turn: u64) -> Option<Unread> {
        let unread = self.unread.remove(&turn)?;
        self.turns.remove(&unread.thread);
        self.ephemeral.remove(&turn);
        Some(unread)
    }
}
