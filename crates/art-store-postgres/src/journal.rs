//! The journal port.

use std::{fmt, sync::Arc};

use art_core::{
    Result, ThreadId, async_trait,
    journal::{Journal, Matches, Record, ThreadClaim, ThreadFilter, ThreadQuery, ThreadSummary, Timestamp, Totals},
};
use futures_util::stream::BoxStream;
use tokio_postgres::types::Type;

use crate::{
    address::Address,
    appends::Appends,
    changes, claims,
    database::Database,
    digests,
    presence::Presence,
    rows::{self, column, index_key},
    select,
};

/// Keeps threads in one schema of a PostgreSQL database. Cheap to clone, and it prints as its URL without the login.
///
/// While it or a clone holds a claim, as it does during a run, reading and writing threads waits up to a day for a
/// server that is away. Otherwise a read fails at once with a transient error, and a write after 30 seconds, or at once
/// if the server has never answered.
#[derive(Clone)]
pub struct PostgresJournal {
    pub(crate) database: Arc<Database>,
    appends: Arc<Appends>,
    presence: Arc<Presence>,
}

impl PostgresJournal {
    /// The journal at a `postgres://` URL. It connects on first use, when it also creates or migrates its schema, and
    /// again after an outage.
    ///
    /// Beside libpq's usual options, such as `sslmode` and `sslrootcert`, the URL takes `schema` (`art` by default), and
    /// `listen=false` for a transaction pooler, through which [changes](Journal::changes) cannot be heard.
    pub fn new(url: &str) -> Result<Self> {
        let database = Arc::new(Database::new(Address::parse(url)?));
        Ok(Self { appends: Arc::new(Appends::new(database.clone())), database, presence: Arc::default() })
    }
}

impl fmt::Display for PostgresJournal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.database.address.fmt(f)
    }
}

impl fmt::Debug for PostgresJournal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgresJournal({self})")
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl Journal for PostgresJournal {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        self.appends.append(thread, records).await
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        rows::records(&self.database, thread, from, limit).await
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        Ok(rows::head(&self.database, thread).await?.map(|head| head.summary))
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        self.select(&ThreadFilter::default(), query).await
    }

    async fn select(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        select::threads(&self.database, filter, query).await
    }

    async fn search(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
        digests::search(self, filter, query).await
    }

    async fn totals(&self, since: Timestamp) -> Result<Totals> {
        digests::totals(self, since).await
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        let sql = format!("SELECT {}.delete_1($1)", self.database.schema);
        column(self.database.write(&sql, &[(&index_key(thread.as_str()), Type::BYTEA)]).await?.first(), 0)
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        claims::take(&self.database, &self.presence, thread).await
    }

    async fn is_claimed(&self, thread: &ThreadId) -> Result<bool> {
        claims::is_claimed(&self.database, thread).await
    }

    async fn save_snapshot(&self, thread: &ThreadId, snapshot: &str) -> Result<()> {
        // The row's lock keeps a snapshot from outliving a thread that is being deleted.
        let sql = format!(
            "INSERT INTO {0}.snapshots
             SELECT number, $2 FROM {0}.threads, set_config('synchronous_commit', 'off', true)
             WHERE key = $1 FOR KEY SHARE OF threads
             ON CONFLICT (thread) DO UPDATE SET snapshot = excluded.snapshot",
            self.database.schema
        );
        let key = index_key(thread.as_str());
        let bytes = snapshot.as_bytes();
        let saved = self.database.query(&sql, &[(&key, Type::BYTEA), (&bytes, Type::BYTEA)], bytes.len()).await;
        saved.map(drop).map_err(|error| self.database.name_journal_in(error))
    }

    async fn snapshot(&self, thread: &ThreadId) -> Result<Option<String>> {
        let sql = format!(
            "SELECT snapshot FROM {0}.snapshots WHERE thread = (SELECT number FROM {0}.threads WHERE key = $1)",
            self.database.schema
        );
        let rows = self.database.read(&sql, &[(&index_key(thread.as_str()), Type::BYTEA)]).await?;
        Ok(column(rows.first(), 0).ok().and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    fn changes(&self) -> Option<BoxStream<'static, ThreadId>> {
        self.database.address.listens.then(|| changes::listen(self.database.clone()))
    }
}
