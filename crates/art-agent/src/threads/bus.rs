//! Tells subscribers what has happened, without ever waiting for one.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
};

use art_core::{
    StreamEvent, ThreadId,
    journal::{Journal, Record},
};
use tokio::sync::{Notify, broadcast};

const STREAM_BACKLOG: usize = 4096;

#[derive(Default)]
pub(super) struct Bus {
    inboxes: Mutex<Vec<Weak<Inbox>>>,
    stream: OnceLock<broadcast::Sender<StreamEvent>>,
}

/// Records that a subscriber has not read. A range costs the same however far behind it is.
pub(super) struct Unread {
    pub(super) journal: Arc<dyn Journal>,
    pub(super) thread: ThreadId,
    pub(super) seqs: Range<u64>,
}

pub(super) struct Inbox {
    only: Option<ThreadId>,
    unread: Mutex<VecDeque<Unread>>,
    arrived: Notify,
}

impl Bus {
    pub(super) fn inbox(&self, only: Option<ThreadId>) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox { only, unread: Mutex::default(), arrived: Notify::new() });
        self.inboxes.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&inbox));
        inbox
    }

    pub(super) fn stored(&self, journal: &Arc<dyn Journal>, thread: &ThreadId, records: &[Record]) {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return };
        let add = |inbox: Arc<Inbox>| inbox.add(journal, thread, first.seq..last.seq + 1);
        self.inboxes.lock().unwrap_or_else(PoisonError::into_inner).retain(|inbox| inbox.upgrade().map(add).is_some());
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

impl Inbox {
    fn add(&self, journal: &Arc<dyn Journal>, thread: &ThreadId, seqs: Range<u64>) {
        if self.only.as_ref().is_some_and(|only| only != thread) {
            return;
        }
        let mut unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner);
        match unread.iter_mut().rev().find(|known| known.thread == *thread) {
            Some(known) => known.seqs = known.seqs.start.min(seqs.start)..known.seqs.end.max(seqs.end),
            None => unread.push_back(Unread { journal: journal.clone(), thread: thread.clone(), seqs }),
        }
        self.arrived.notify_one();
    }

    pub(super) async fn next(&self) -> Unread {
        loop {
            if let Some(unread) = self.unread.lock().unwrap_or_else(PoisonError::into_inner).pop_front() {
                return unread;
            }
            self.arrived.notified().await;
        }
    }
}
