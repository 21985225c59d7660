//! A few connections that all operations share, and the patience to wait for a server that is away.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use art_core::{Error, Result};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tokio_postgres::Row;

use crate::{
    address::Address,
    connection::{ANSWER_TIMEOUT, Connection, Parameter},
    failure::silence,
    format,
    held::Held,
    lock,
};

const CONNECTIONS: usize = 6;
/// A run waits this long for the server to come back: giving up would forget what a tool has just done.
const RUN_PATIENCE: Duration = Duration::from_secs(86_400);
const WRITE_PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const TRY_AGAIN: Duration = Duration::from_millis(200);

pub(crate) struct Database {
    pub(crate) address: Address,
    /// The schema's name, quoted.
    pub(crate) schema: String,
    /// Tells this journal from those of other processes.
    pub(crate) identity: i64,
    pub(crate) held: Held,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
    was_reached: AtomicBool,
}

impl Database {
    pub(crate) fn new(address: Address) -> Self {
        Self {
            schema: format!("\"{}\"", address.schema),
            address,
            identity: crate::random(),
            held: Held::default(),
            idle: Mutex::default(),
            turns: Semaphore::new(CONNECTIONS),
            was_reached: AtomicBool::new(false),
        }
    }

    /// A new connection, to a journal of the format that this release writes.
    pub(crate) async fn connect(&self) -> Result<Connection> {
        let connection = Connection::open(&self.address).await?;
        format::prepare(&connection, &self.address.schema, format::MIGRATIONS).await?;
        self.was_reached.store(true, Ordering::Relaxed);
        Ok(connection)
    }

    /// Runs a statement that may run twice, without waiting for a server that is away.
    pub(crate) async fn query(&self, sql: &str, parameters: &[Parameter<'_>], bytes: usize) -> Result<Vec<Row>> {
        let _turn = timeout(ANSWER_TIMEOUT, self.turns.acquire()).await.map_err(|_| silence())?;
        let idle = lock(&self.idle).pop();
        if let Some(connection) = idle.filter(|connection| !connection.is_closed()) {
            if let Ok(rows) = connection.query(sql, parameters, bytes).await {
                lock(&self.idle).push(connection);
                return Ok(rows);
            }
            // They may all have broken while idle. A new one also finds out if the format has changed.
            lock(&self.idle).clear();
        }
        let connection = self.connect().await?;
        let rows = connection.query(sql, parameters, bytes).await?;
        lock(&self.idle).push(connection);
        Ok(rows)
    }

    pub(crate) async fn read(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>> {
        self.retry_for(self.read_patience(), || self.query(sql, parameters, 0)).await
    }

    pub(crate) async fn write(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>> {
        self.retry_for(self.write_patience(), || self.query(sql, parameters, 0)).await
    }

    /// Tries again for as long as `patience` while the server is away or refuses for now.
    pub(crate) async fn retry_for<T, F>(&self, patience: Duration, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let deadline = Instant::now() + patience;
        loop {
            match attempt().await {
                Err(error) if error.is_transient() && Instant::now() < deadline => {
                    tracing::debug!(%error, "waiting for PostgreSQL");
                    sleep(TRY_AGAIN).await;
                }
                outcome => return outcome.map_err(|error| self.name_journal_in(error)),
            }
        }
    }

    pub(crate) fn name_journal_in(&self, error: Error) -> Error {
        error.map_message(|cause| format!("cannot use the journal {}: {cause}", self.address))
    }

    /// With no run going, the reader is a person, who would rather hear of an outage at once.
    fn read_patience(&self) -> Duration {
        if self.held.any() { RUN_PATIENCE } else { Duration::ZERO }
    }

    /// A server that has never answered is more likely mistyped than restarting.
    pub(crate) fn write_patience(&self) -> Duration {
        if self.was_reached.load(Ordering::Relaxed) { self.read_patience().max(WRITE_PATIENCE) } else { Duration::ZERO }
    }
}
