//! Snapshots, in a table of their own, so that an append never rewrites one.

use art_core::ThreadId;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use crate::{fault::Fault, queries::begin};

/// The table is no part of the format. Its foreign key makes an earlier release delete a snapshot with its thread too.
const CREATE: &str = "
    CREATE TABLE IF NOT EXISTS snapshots (
        thread   INTEGER PRIMARY KEY REFERENCES threads (key) ON DELETE CASCADE,
        snapshot TEXT NOT NULL
    ) STRICT";

const SAVE: &str = "REPLACE INTO snapshots (thread, snapshot) SELECT key, ?2 FROM threads WHERE id = ?1";
const READ: &str = "SELECT snapshot FROM threads JOIN snapshots ON thread = key WHERE id = ?1";

/// Does not wait for the disk. The next append's sync covers it, and until then a power cut loses it whole.
pub(crate) fn save(database: &mut Connection, thread: &ThreadId, snapshot: &str) -> Result<(), Fault> {
    database.pragma_update(None, "synchronous", "NORMAL")?;
    let saved = replace(database, thread, snapshot);
    database.pragma_update(None, "synchronous", "FULL")?;
    saved
}

fn replace(database: &mut Connection, thread: &ThreadId, snapshot: &str) -> Result<(), Fault> {
    let transaction = begin(database, TransactionBehavior::Immediate)?;
    transaction.execute_batch(CREATE)?;
    transaction.prepare_cached(SAVE)?.execute((thread.as_str(), snapshot))?;
    Ok(transaction.commit()?)
}

pub(crate) fn read(database: &mut Connection, thread: &ThreadId) -> Result<Option<String>, Fault> {
    let transaction = begin(database, TransactionBehavior::Deferred)?;
    let found = || transaction.prepare_cached(READ)?.query_row([thread.as_str()], |row| row.get(0)).optional();
    // The table is missing until the first is saved, and damage to it must not keep anybody from the records.
    Ok(found().unwrap_or(None))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{connect::connect, files};

    #[test]
    fn appends_are_synced_again_whether_or_not_a_snapshot_was_saved() {
        let folder = tempfile::tempdir().unwrap();
        let path = files::prepare_database(&folder.path().join("threads.db")).unwrap();
        let mut database = connect(&path, Duration::MAX).unwrap();
        for (change, is_saved) in [("", true), ("PRAGMA query_only = ON", false)] {
            database.execute_batch(change).unwrap();
            assert_eq!(save(&mut database, &"t".into(), "state").is_ok(), is_saved);
            assert_eq!(database.pragma_query_value(None, "synchronous", |row| row.get(0)), Ok(2));
        }
    }
}
