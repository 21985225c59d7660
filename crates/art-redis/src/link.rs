//! Sends requests to the Redis that a URL names, wherever that is at the moment.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use redis::{Cmd, FromRedisValue, Pipeline, RedisResult, ScriptInvocation, Value, aio::ConnectionManager};

use crate::{
    connection::Connection,
    location::{self, Location},
    sentinels::Sentinels,
};

const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

/// A link to Redis. Clones share one socket, and its `Debug` form has no password.
///
/// A request is sent again if its socket closes or the primary changes, so each must be safe to repeat. An error is
/// transient if Redis cannot be reached or refuses for now; waiting that out is the caller's job.
#[derive(Clone)]
pub struct Link(Arc<Route>);

enum Route {
    Direct(Box<Connection>),
    Discovered(Primary),
}

/// Whichever server the sentinels name.
struct Primary {
    sentinels: Arc<Sentinels>,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Link {
    /// Takes a `redis://`, `rediss://`, `redis+sentinel://` or `rediss+sentinel://` URL, and connects on first use.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self(Arc::new(match location::parse(url)? {
            Location::Server(server) => Route::Direct(Box::new(Connection::new(server, REPLY_TIMEOUT))),
            Location::Service(service) => Route::Discovered(Primary::new(Arc::new(Sentinels::new(service)))),
        })))
    }

    /// The same Redis on a socket of its own, for commands that block or must not wait behind others.
    pub fn fork(&self) -> Self {
        Self(Arc::new(match &*self.0 {
            Route::Direct(connection) => Route::Direct(Box::new(connection.fork())),
            Route::Discovered(primary) => Route::Discovered(Primary::new(primary.sentinels.clone())),
        }))
    }

    /// Sends one command.
    pub async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.send(|mut manager| async move { command.query_async(&mut manager).await }).await
    }

    /// Sends a pipeline, which may be empty.
    pub async fn pipeline<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T> {
        if pipeline.is_empty() {
            return T::from_redis_value(Value::Array(Vec::new()))
                .map_err(|error| Error::new(ErrorKind::Storage, format!("an empty pipeline has no reply: {error}")));
        }
        self.send(|mut manager| async move { pipeline.query_async(&mut manager).await }).await
    }

    /// Runs a script, and loads it if the server lacks it.
    pub async fn script<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        self.send(|mut manager| async move { script.invoke_async(&mut manager).await }).await
    }

    async fn send<T, F>(&self, request: impl Fn(ConnectionManager) -> F) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        // Boxed, or every future that awaits a request would have room for both.
        match &*self.0 {
            Route::Direct(connection) => Box::pin(connection.send(request)).await,
            Route::Discovered(primary) => Box::pin(primary.send(request)).await,
        }
    }
}

impl Primary {
    fn new(sentinels: Arc<Sentinels>) -> Self {
        Self { sentinels, connection: Mutex::default() }
    }

    async fn send<T, F>(&self, request: impl Fn(ConnectionManager) -> F) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        loop {
            let connection = self.connection().await?;
            tokio::select! {
                biased;
                () = self.sentinels.replaced(connection.address()) => {}
                reply = connection.send(&request) => return reply,
            }
        }
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        let primary = self.sentinels.primary().await?;
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        connection.take_if(|connection| connection.address() != primary.addr());
        Ok(connection.get_or_insert_with(|| Arc::new(Connection::new(primary, REPLY_TIMEOUT))).clone())
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Route::Direct(connection) => write!(f, "{}", connection.address()),
            Route::Discovered(primary) => write!(f, "{}", primary.sentinels),
        }
    }
}
