//! The two kinds of pool: one for each API provider, and one that all local providers share.

mod api;
mod instance;
mod local;
mod window;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::{EmbeddingAdapter, Error, ErrorKind, Lease, Pricing, ProviderConfig, Result, Signature};
use tokio::sync::Semaphore;

pub(crate) use api::ApiPool;
pub(crate) use instance::Shutdowns;
pub use local::LocalPolicy;
pub(crate) use local::LocalPool;
use window::Windows;

use crate::{Provider, ProviderStats, lock, stats::Meter};

/// Each caller's key makes another config, so there is no end to them.
const MOST_PRICINGS_KEPT: usize = 256;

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

/// A provider with its limits settled.
pub(crate) struct Registered {
    provider: Provider,
    cap: usize,
    queue_timeout: Option<Duration>,
    meter: Meter,
    /// The last config that was completed, which a burst of adapters for one model then shares.
    completed: Mutex<Option<(Signature, ProviderConfig)>>,
    windows: Windows,
    pricings: Mutex<HashMap<Signature, Option<Pricing>>>,
    local_embedding_slots: Semaphore,
}

impl Registered {
    pub(crate) fn new(provider: Provider, cap: usize, queue_timeout: Option<Duration>) -> Self {
        Self {
            provider,
            cap,
            queue_timeout,
            meter: Meter::default(),
            completed: Mutex::default(),
            windows: Windows::default(),
            pricings: Mutex::default(),
            local_embedding_slots: Semaphore::new(cap.min(Semaphore::MAX_PERMITS)),
        }
    }

    pub(crate) fn cap(&self) -> usize {
        self.cap
    }

    fn check_cap(&self) -> Result<()> {
        if self.cap == 0 {
            let message = format!("provider {} has max_parallel 0; set it to 1 or more", self.provider.name);
            return Err(Error::new(ErrorKind::InvalidConfig, message));
        }
        Ok(())
    }

    pub(crate) async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        self.provider.build_embedder(config).await
    }

    pub(crate) fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        self.windows.of(&self.provider, config)
    }

    pub(crate) fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        if let Some(known) = lock(&self.pricings).get(&config.signature()) {
            return known.clone();
        }
        let pricing = self.provider.pricing(config);
        let mut pricings = lock(&self.pricings);
        if pricings.len() >= MOST_PRICINGS_KEPT {
            pricings.clear();
        }
        pricings.insert(config.signature(), pricing.clone());
        pricing
    }

    fn complete(&self, config: &ProviderConfig) -> ProviderConfig {
        // A caller's own secrets are not kept beyond its adapter.
        if config.options().api_key.is_some() || !config.options().headers.is_empty() {
            return self.provider.complete(config);
        }
        let mut last = lock(&self.completed);
        last.take_if(|(signature, _)| *signature != config.signature());
        last.get_or_insert_with(|| (config.signature(), self.provider.complete(config))).1.clone()
    }

    pub(crate) fn stats(&self) -> ProviderStats {
        self.meter.read(&self.provider.name, self.provider.local, self.cap)
    }

    /// Counts the wait for `slot`, and ends it at the queue timeout.
    async fn queue_for<T>(&self, slot: impl Future<Output = Result<T>>) -> Result<T> {
        let _waiting = self.meter.waiting();
        // Were tokio to make the task yield here, a later request could join the queue first.
        let slot = tokio::task::unconstrained(slot);
        let Some(limit) = self.queue_timeout else { return slot.await };
        tokio::time::timeout(limit, slot).await.unwrap_or_else(|_| {
            let name = &self.provider.name;
            let message = format!("provider {name} had no free slot for {limit:?}; raise max_parallel or try later");
            Err(Error::new(ErrorKind::ApiQueueTimeout, message))
        })
    }
}

pub(crate) fn shut_down_error() -> Error {
    Error::new(ErrorKind::ManagerShutDown, "the provider manager has been shut down")
}
