//! Runs the store's scripts on a connection that is opened on first use and again after it breaks.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use art_core::{Error, ErrorKind, Result};
use redis::{
    AsyncConnectionConfig, FromRedisValue, IntoConnectionInfo, RedisError, RedisResult, ScriptInvocation,
    aio::MultiplexedConnection, io::tcp::TcpSettings,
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

    /// Runs a script, and once more if the socket had been closed, so every script must be safe to repeat.
    pub(crate) async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        let open = self.slot().clone();
        if let Some(mut connection) = open {
            match script.invoke_async(&mut connection).await {
                Err(error) if is_broken(&error) => *self.slot() = None,
                reply => return reply.map_err(|error| self.explain(&error)),
            }
        }
        let reply = async { script.invoke_async(&mut self.connect().await?).await };
        Box::pin(reply).await.map_err(|error| self.explain(&error))
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT));
        let connection = self.server.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(self.slot().get_or_insert(connection).clone())
    }

    fn slot(&self) -> MutexGuard<'_, Option<MultiplexedConnection>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn explain(&self, error: &RedisError) -> Error {
        let refused = error.kind() == redis::ErrorKind::AuthenticationFailed || error.code() == Some("NOAUTH");
        let message = if refused {
            format!("Redis at {self:?} refused the login; check the user and password in its URL")
        } else {
            format!("the journal in Redis at {self:?} cannot be used: {error}")
        };
        let passes = !refused && (is_broken(error) || matches!(error.code(), Some("LOADING" | "BUSY" | "OOM")));
        Error::new(ErrorKind::Storage, message).with_transient(passes)
    }
}

/// After a failover the old primary answers `READONLY`, and its name leads to the new one.
fn is_broken(error: &RedisError) -> bool {
    error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY")
}

impl fmt::Debug for Link {
    /// The address alone: the URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.server.get_connection_info().addr())
    }
}
