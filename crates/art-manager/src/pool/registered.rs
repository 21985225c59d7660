//! What is kept for each provider, whichever kind of pool it has.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::{EmbeddingAdapter, Error, ErrorKind, Pricing, ProviderConfig, Result, Signature};
use tokio::sync::Semaphore;

use super::window::Windows;
use crate::{Provider, ProviderStats, lock, stats::Meter};

/// Each caller's key makes another config, so there is no end to them.
const MOST_PRICINGS_KEPT: usize = 256;

/// A provider with its limits settled.
pub(crate) struct Registered {
    pub(super) provider: Provider,
    pub(super) cap: usize,
    queue_timeout: Option<Duration>,
    pub(super) meter: Meter,
    /// The last config that was completed, which a burst of adapters for one model then shares.
    completed: Mutex<Option<(Signature, ProviderConfig)>>,
    pub(super) windows: Windows,
    pricings: Mutex<HashMap<Signature, Option<Pricing>>>,
    pub(super) local_embedding_slots: Semaphore,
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

    pub(super) fn check_cap(&self) -> Result<()> {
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

    pub(super) fn complete(&self, config: &ProviderConfig) -> ProviderConfig {
        // A caller's own secrets are not kept beyond its adapter.
        if config.options().api_key.is_some() || !config.options().headers.is_empty() {
            return self.provider.complete(config);
        }
        let mut last = lock(&self.completed);
        if let Some((signature, completed)) = &*last
            && *signature == config.signature()
        {
            return completed.clone();
        }
        let completed = self.provider.complete(config);
        *last = Some((config.signature(), completed.clone()));
        completed
    }

    pub(crate) fn stats(&self) -> ProviderStats {
        self.meter.read(&self.provider.name, self.provider.local, self.cap)
    }

    /// Counts the wait for `slot`, and ends it at the queue timeout.
    pub(super) async fn queue_for<T>(&self, slot: impl Future<Output = Result<T>>) -> Result<T> {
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
