//! One connection. It keeps no state in the server between transactions, so a pooler may stand in between.

use std::{future::poll_fn, pin::pin, time::Duration};

use art_core::Result;
use futures_util::TryStreamExt;
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};
use tokio_postgres::{
    AsyncMessage, Client, Notification, Row,
    error::SqlState,
    types::{ToSql, Type},
};

use crate::{
    address::Address,
    failure::{from_driver, silence},
};

/// After this long without a word from the server, a connection counts as broken.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// A large request gets a second more for each of these.
const BYTES_A_SECOND: usize = 1 << 20;
/// Where the server's default isolation is strict, a statement that races another is undone, and is sent again at once.
const RACES_LOST: usize = 10;
const NOTIFICATIONS_KEPT: usize = 4096;

pub(crate) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

type Answer = Result<Vec<Row>, tokio_postgres::Error>;

pub(crate) struct Connection {
    client: Client,
    notifications: mpsc::Receiver<Notification>,
    _socket: Task,
}

/// A task that ends when this is dropped.
pub(crate) struct Task(pub(crate) JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Connection {
    pub(crate) async fn open(address: &Address) -> Result<Self> {
        // The driver's own timeout is for each host, and does not cover the login.
        let hosts = address.config.get_hosts().len() as u32;
        let limit = address.config.get_connect_timeout().map_or(Duration::ZERO, |each| each.saturating_mul(hosts));
        let connect = address.config.connect(address.tls.clone());
        let (client, mut socket) = within(limit.max(ANSWER_TIMEOUT), connect).await?;
        let (sender, notifications) = mpsc::channel(NOTIFICATIONS_KEPT);
        let socket = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    // They are hints, so those that nobody takes are dropped.
                    let _ = sender.try_send(notification);
                }
            }
        });
        Ok(Self { client, notifications, _socket: Task(socket) })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// Runs one statement in one round trip. `bytes` is about the size of its parameters.
    pub(crate) async fn query(&self, sql: &str, parameters: &[Parameter<'_>], bytes: usize) -> Result<Vec<Row>> {
        let limit = ANSWER_TIMEOUT + Duration::from_secs((bytes / BYTES_A_SECOND) as u64);
        for _ in 0..RACES_LOST {
            match self.query_once(sql, parameters, limit).await? {
                Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {}
                outcome => return outcome.map_err(from_driver),
            }
        }
        self.query_once(sql, parameters, limit).await?.map_err(from_driver)
    }

    /// The outer error is the server's silence.
    async fn query_once(&self, sql: &str, parameters: &[Parameter<'_>], limit: Duration) -> Result<Answer> {
        let sent =
            timeout(limit, self.client.query_typed_raw(sql, parameters.to_vec())).await.map_err(|_| silence())?;
        let mut stream = match sent {
            Ok(stream) => pin!(stream),
            Err(error) => return Ok(Err(error)),
        };
        let mut rows = Vec::new();
        // The stream ends after the commit.
        loop {
            match timeout(limit, stream.try_next()).await.map_err(|_| silence())? {
                Ok(Some(row)) => rows.push(row),
                end => return Ok(end.map(|_| rows)),
            }
        }
    }

    /// Runs statements that have no parameters, in one round trip.
    pub(crate) async fn execute(&self, sql: &str) -> Result<()> {
        within(ANSWER_TIMEOUT, self.client.batch_execute(sql)).await
    }

    /// The next notification, or none as soon as the connection has closed.
    pub(crate) async fn notification(&mut self) -> Option<Notification> {
        self.notifications.recv().await
    }
}

async fn within<T>(limit: Duration, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
    timeout(limit, answer).await.map_err(|_| silence())?.map_err(from_driver)
}
