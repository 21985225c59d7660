//! The two kinds of pool: one for each API provider, and one that all local providers share.

mod api;
mod instance;
mod local;
mod registered;
mod window;

use std::sync::Arc;

pub(crate) use api::ApiPool;
use art_core::{Error, ErrorKind, Lease, ProviderConfig, Result};
pub(crate) use instance::Shutdowns;
pub use local::LocalPolicy;
pub(crate) use local::LocalPool;
pub(crate) use registered::Registered;

#[derive(Clone)]
pub(crate) enum Pool {
    Api(Arc<ApiPool>),
    Local(Arc<LocalPool>, Arc<Registered>),
}

impl Pool {
    pub(crate) fn registered(&self) -> &Registered {
        match self {
            Self::Api(pool) => &pool.registered,
            Self::Local(_, registered) => registered,
        }
    }

    pub(crate) async fn lease(&self, config: &ProviderConfig) -> Result<Lease> {
        self.registered().check_cap()?;
        let lease = match self {
            Self::Api(pool) => pool.lease(config).await?,
            Self::Local(pool, registered) => pool.lease(registered, config).await?,
        };
        self.registered().meter.leased();
        Ok(lease)
    }

    /// Waits for room for one request to an embedding model, which lasts until the result is dropped.
    pub(crate) async fn embedding_slot(&self) -> Result<Box<dyn Send + '_>> {
        self.registered().check_cap()?;
        Ok(match self {
            Self::Api(pool) => Box::new(pool.take_slot().await?),
            Self::Local(_, registered) => {
                let permit = async { registered.local_embedding_slots.acquire().await.map_err(|_| shut_down_error()) };
                Box::new(registered.queue_for(permit).await?)
            }
        })
    }

    pub(crate) fn close(&self) {
        self.registered().local_embedding_slots.close();
        match self {
            Self::Api(pool) => pool.close(),
            Self::Local(pool, _) => pool.close(),
        }
    }
}

pub(crate) fn shut_down_error() -> Error {
    Error::new(ErrorKind::ManagerShutDown, "the provider manager has been shut down")
}
