//! Appends that wait for the writer share its next transaction, and so one sync of the disk.

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

use art_core::{Result, ThreadId};
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::{
    fault::Fault,
    queries::{self, Encoded},
};

pub(crate) const ACTION: &str = "write to";

#[derive(Default)]
pub(crate) struct Waiting(Mutex<Vec<Append>>);

struct Append {
    thread: ThreadId,
    records: Encoded,
    outcome: oneshot::Sender<Result<()>>,
}

impl Waiting {
    pub(crate) fn push(&self, thread: &ThreadId, records: Encoded) -> oneshot::Receiver<Result<()>> {
        let (outcome, receiver) = oneshot::channel();
        let append = Append { thread: thread.clone(), records, outcome };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(append);
        receiver
    }

    /// Tells each append its outcome, and none before the commit.
    pub(crate) fn store_all(&self, database: &mut Connection, path: &Path) {
        let mut appends = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        // Its run was dropped, and another may have the thread by now.
        appends.retain(|append| !append.outcome.is_closed());
        let outcomes = store(database, path, &appends)
            .unwrap_or_else(|fault| vec![Err(fault.into_error(ACTION, path)); appends.len()]);
        for (append, outcome) in appends.into_iter().zip(outcomes) {
            drop(append.outcome.send(outcome));
        }
    }
}

/// An append that is refused has written nothing, so the others go on. A failure to write fails them all.
fn store(database: &mut Connection, path: &Path, appends: &[Append]) -> Result<Vec<Result<()>>, Fault> {
    queries::check_still_there(path)?;
    let transaction = queries::begin(database, TransactionBehavior::Immediate)?;
    let mut outcomes = Vec::new();
    for Append { thread, records, .. } in appends {
        outcomes.push(match queries::append(&transaction, thread, records) {
            Ok(()) => Ok(()),
            Err(refusal @ (Fault::Core(_) | Fault::Damaged(_))) => Err(refusal.into_error(ACTION, path)),
            Err(failure) => return Err(failure),
        });
    }
    transaction.commit()?;
    Ok(outcomes)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use art_core::{ErrorKind, Message, journal::Record};

    use super::*;
    use crate::{connect::connect, files};

    #[test]
    fn a_refused_or_abandoned_append_costs_its_neighbours_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = files::prepare_database(&folder.path().join("threads.db")).unwrap();
        let (mut database, waiting) = (connect(&path, Duration::MAX).unwrap(), Waiting::default());
        let push = |thread: &str, seq| {
            waiting.push(&thread.into(), Encoded::new(&[Record::new(seq, Message::user("Hi").into())]).unwrap())
        };
        drop(push("b", 0));
        let outcomes = [push("a", 0), push("a", 0), push("a", 1), push("b", 0)];
        waiting.store_all(&mut database, &path);

        let kinds = outcomes.map(|mut outcome| outcome.try_recv().unwrap().map_err(|error| error.kind()));
        assert_eq!(kinds, [Ok(()), Err(ErrorKind::Conflict), Ok(()), Ok(())]);
        assert_eq!(queries::read(&mut database, &"a".into(), 0, 9).unwrap().len(), 2);
    }
}
