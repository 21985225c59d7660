//! The journal port, with all blocking work on tokio's blocking threads.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use art_core::{
    Result, ThreadId, async_trait,
    journal::{Journal, Matches, Record, ThreadClaim, ThreadFilter, ThreadQuery, ThreadSummary, Timestamp, Totals},
};
use rusqlite::Connection;
use tokio::{
    sync::{Mutex, oneshot},
    task::spawn_blocking,
};

use crate::{
    appends::{self, Writer},
    claims::Claims,
    connect::connect,
    digests,
    fault::Fault,
    files,
    queries::{self, Encoded},
    select, snapshots,
};

/// Threads in a SQLite file. Clones share it, and so can other processes on the same machine.
///
/// An append returns when it is synced to disk. A full disk, or a locked, read-only or damaged file, gives a
/// [`Storage`](art_core::ErrorKind::Storage) error that names the file, and what was stored stays as it was.
#[derive(Clone)]
pub struct SqliteJournal(Arc<Store>);

struct Store {
    path: PathBuf,
    // Two connections, so that a read never waits for a write.
    reader: Arc<Mutex<Connection>>,
    writer: Arc<Writer>,
    claims: Claims,
}

/// How a [`SqliteJournal`] is opened.
#[derive(Clone, Debug)]
pub struct SqliteOptions {
    lock_timeout: Duration,
}

impl Default for SqliteOptions {
    fn default() -> Self {
        Self { lock_timeout: Duration::from_secs(10) }
    }
}

impl SqliteOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long an operation waits for a lock that another process holds. The default is 10 seconds.
    pub fn with_lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = timeout;
        self
    }

    /// Opens the journal as [`SqliteJournal::open`] does, with these options.
    pub async fn open(self, path: impl AsRef<Path>) -> Result<SqliteJournal> {
        let named = path.as_ref().to_owned();
        off_thread("open", &named.clone(), move || {
            // The real path, so that every name for the file leads to the same claims.
            let path = files::prepare_database(&named)?;
            let writer = Arc::new(Writer::new(path.clone(), connect(&path, self.lock_timeout)?));
            let reader = Arc::new(Mutex::new(connect(&path, self.lock_timeout)?));
            let claims = Claims::beside(&path, self.lock_timeout);
            Ok(SqliteJournal(Arc::new(Store { path, reader, writer, claims })))
        })
        .await
    }
}

impl SqliteJournal {
    /// Opens the file, or creates it and its folder for this user alone.
    ///
    /// An older format is migrated. A newer one, or another program's database, is refused and left untouched.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self> {
        SqliteOptions::new().open(path).await
    }

    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub(crate) async fn reading<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T> {
        let mut database = self.0.reader.clone().lock_owned().await;
        off_thread("read", self.path(), move || work(&mut database)).await
    }

    pub(crate) async fn writing<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T> {
        let store = self.0.clone();
        let (caller, _waiting) = oneshot::channel::<()>();
        let write = move || {
            let mut database = store.writer.database.blocking_lock();
            // A delete that was given up must not hit what has been appended since.
            if caller.is_closed() {
                return Err(io::Error::from(io::ErrorKind::Interrupted).into());
            }
            queries::check_still_there(&store.path)?;
            work(&mut database)
        };
        off_thread(appends::ACTION, self.path(), write).await
    }
}

async fn off_thread<T: Send + 'static>(
    action: &str,
    path: &Path,
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T> {
    let outcome = spawn_blocking(work).await.unwrap_or_else(|error| Err(io::Error::from(error).into()));
    outcome.map_err(|fault| fault.into_error(action, path))
}

#[async_trait]
impl Journal for SqliteJournal {
    async fn append(&self, thread: &ThreadId, records: &[Record]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let records = Encoded::new(records).map_err(|fault| fault.into_error(appends::ACTION, self.path()))?;
        let outcome = self.0.writer.append(thread, records).await;
        outcome.map_err(|gone| Fault::from(io::Error::other(gone)).into_error(appends::ACTION, self.path()))?
    }

    async fn read(&self, thread: &ThreadId, from: u64, limit: usize) -> Result<Vec<Record>> {
        let thread = thread.clone();
        self.reading(move |database| queries::read(database, &thread, from, limit)).await
    }

    async fn summary(&self, thread: &ThreadId) -> Result<Option<ThreadSummary>> {
        let thread = thread.clone();
        self.reading(move |database| queries::summary(database, &thread)).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        self.select(&ThreadFilter::default(), query).await
    }

    async fn select(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Vec<ThreadSummary>> {
        let (filter, query) = (filter.clone(), query.clone());
        self.reading(move |database| select::select(database, &filter, &query)).await
    }

    async fn search(&self, filter: &ThreadFilter, query: &ThreadQuery) -> Result<Matches> {
        digests::search(self, filter, query).await
    }

    async fn totals(&self, since: Timestamp) -> Result<Totals> {
        digests::totals(self, since).await
    }

    async fn delete(&self, thread: &ThreadId) -> Result<bool> {
        let thread = thread.clone();
        self.writing(move |database| queries::delete(database, &thread)).await
    }

    async fn claim(&self, thread: &ThreadId) -> Result<ThreadClaim> {
        let (store, thread) = (self.0.clone(), thread.clone());
        let claim = off_thread("claim a thread of", self.path(), move || store.claims.take(&thread)).await?;
        Ok(ThreadClaim::new(async move { drop(spawn_blocking(|| drop(claim)).await) }))
    }

    async fn is_claimed(&self, thread: &ThreadId) -> Result<bool> {
        let (store, thread) = (self.0.clone(), thread.clone());
        off_thread("read the claims of", self.path(), move || store.claims.is_taken(&thread)).await
    }

    async fn save_snapshot(&self, thread: &ThreadId, snapshot: &str) -> Result<()> {
        let (thread, snapshot) = (thread.clone(), snapshot.to_owned());
        self.writing(move |database| snapshots::save(database, &thread, &snapshot)).await
    }

    async fn snapshot(&self, thread: &ThreadId) -> Result<Option<String>> {
        let thread = thread.clone();
        self.reading(move |database| snapshots::read(database, &thread)).await
    }
}

impl fmt::Debug for SqliteJournal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteJournal").field(&self.0.path).finish()
    }
}
