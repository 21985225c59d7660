//! Appends that wait for the writer share its next transaction, and so one sync of the disk.
//!
//! One blocking task stores them for as long as any wait, so runs do their own work while it writes for others.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use art_core::{Result, ThreadId};
use rusqlite::{Connection, TransactionBehavior};
use tokio::{sync::oneshot, task::spawn_blocking};

use crate::{
    fault::Fault,
    queries::{self, Encoded},
};

pub(crate) const ACTION: &str = "write to";
/// A transaction takes in no latecomers beyond this, so that a steady flow cannot put off its commit.
const FULL_BATCH: usize = 256;

pub(crate) struct Writer {
    path: PathBuf,
    /// This lock is fair, so a delete gets its turn between two batches. Only blocking threads take it.
    pub(crate) database: tokio::sync::Mutex<Connection>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<Append>,
    has_task: bool,
}

struct Append {
    thread: ThreadId,
    records: Encoded,
    outcome: oneshot::Sender<Result<()>>,
}

/// Stores the waiting appends. If a panic or the runtime's end cuts it short, they fail and later ones still work.
struct Task(Option<Arc<Writer>>);

impl Writer {
    pub(crate) fn new(path: PathBuf, database: Connection) -> Self {
        Self { path, database: database.into(), queue: Mutex::default() }
    }

    /// The outcome comes after the commit.
    pub(crate) fn append(self: &Arc<Self>, thread: &ThreadId, records: Encoded) -> oneshot::Receiver<Result<()>> {
        let (outcome, receiver) = oneshot::channel();
        let mut queue = self.queue();
        queue.waiting.push(Append { thread: thread.clone(), records, outcome });
        let has_task = std::mem::replace(&mut queue.has_task, true);
        drop(queue);
        if !has_task {
            let task = Task(Some(self.clone()));
            spawn_blocking(|| task.run());
        }
        receiver
    }

    fn store_batch(&self) -> Vec<(Append, Result<()>)> {
        let mut database = self.database.blocking_lock();
        let mut batch = self.take_waiting();
        let outcomes = self
            .store(&mut database, &mut batch)
            .unwrap_or_else(|fault| vec![Err(fault.into_error(ACTION, &self.path)); batch.len()]);
        batch.into_iter().zip(outcomes).collect()
    }

    /// An append that is refused has written nothing, so the others go on. A failure to write fails them all.
    fn store(&self, database: &mut Connection, batch: &mut Vec<Append>) -> Result<Vec<Result<()>>, Fault> {
        queries::check_still_there(&self.path)?;
        let transaction = queries::begin(database, TransactionBehavior::Immediate)?;
        let mut outcomes = Vec::new();
        while let Some(Append { thread, records, .. }) = batch.get(outcomes.len()) {
            outcomes.push(match queries::append(&transaction, thread, records) {
                Ok(()) => Ok(()),
                Err(refusal @ (Fault::Core(_) | Fault::Damaged(_))) => Err(refusal.into_error(ACTION, &self.path)),
                Err(failure) => return Err(failure),
            });
            if outcomes.len() == batch.len() && batch.len() < FULL_BATCH {
                batch.extend(self.take_waiting());
            }
        }
        transaction.commit()?;
        Ok(outcomes)
    }

    fn take_waiting(&self) -> Vec<Append> {
        let mut appends = std::mem::take(&mut self.queue().waiting);
        // Its run was dropped, and another may have the thread by now.
        appends.retain(|append| !append.outcome.is_closed());
        appends
    }

    /// Says whether the task has more to do. If not, the next append starts another.
    fn keeps_task(&self) -> bool {
        let mut queue = self.queue();
        queue.has_task = !queue.waiting.is_empty();
        queue.has_task
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Task {
    fn run(mut self) {
        while let Some(writer) = &self.0 {
            let stored = writer.store_batch();
            // Before anybody is told, so that nothing keeps the file open once the last append has returned.
            self.0.take_if(|writer| !writer.keeps_task());
            for (append, outcome) in stored {
                drop(append.outcome.send(outcome));
            }
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some(writer) = &self.0 {
            *writer.queue() = Queue::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use art_core::{ErrorKind, Message, journal::Record};

    use super::*;
    use crate::{connect::connect, files};

    fn writer_in(folder: &tempfile::TempDir) -> Arc<Writer> {
        let path = files::prepare_database(&folder.path().join("threads.db")).unwrap();
        Arc::new(Writer::new(path.clone(), connect(&path, Duration::MAX).unwrap()))
    }

    fn hi(seq: u64) -> Encoded {
        Encoded::new(&[Record::new(seq, Message::user("Hi").into())]).unwrap()
    }

    #[tokio::test]
    async fn a_refused_or_abandoned_append_costs_its_neighbours_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let writer = writer_in(&folder);
        let push = |thread: &str, seq| writer.append(&thread.into(), hi(seq));
        let busy = writer.database.lock().await;
        drop(push("b", 0));
        let outcomes = [push("a", 0), push("a", 0), push("a", 1), push("b", 0)];
        drop(busy);

        for (outcome, expected) in outcomes.into_iter().zip([Ok(()), Err(ErrorKind::Conflict), Ok(()), Ok(())]) {
            assert_eq!(outcome.await.unwrap().map_err(|error| error.kind()), expected);
        }
        assert_eq!(Arc::strong_count(&writer), 1);
        assert_eq!(queries::read(&mut *writer.database.lock().await, &"a".into(), 0, 9).unwrap().len(), 2);
    }

    #[test]
    fn an_append_on_a_runtime_that_has_ended_fails_and_holds_up_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let writer = writer_in(&folder);
        let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
        let ended = runtime().handle().clone();
        let append = || async { writer.append(&"a".into(), hi(0)).await };
        ended.block_on(append()).unwrap_err();
        runtime().block_on(append()).unwrap().unwrap();
    }
}
