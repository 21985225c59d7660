//! The journal's operations in SQL. Each blocks.

use std::path::Path;

use art_core::{
    ThreadId,
    journal::{Record, ThreadSummary},
};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use crate::{fault::Fault, format};

const ADD_THREAD: &str =
    "INSERT INTO threads (id, summary, recency) VALUES (?1, ?2, (SELECT coalesce(max(recency), 0) + 1 FROM threads))";

const SAVE_AS_MOST_RECENT: &str =
    "UPDATE threads SET summary = ?2, recency = (SELECT max(recency) + 1 FROM threads) WHERE key = ?1";

/// Leaving its recency alone spares each append of a lone run one page of the log.
const SAVE_IF_MOST_RECENT: &str =
    "UPDATE threads SET summary = ?2 WHERE key = ?1 AND recency = (SELECT max(recency) FROM threads)";

/// Records with their stored form. Each caller makes its own, so that the one writer has less to do.
pub(crate) struct Encoded {
    records: Vec<Record>,
    lines: Vec<String>,
}

impl Encoded {
    pub(crate) fn new(records: &[Record]) -> Result<Self, Fault> {
        let lines = records.iter().map(Record::to_readable_json).collect::<Result<_, _>>()?;
        Ok(Self { records: records.to_vec(), lines })
    }
}

pub(crate) fn append(transaction: &Transaction, thread: &ThreadId, encoded: &Encoded) -> Result<(), Fault> {
    let Encoded { records, lines } = encoded;
    let (key, summary) = find(transaction, thread)?.unzip();
    let mut summary = summary.unwrap_or_else(|| ThreadSummary::new(thread.clone()));
    summary.append(records)?;
    let summary = serde_json::to_string(&summary).map_err(std::io::Error::from)?;
    let key = match key {
        None => transaction.prepare_cached(ADD_THREAD)?.insert((thread.as_str(), summary))?,
        Some(key) => {
            if transaction.prepare_cached(SAVE_IF_MOST_RECENT)?.execute((key, &summary))? == 0 {
                transaction.prepare_cached(SAVE_AS_MOST_RECENT)?.execute((key, &summary))?;
            }
            key
        }
    };
    let mut insert = transaction.prepare_cached("INSERT INTO records (thread, seq, json) VALUES (?1, ?2, ?3)")?;
    for (record, json) in records.iter().zip(lines) {
        insert.execute((key, integer(record.seq), json))?;
    }
    Ok(())
}

/// SQLite would go on writing to a file that no longer has a name, and call that durable.
pub(crate) fn check_still_there(path: &Path) -> Result<(), Fault> {
    if path.try_exists()? { Ok(()) } else { Err(Fault::Gone) }
}

pub(crate) fn read(
    database: &mut Connection,
    thread: &ThreadId,
    from: u64,
    limit: usize,
) -> Result<Vec<Record>, Fault> {
    let transaction = begin(database, TransactionBehavior::Deferred)?;
    let Some((key, summary)) = find(&transaction, thread)? else { return Ok(Vec::new()) };
    let mut select =
        transaction.prepare_cached("SELECT json FROM records WHERE thread = ?1 AND seq >= ?2 ORDER BY seq")?;
    let mut lines = select.query_map((key, integer(from)), |row| row.get::<_, String>(0))?;
    // The summary says what must be there, so a damaged thread is never taken for a shorter one.
    let record = |seq| {
        let record = lines.next().transpose()?.map(|json| Record::from_json(&json)).transpose();
        let record =
            record.map_err(|error| error.map_message(|why| format!("thread {thread}, record {seq}: {why}")))?;
        let missing = || Fault::Damaged(format!("record {seq} of thread {thread} is missing"));
        record.filter(|record| record.seq == seq).ok_or_else(missing)
    };
    (from..summary.records).take(limit).map(record).collect()
}

pub(crate) fn summary(database: &mut Connection, thread: &ThreadId) -> Result<Option<ThreadSummary>, Fault> {
    let transaction = begin(database, TransactionBehavior::Deferred)?;
    Ok(find(&transaction, thread)?.map(|(_, summary)| summary))
}

pub(crate) fn delete(database: &mut Connection, thread: &ThreadId) -> Result<bool, Fault> {
    let transaction = begin(database, TransactionBehavior::Immediate)?;
    let deleted = transaction.execute("DELETE FROM threads WHERE id = ?1", [thread.as_str()])?;
    transaction.commit()?;
    Ok(deleted > 0)
}

pub(crate) fn begin(database: &mut Connection, behavior: TransactionBehavior) -> Result<Transaction<'_>, Fault> {
    let transaction = database.transaction_with_behavior(behavior)?;
    // A newer release may have migrated the file since it was opened.
    format::version(&transaction, format::MIGRATIONS)?;
    Ok(transaction)
}

fn find(database: &Connection, thread: &ThreadId) -> Result<Option<(i64, ThreadSummary)>, Fault> {
    let mut select = database.prepare_cached("SELECT key, summary FROM threads WHERE id = ?1")?;
    let row = select.query_row([thread.as_str()], |row| Ok((row.get(0)?, row.get::<_, String>(1)?))).optional()?;
    row.map(|(key, json)| Ok((key, parse_summary(&json)?))).transpose()
}

pub(crate) fn parse_summary(json: &str) -> Result<ThreadSummary, Fault> {
    serde_json::from_str(json).map_err(|error| Fault::Damaged(format!("a thread's summary cannot be read: {error}")))
}

pub(crate) fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
