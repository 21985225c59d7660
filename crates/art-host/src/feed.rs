//! What a run in this process has that the journal lacks: its reply in progress.
//!
//! A run only writes here, and a reader copies what it has not seen. So a slow reader costs nothing.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, Weak},
};

use art_agent::RunEvent;
use art_core::{ArgumentsDelta, CancelToken, ThreadId};
use tokio::sync::Notify;

use crate::lock::lock;

type ByThread = Mutex<HashMap<ThreadId, Weak<Feed>>>;

/// The feeds of the threads that have a run or a reader.
#[derive(Default)]
pub(crate) struct Feeds(Arc<ByThread>);

pub(crate) struct Feed {
    thread: ThreadId,
    live: Mutex<Live>,
    pub(crate) changed: Notify,
    home: Arc<ByThread>,
}

#[derive(Default)]
pub(crate) struct Live {
    pub(crate) run: Option<LiveRun>,
    /// Rises whenever readers must read the journal, because the drafts' positions may not show all its records.
    pub(crate) revision: u64,
    /// Of the thread and of its children.
    pub(crate) drafts: BTreeMap<ThreadId, Draft>,
}

#[derive(Clone)]
pub(crate) struct LiveRun {
    pub(crate) cancel: CancelToken,
    /// How many records the thread had once the run was taken up.
    pub(crate) position: u64,
    /// The `revision` that it began with, which tells it from a later run.
    serial: u64,
}

/// A thread's reply in progress.
#[derive(Default)]
pub(crate) struct Draft {
    /// How many records the thread has.
    pub(crate) position: u64,
    /// Rises whenever the reply starts again.
    pub(crate) attempt: u64,
    pub(crate) thinking: String,
    pub(crate) text: String,
    pub(crate) arguments: Vec<ArgumentsDelta>,
}

impl Feeds {
    pub(crate) fn of(&self, thread: &ThreadId) -> Arc<Feed> {
        let mut feeds = lock(&self.0);
        if let Some(feed) = feeds.get(thread).and_then(Weak::upgrade) {
            return feed;
        }
        let feed =
            Feed { thread: thread.clone(), live: Mutex::default(), changed: Notify::new(), home: self.0.clone() };
        let feed = Arc::new(feed);
        feeds.insert(thread.clone(), Arc::downgrade(&feed));
        feed
    }

    fn find(&self, thread: &ThreadId) -> Option<Arc<Feed>> {
        lock(&self.0).get(thread)?.upgrade()
    }

    pub(crate) fn run_on(&self, thread: &ThreadId) -> Option<LiveRun> {
        self.find(thread)?.live().run.clone()
    }

    /// Has the thread's readers look at the journal.
    pub(crate) fn announce(&self, thread: &ThreadId) {
        if let Some(feed) = self.find(thread) {
            feed.change(|live| live.revision += 1);
        }
    }
}

impl Feed {
    pub(crate) fn live(&self) -> MutexGuard<'_, Live> {
        lock(&self.live)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Live) -> T) -> T {
        let outcome = change(&mut self.live());
        self.changed.notify_waiters();
        outcome
    }

    pub(crate) fn begin(self: Arc<Self>, cancel: CancelToken, position: u64) -> Broadcast {
        let serial = self.change(|live| {
            live.revision += 1;
            live.run = Some(LiveRun { cancel, position, serial: live.revision });
            live.drafts.clear();
            live.revision
        });
        Broadcast { feed: self, serial }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let mut feeds = lock(&self.home);
        // A new feed may have taken the place already.
        if feeds.get(&self.thread).is_some_and(|feed| feed.strong_count() == 0) {
            feeds.remove(&self.thread);
        }
    }
}

/// A run's end of its thread's feed.
pub(crate) struct Broadcast {
    feed: Arc<Feed>,
    serial: u64,
}

impl Broadcast {
    pub(crate) fn send(&self, event: RunEvent) {
        self.feed.change(|live| live.take(&self.feed.thread, event));
    }
}

impl Drop for Broadcast {
    fn drop(&mut self) {
        self.feed.change(|live| {
            live.revision += 1;
            if live.run.take_if(|run| run.serial == self.serial).is_some() {
                live.drafts.clear();
            }
        });
    }
}

impl Live {
    fn take(&mut self, thread: &ThreadId, event: RunEvent) {
        if let RunEvent::Child(child) = event {
            return self.take(&child.thread_id, child.event);
        }
        let draft = self.drafts.entry(thread.clone()).or_default();
        match event {
            RunEvent::Position(position) => draft.position = position,
            RunEvent::Thinking(delta) => draft.thinking.push_str(&delta),
            RunEvent::Text(delta) => draft.text.push_str(&delta),
            RunEvent::ToolArguments(delta) => draft.arguments.push(*delta),
            RunEvent::TurnStarted | RunEvent::TextReset | RunEvent::TurnEnded | RunEvent::Finished(_) => {
                *draft = Draft { position: draft.position, attempt: draft.attempt + 1, ..Draft::default() };
            }
            _ => {}
        }
    }
}
