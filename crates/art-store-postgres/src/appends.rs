//! An append is one compare-and-set, and those that wait together share one statement and one commit.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use art_core::{
    Result, ThreadId,
    journal::{Record, ThreadStatus},
};
use tokio::sync::{Semaphore, oneshot};
use tokio_postgres::types::Type;

use crate::{
    changes::{self, Progress},
    connection::Parameter,
    database::Database,
    failure::{silence, storage},
    lock,
    rows::{self, Head, column, index_key, integer},
};

/// While one batch waits for the disk, the server can work on another.
const WRITERS: usize = 2;
const BATCH_BYTES: usize = 4 << 20;
/// The server hangs up on a message of 1 GiB, which would look like an outage.
const LARGEST_APPEND: usize = 256 << 20;

pub(crate) struct Appends {
    database: Arc<Database>,
    waiting: Mutex<VecDeque<Waiting>>,
    writers: Semaphore,
    progress: Progress,
}

struct Waiting {
    append: Arc<Append>,
    is_stored: oneshot::Sender<Result<bool>>,
}

/// What `append_1` takes.
struct Append {
    key: Vec<u8>,
    expected: Option<i64>,
    stamp: i64,
    length: i64,
    due: Option<i64>,
    status: String,
    agent: Option<Vec<u8>>,
    user: Option<Vec<u8>>,
    parent: Option<Vec<u8>>,
    summary: String,
    records: Vec<String>,
    /// Sent with the commit, if another process may be waiting for this change or this process may exit after it.
    hint: Option<String>,
}

impl Appends {
    pub(crate) fn new(database: Arc<Database>) -> Self {
        Self { database, waiting: Mutex::default(), writers: Semaphore::new(WRITERS), progress: Progress::default() }
    }

    pub(crate) async fn append(self: &Arc<Self>, thread: &ThreadId, records: &[Record]) -> Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        let database = &self.database;
        let remembered = database.held.take_head(thread).filter(|head| head.summary.records == first.seq);
        let mut guess = remembered.or_else(|| (first.seq == 0).then(|| Head::empty(thread)));
        loop {
            let mut head = match guess.take() {
                Some(head) => head,
                None => rows::head(database, thread).await?.unwrap_or_else(|| Head::empty(thread)),
            };
            head.summary.append(records)?;
            let append = Arc::new(Append::new(database, &head, records)?);
            if database.retry_for(database.write_patience(), || self.submit(append.clone())).await? {
                if append.hint.is_none() {
                    self.progress.tell_soon(database, thread);
                }
                database.held.remember(Head { stamp: Some(append.stamp), ..head });
                return Ok(());
            }
        }
    }

    /// Says whether the append is stored, now or by an earlier try.
    async fn submit(self: &Arc<Self>, append: Arc<Append>) -> Result<bool> {
        let (is_stored, outcome) = oneshot::channel();
        lock(&self.waiting).push_back(Waiting { append, is_stored });
        // A task of its own, so that dropping one run does not break off the appends of others.
        tokio::spawn(self.clone().write_batch());
        outcome.await.unwrap_or_else(|_| Err(silence()))
    }

    async fn write_batch(self: Arc<Self>) {
        let _turn = self.writers.acquire().await;
        let mut batch = self.next_batch();
        if batch.is_empty() {
            return;
        }
        // All writers lock threads in one order, so none waits for another that waits for it.
        batch.sort_by(|one, other| one.append.key.cmp(&other.append.key));
        let appends: Vec<_> = batch.iter().map(|waiting| &*waiting.append).collect();
        let refused = store(&self.database, &appends).await;
        for Waiting { append, is_stored } in batch {
            let outcome = refused.as_ref().map(|refused| !refused.contains(&append.stamp));
            drop(is_stored.send(outcome.map_err(Clone::clone)));
        }
    }

    fn next_batch(&self) -> Vec<Waiting> {
        let mut waiting = lock(&self.waiting);
        let mut batch = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(next) = waiting.pop_front()
        {
            // The append of a dropped run is skipped, since another run may have the thread by now.
            if !next.is_stored.is_closed() {
                bytes += next.append.bytes();
                batch.push(next);
            }
        }
        batch
    }
}

impl Append {
    /// `head` has the summary after the records, and the stamp before them.
    fn new(database: &Database, head: &Head, records: &[Record]) -> Result<Self> {
        let summary = &head.summary;
        let is_progress = summary.status == ThreadStatus::Running && database.held.has(&summary.id);
        let append = Self {
            key: index_key(summary.id.as_str()),
            expected: head.stamp,
            stamp: crate::random(),
            length: integer(summary.records),
            due: summary.due_at().map(|moment| integer(moment.as_millis())),
            status: summary.status.to_string(),
            agent: summary.agent.as_deref().map(index_key),
            user: summary.user.as_deref().map(index_key),
            parent: summary.parent.as_ref().map(|parent| index_key(parent.as_str())),
            summary: serde_json::to_string(summary).map_err(|error| storage(error.to_string()))?,
            records: records.iter().map(Record::to_readable_json).collect::<Result<_>>()?,
            hint: if is_progress { None } else { changes::hint(database, &summary.id) },
        };
        if append.bytes() > LARGEST_APPEND {
            let limit = LARGEST_APPEND >> 20;
            return Err(storage(format!("the records were not stored, as they are over {limit} MiB together")));
        }
        Ok(append)
    }

    fn bytes(&self) -> usize {
        self.summary.len() + self.records.iter().map(String::len).sum::<usize>()
    }
}

/// Gives the stamps of the appends whose threads were not as expected.
async fn store(database: &Database, appends: &[&Append]) -> Result<Vec<i64>> {
    fn each<'a, T>(appends: &[&'a Append], field: impl Fn(&'a Append) -> T) -> Vec<T> {
        appends.iter().copied().map(field).collect()
    }
    let (mut owners, mut seqs, mut jsons) = (Vec::new(), Vec::new(), Vec::new());
    for (position, append) in (1_i32..).zip(appends) {
        for (seq, json) in (append.length - integer(append.records.len())..).zip(&append.records) {
            owners.push(position);
            seqs.push(seq);
            jsons.push(json);
        }
    }
    let hints: Vec<_> = appends.iter().filter_map(|append| append.hint.as_ref()).collect();
    let parameters: [Parameter; _] = [
        (&each(appends, |append| &append.key), Type::BYTEA_ARRAY),
        (&each(appends, |append| append.expected), Type::INT8_ARRAY),
        (&each(appends, |append| append.stamp), Type::INT8_ARRAY),
        (&each(appends, |append| append.length), Type::INT8_ARRAY),
        (&each(appends, |append| append.due), Type::INT8_ARRAY),
        (&each(appends, |append| &append.status), Type::TEXT_ARRAY),
        (&each(appends, |append| &append.agent), Type::BYTEA_ARRAY),
        (&each(appends, |append| &append.user), Type::BYTEA_ARRAY),
        (&each(appends, |append| &append.parent), Type::BYTEA_ARRAY),
        (&each(appends, |append| &append.summary), Type::TEXT_ARRAY),
        (&owners, Type::INT4_ARRAY),
        (&seqs, Type::INT8_ARRAY),
        (&jsons, Type::TEXT_ARRAY),
        (&database.address.schema, Type::TEXT),
        (&hints, Type::TEXT_ARRAY),
    ];
    let schema = &database.schema;
    let sql = format!("SELECT {schema}.append_1($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)");
    let rows = database.query(&sql, &parameters, appends.iter().map(|append| append.bytes()).sum()).await?;
    column(rows.first(), 0)
}
