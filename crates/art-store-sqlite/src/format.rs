//! The stored layout, and bringing an older file up to it.

use rusqlite::{Connection, TransactionBehavior};

use crate::fault::Fault;

/// "ARTJ", in the file's header.
const APPLICATION_ID: i64 = 0x4152_544A;

/// Step N turns format N into format N + 1, and an empty file has format 0. A released step never changes.
pub(crate) const MIGRATIONS: &[&str] = &["
    CREATE TABLE threads (
        key     INTEGER PRIMARY KEY,
        id      TEXT NOT NULL UNIQUE,
        recency INTEGER NOT NULL,
        summary TEXT NOT NULL
    ) STRICT;
    CREATE UNIQUE INDEX threads_by_recency ON threads (recency);
    CREATE TABLE records (
        thread INTEGER NOT NULL REFERENCES threads (key) ON DELETE CASCADE,
        seq    INTEGER NOT NULL,
        json   TEXT NOT NULL,
        PRIMARY KEY (thread, seq)
    ) STRICT;
"];

/// The file's format, unless it is not ours to use. Call it inside a transaction.
pub(crate) fn version(database: &Connection, migrations: &[&str]) -> Result<usize, Fault> {
    let number = |sql| database.prepare_cached(sql)?.query_row([], |row| row.get::<_, i64>(0));
    let newest = migrations.len();
    let found = number("PRAGMA user_version")?;
    match number("PRAGMA application_id")? {
        APPLICATION_ID => match usize::try_from(found) {
            Ok(version) if version <= newest => Ok(version),
            _ => Err(Fault::Newer { found, newest }),
        },
        0 if found == 0 && number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(0),
        _ => Err(Fault::Foreign),
    }
}

/// Takes all the missing steps, or none.
pub(crate) fn migrate(database: &mut Connection, migrations: &[&str]) -> Result<(), Fault> {
    let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read under the write lock, since another process may just have done the work.
    for (done, step) in (1_i64..).zip(migrations).skip(version(&transaction, migrations)?) {
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "user_version", done)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADD_COLUMN: &str = "ALTER TABLE threads ADD COLUMN label TEXT NOT NULL DEFAULT 'none'";

    fn first_format_with_a_thread() -> Connection {
        let mut database = Connection::open_in_memory().unwrap();
        migrate(&mut database, &MIGRATIONS[..1]).unwrap();
        database.execute("INSERT INTO threads VALUES (1, 'old', 1, '{}')", []).unwrap();
        database
    }

    fn labelled(database: &Connection) -> rusqlite::Result<String> {
        database.query_row("SELECT id || ' ' || label FROM threads", [], |row| row.get(0))
    }

    #[test]
    fn each_step_runs_once_and_keeps_the_data() {
        let (mut database, later) = (first_format_with_a_thread(), [MIGRATIONS[0], ADD_COLUMN]);
        migrate(&mut database, &later).unwrap();
        migrate(&mut database, &later).unwrap();
        assert_eq!((version(&database, &later).unwrap(), labelled(&database).unwrap()), (2, "old none".into()));
    }

    #[test]
    fn a_failed_step_leaves_the_old_format_whole() {
        let mut database = first_format_with_a_thread();
        migrate(&mut database, &[MIGRATIONS[0], ADD_COLUMN, "DROP TABLE missing"]).unwrap_err();
        assert_eq!(version(&database, MIGRATIONS).unwrap(), 1);
        labelled(&database).unwrap_err();
    }
}
