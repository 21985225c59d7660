//! Opening the database, also while other processes do the same.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use rusqlite::{Connection, OpenFlags};

use crate::{
    fault::Fault,
    format::{self, MIGRATIONS},
    select,
};

/// SQLite takes the timeout as milliseconds in a C `int`.
const LONGEST_LOCK_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 8388608;
";

pub(crate) fn connect(path: &Path, lock_timeout: Duration) -> Result<Connection, Fault> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut database = Connection::open_with_flags(path, flags)?;
    database.busy_timeout(lock_timeout.min(LONGEST_LOCK_TIMEOUT))?;
    // SQLite does not wait for the lock that switching to WAL needs.
    while_busy(lock_timeout, || set_up(&mut database))?;
    Ok(database)
}

fn set_up(database: &mut Connection) -> Result<(), Fault> {
    // First, so that a file that is refused is not changed.
    let version = format::version(&*database.transaction()?, MIGRATIONS)?;
    database.execute_batch(SETTINGS)?;
    database.pragma_update(None, "journal_mode", "WAL")?;
    if version < MIGRATIONS.len() {
        format::migrate(database, MIGRATIONS)?;
    }
    // A file that is read-only or damaged can still be read without them.
    drop(select::create_indexes(database));
    Ok(())
}

/// Repeats `attempt` until no other process is in its way, or the time is up.
pub(crate) fn while_busy<T>(timeout: Duration, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(fault) if fault.is_busy() && started.elapsed() < timeout => {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use art_core::{ErrorKind, Message, journal::Record};

    use super::*;
    use crate::{files, queries};

    fn fresh() -> (tempfile::TempDir, std::path::PathBuf, Connection) {
        let folder = tempfile::tempdir().unwrap();
        let path = files::prepare_database(&folder.path().join("threads.db")).unwrap();
        let database = connect(&path, Duration::MAX).unwrap();
        (folder, path, database)
    }

    fn append(database: &mut Connection, thread: &art_core::ThreadId, records: &[Record]) -> Result<(), Fault> {
        let transaction = database.transaction()?;
        queries::append(&transaction, thread, &queries::Encoded::new(records)?)?;
        Ok(transaction.commit()?)
    }

    #[test]
    fn commits_go_to_a_wal_that_is_synced_in_full() {
        let (_folder, _, database) = fresh();
        let mode: String = database.pragma_query_value(None, "journal_mode", |row| row.get(0)).unwrap();
        let synchronous: i64 = database.pragma_query_value(None, "synchronous", |row| row.get(0)).unwrap();
        assert_eq!((mode.as_str(), synchronous), ("wal", 2));
    }

    #[test]
    fn a_full_database_refuses_the_whole_append_and_works_again_with_room() {
        let (_folder, path, mut database) = fresh();
        let thread = "t".into();
        let records = ["kept".into(), "small".into(), "x".repeat(1 << 20)].map(Message::user);
        let records: Vec<_> = (0..).zip(records).map(|(seq, message)| Record::new(seq, message.into())).collect();
        append(&mut database, &thread, &records[..1]).unwrap();

        database.pragma_update(None, "max_page_count", 20).unwrap();
        let error = append(&mut database, &thread, &records[1..]).unwrap_err().into_error("write", &path);
        assert_eq!(error.kind(), ErrorKind::Storage);
        assert!(error.message().contains("threads.db: database or disk is full; free some space"), "{error}");
        assert_eq!(queries::read(&mut database, &thread, 0, 10).unwrap(), records[..1]);

        database.pragma_update(None, "max_page_count", 10_000).unwrap();
        append(&mut database, &thread, &records[1..]).unwrap();
        assert_eq!(queries::read(&mut database, &thread, 0, 10).unwrap(), records);
    }
}
