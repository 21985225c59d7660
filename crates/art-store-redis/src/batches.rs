//! Sends the appends that wait together as one request.
//!
//! Redis syncs after each piece that it reads from a socket, which holds only a few appends. It runs a request only once
//! it has all of it, so those of one request share one sync, and their updates of the indexes.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use art_core::{Error, ErrorKind, Result, ThreadId, TraceId};
use art_redis::Link;
use tokio::sync::{Semaphore, oneshot};

use crate::scripts;

/// While Redis stores one batch, the runs of another can work.
const WRITERS: usize = 2;
/// So that no request holds Redis for long.
const BATCH_APPENDS: usize = 50;
const BATCH_BYTES: usize = 1 << 20;

/// What `lua/append.lua` takes.
pub(crate) struct Append {
    pub(crate) thread: ThreadId,
    pub(crate) before: String,
    pub(crate) after: String,
    pub(crate) token: TraceId,
    pub(crate) retention_millis: u64,
    pub(crate) has_waits: bool,
    pub(crate) parent: Option<ThreadId>,
    pub(crate) records: Vec<String>,
}

/// Nothing if an append is stored, and otherwise the summary that it found in place of the expected one.
type FoundInstead = Option<String>;

/// The appends to the threads under one prefix.
pub(crate) struct Batches {
    link: Link,
    prefix: String,
    waiting: Mutex<VecDeque<Waiting>>,
    writers: Semaphore,
    /// Lets one append at a time be sent from its caller's task, which saves a lone run a task switch.
    express: Semaphore,
}

struct Waiting {
    append: Arc<Append>,
    reply: oneshot::Sender<Result<FoundInstead>>,
}

impl Batches {
    pub(crate) fn new(link: Link, prefix: String) -> Arc<Self> {
        Arc::new(Self {
            link,
            prefix,
            waiting: Mutex::default(),
            writers: Semaphore::new(WRITERS),
            express: Semaphore::new(1),
        })
    }

    /// Tries once. It is safe to repeat.
    pub(crate) async fn submit(self: &Arc<Self>, append: Arc<Append>) -> Result<FoundInstead> {
        if self.writers.available_permits() == WRITERS
            && let Ok(_turn) = self.express.try_acquire()
        {
            return Ok(self.send(&[&append]).await?.pop().flatten());
        }
        let (reply, replied) = oneshot::channel();
        self.waiting().push_back(Waiting { append, reply });
        // A task of its own, so that dropping one run does not break off the appends of others.
        tokio::spawn(self.clone().write_next());
        replied.await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Storage, "the task that was sending an append has ended").with_transient(true))
        })
    }

    async fn write_next(self: Arc<Self>) {
        let _turn = self.writers.acquire().await;
        let batch = self.next_batch();
        if batch.is_empty() {
            return;
        }
        let appends: Vec<_> = batch.iter().map(|waiting| &*waiting.append).collect();
        match self.send(&appends).await {
            // One damaged thread must not fail the others.
            Err(error) if !error.is_transient() && batch.len() > 1 => {
                for waiting in batch {
                    let outcome = self.send(&[&waiting.append]).await;
                    answer(vec![waiting], outcome);
                }
            }
            outcome => answer(batch, outcome),
        }
    }

    fn next_batch(&self) -> Vec<Waiting> {
        let mut waiting = self.waiting();
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < BATCH_APPENDS
            && bytes < BATCH_BYTES
            && let Some(next) = waiting.pop_front()
        {
            // The append of a dropped run is skipped, since another run may have the thread by now.
            if !next.reply.is_closed() {
                bytes += next.append.records.iter().map(String::len).sum::<usize>();
                batch.push(next);
            }
        }
        batch
    }

    async fn send(&self, appends: &[&Append]) -> Result<Vec<FoundInstead>> {
        let mut request = scripts::journal(&self.prefix, "append");
        for append in appends {
            request.arg(append.thread.as_str()).arg(&append.before).arg(&append.after).arg(append.token.as_str());
            request.arg(append.retention_millis).arg(u8::from(append.has_waits));
            request.arg(append.parent.as_ref().map_or("", ThreadId::as_str));
            request.arg(append.records.len()).arg(&append.records);
        }
        self.link.script(&request).await
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<Waiting>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn answer(batch: Vec<Waiting>, outcome: Result<Vec<FoundInstead>>) {
    let replies = match outcome {
        Ok(found) => found.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error); batch.len()],
    };
    for (waiting, reply) in batch.into_iter().zip(replies) {
        // Its run may have been dropped meanwhile.
        drop(waiting.reply.send(reply));
    }
}

/// An append holds a user's words, so only the count is shown.
impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Batches").field(&self.waiting().len()).finish()
    }
}
