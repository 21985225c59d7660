//! One socket to one server, which the `redis` crate opens on first use and again after it breaks.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use art_core::Result;
use redis::{
    Client, ConnectionAddr, ConnectionInfo, RedisResult,
    aio::{ConnectionManager, ConnectionManagerConfig},
    io::tcp::TcpSettings,
};

use crate::failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Connection {
    server: ConnectionInfo,
    reply_timeout: Duration,
    /// Made on first use, since it needs a runtime.
    manager: Mutex<Option<Arc<ConnectionManager>>>,
}

impl Connection {
    pub(crate) fn new(server: ConnectionInfo, reply_timeout: Duration) -> Self {
        if matches!(server.addr(), ConnectionAddr::TcpTls { .. }) {
            // The Redis client panics if the build has two providers and none is chosen. One that is chosen stays.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let server = server.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        Self { server, reply_timeout, manager: Mutex::default() }
    }

    pub(crate) fn fork(&self) -> Self {
        Self::new(self.server.clone(), self.reply_timeout)
    }

    pub(crate) fn address(&self) -> &ConnectionAddr {
        self.server.addr()
    }

    pub(crate) async fn send<T, F>(&self, request: impl Fn(ConnectionManager) -> F) -> Result<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let manager = self.manager().map_err(|error| failure::explain(&error, self.address()))?;
        let mut reply = request(ConnectionManager::clone(&manager)).await;
        // The manager learns of a closed socket from the request that fails on it.
        if reply.as_ref().is_err_and(|error| error.is_connection_dropped()) {
            reply = request(ConnectionManager::clone(&manager)).await;
        }
        reply.map_err(|error| {
            // The manager itself would keep a silent socket, a demoted server and a refused login for good.
            if !failure::spares_socket(&error) {
                self.slot().take_if(|current| Arc::ptr_eq(current, &manager));
            }
            failure::explain(&error, self.address())
        })
    }

    fn manager(&self) -> RedisResult<Arc<ConnectionManager>> {
        let mut slot = self.slot();
        if let Some(manager) = &*slot {
            return Ok(manager.clone());
        }
        // How long to go on trying is for each caller to say.
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(CONNECT_TIMEOUT.min(self.reply_timeout)))
            .set_response_timeout(Some(self.reply_timeout));
        let manager = ConnectionManager::new_lazy_with_config(Client::open(self.server.clone())?, config)?;
        Ok(slot.insert(Arc::new(manager)).clone())
    }

    fn slot(&self) -> MutexGuard<'_, Option<Arc<ConnectionManager>>> {
        self.manager.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
