//! A connection to Redis that is opened on first use and again after it breaks.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, IntoConnectionInfo, Pipeline, RedisError, RedisFuture, RedisResult,
    ScriptInvocation, Value,
    aio::{ConnectionLike, MultiplexedConnection},
    io::tcp::TcpSettings,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

/// Clones share one socket.
#[derive(Clone)]
pub(crate) struct Link {
    server: Arc<redis::Client>,
    open: Arc<Mutex<Option<MultiplexedConnection>>>,
}

impl Link {
    pub(crate) fn new(url: &str) -> Result<Self> {
        let refuse = |error: RedisError| {
            let form = "write redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS";
            Error::new(ErrorKind::InvalidConfig, format!("the Redis URL is not valid ({}); {form}", error.category()))
        };
        let info = url.into_connection_info().map_err(refuse)?;
        if matches!(info.addr(), redis::ConnectionAddr::TcpTls { .. }) {
            // The Redis client panics if the build has two providers and none is chosen. One that is chosen stays.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let server = redis::Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true)));
        Ok(Self { server: Arc::new(server.map_err(refuse)?), open: Arc::default() })
    }

    /// The same server on a socket of its own, for commands that block or must not wait behind others.
    pub(crate) fn fork(&self) -> Self {
        Self { server: self.server.clone(), open: Arc::default() }
    }

    pub(crate) async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        command.query_async(&mut self.clone()).await.map_err(|error| self.fail(&error))
    }

    pub(crate) async fn pipeline<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T> {
        if pipeline.is_empty() {
            return T::from_redis_value(Value::Array(Vec::new())).map_err(|error| self.fail(&error.into()));
        }
        pipeline.query_async(&mut self.clone()).await.map_err(|error| self.fail(&error))
    }

    pub(crate) async fn script<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        script.invoke_async(&mut self.clone()).await.map_err(|error| self.fail(&error))
    }

    fn fail(&self, error: &RedisError) -> Error {
        // After a failover the old primary answers like this, and its name leads to the new one.
        if error.to_string().to_lowercase().contains("read only") {
            *self.slot() = None;
        }
        let address = self.server.get_connection_info().addr();
        if error.kind() == redis::ErrorKind::AuthenticationFailed
            || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
        {
            let message = format!("Redis at {address} refused the login; check the user and password in its URL");
            Error::new(ErrorKind::Auth, message)
        } else if error.is_io_error() {
            Error::new(ErrorKind::Connection, format!("Redis at {address} cannot be reached: {error}"))
        } else {
            let passes = matches!(error.code(), Some("LOADING" | "BUSY"));
            Error::new(ErrorKind::Storage, format!("Redis at {address} failed: {error}")).with_transient(passes)
        }
    }

    fn slot(&self) -> MutexGuard<'_, Option<MultiplexedConnection>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a request, and once more if the socket had been closed, so every request must be safe to repeat.
    async fn send<T, F>(&self, request: impl Fn(MultiplexedConnection) -> F) -> RedisResult<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let open = self.slot().clone();
        if let Some(connection) = open {
            match request(connection).await {
                Err(error) if error.is_io_error() || error.is_unrecoverable_error() => {
                    *self.slot() = None;
                    if error.is_timeout() {
                        return Err(error);
                    }
                }
                reply => return reply,
            }
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT));
        let connection = Box::pin(self.server.get_multiplexed_async_connection_with_config(&config)).await?;
        let connection = self.slot().get_or_insert(connection).clone();
        request(connection).await
    }
}

impl ConnectionLike for Link {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(self.send(move |mut open| async move { open.send_packed_command(command).await }))
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(self.send(move |mut open| async move { open.send_packed_commands(pipeline, offset, count).await }))
    }

    fn get_db(&self) -> i64 {
        self.server.get_connection_info().redis_settings().db()
    }
}

impl fmt::Debug for Link {
    /// The address alone: the URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.server.get_connection_info().addr())
    }
}
