//! Between ART's values and the columns, and reading a thread.

use art_core::{
    Result, ThreadId,
    journal::{Record, ThreadSummary},
};
use sha2::{Digest, Sha256};
use tokio_postgres::{
    Row,
    types::{FromSql, Type},
};

use crate::{
    database::Database,
    failure::{from_driver, storage},
};

/// A thread as its last append left it.
#[derive(Clone)]
pub(crate) struct Head {
    pub(crate) summary: ThreadSummary,
    /// None while the thread does not exist.
    pub(crate) stamp: Option<i64>,
}

impl Head {
    pub(crate) fn empty(thread: &ThreadId) -> Self {
        Self { summary: ThreadSummary::new(thread.clone()), stamp: None }
    }
}

pub(crate) async fn head(database: &Database, thread: &ThreadId) -> Result<Option<Head>> {
    let sql = format!("SELECT summary, stamp FROM {}.threads WHERE key = $1", database.schema);
    let rows = database.read(&sql, &[(&index_key(thread.as_str()), Type::BYTEA)]).await?;
    rows.first().map(|row| Ok(Head { summary: summary(row)?, stamp: column(Some(row), 1)? })).transpose()
}

pub(crate) async fn records(database: &Database, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
    let sql = format!(
        "SELECT length, json FROM {0}.threads LEFT JOIN LATERAL (
             SELECT json FROM {0}.records WHERE thread = number AND seq >= $2 ORDER BY seq LIMIT $3
         ) page ON true WHERE key = $1",
        database.schema
    );
    let key = index_key(thread.as_str());
    let rows = database
        .read(&sql, &[(&key, Type::BYTEA), (&integer(from), Type::INT8), (&integer(limit), Type::INT8)])
        .await?;
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    // The length says what must be there, so a damaged thread is never taken for a shorter one.
    let length = column::<i64>(rows.first(), 0)?.cast_unsigned();
    let mut rows = rows.into_iter();
    let record = |seq| {
        let row = rows.next();
        let json = column::<&str>(row.as_ref(), 1).ok();
        let record = json.map(Record::from_json).transpose();
        let record =
            record.map_err(|error| error.map_message(|why| format!("thread {thread}, record {seq}: {why}")))?;
        let missing = || database.name_journal_in(storage(format!("record {seq} of thread {thread} is missing")));
        record.filter(|record| record.seq == seq).ok_or_else(missing)
    };
    (from..length).take(limit).map(record).collect()
}

/// The summary in a row's first column.
pub(crate) fn summary(row: &Row) -> Result<ThreadSummary> {
    serde_json::from_str(column(Some(row), 0)?)
        .map_err(|error| storage(format!("a thread's summary in PostgreSQL is not valid: {error}")))
}

pub(crate) fn column<'a, T: FromSql<'a>>(row: Option<&'a Row>, index: usize) -> Result<T> {
    row.ok_or_else(|| storage("a row of the journal is missing"))?.try_get(index).map_err(from_driver)
}

/// What stands for an id or a name in an index.
pub(crate) fn index_key(text: &str) -> Vec<u8> {
    Sha256::digest(text).to_vec()
}

pub(crate) fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
