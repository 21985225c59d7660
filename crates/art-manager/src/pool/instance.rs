//! A built adapter, and its end.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use art_core::{ProviderAdapter, ProviderConfig, Result};
use futures_util::FutureExt;
use tokio::{runtime::Handle, sync::watch};

use super::Registered;

/// Not `Clone`, and shutting it down consumes it, so that happens once at most.
pub(super) struct Instance {
    pub(super) adapter: Arc<dyn ProviderAdapter>,
    pub(super) config: ProviderConfig,
    built_on: Handle,
}

impl Instance {
    pub(super) async fn build(registered: &Registered, config: &ProviderConfig) -> Result<Self> {
        let adapter = registered.provider.build(registered.complete(config), registered.pricing(config)).await?;
        registered.windows.note_built(config, &adapter);
        tracing::debug!(model = %config, "built an adapter");
        Ok(Self { adapter, config: config.clone(), built_on: Handle::current() })
    }

    /// Where to run its background work, also if its lease is dropped on a thread without a runtime.
    pub(super) fn runtime(&self) -> Handle {
        Handle::try_current().unwrap_or_else(|_| self.built_on.clone())
    }

    pub(super) async fn shut_down(self) {
        match AssertUnwindSafe(self.adapter.shutdown()).catch_unwind().await {
            Ok(Ok(())) => tracing::debug!(model = %self.config, "shut an adapter down"),
            Ok(Err(error)) => tracing::warn!(model = %self.config, %error, "an adapter failed to shut down"),
            Err(_) => tracing::warn!(model = %self.config, "an adapter panicked while shutting down"),
        }
    }
}

/// Keeps track of the adapters that are shutting down, so that the manager's own shutdown can wait for them.
#[derive(Clone, Default)]
pub(crate) struct Shutdowns {
    // Each shutdown under way holds a receiver.
    under_way: watch::Sender<()>,
    is_final: Arc<AtomicBool>,
}

impl Shutdowns {
    /// [`finished`](Self::finished) waits until the result is dropped.
    pub(super) fn hold(&self) -> watch::Receiver<()> {
        self.under_way.subscribe()
    }

    /// Shuts the instance down in a task, which no caller's cancellation can cut short.
    pub(super) fn start(&self, instance: Instance) {
        let held = self.hold();
        instance.runtime().spawn(async move {
            instance.shut_down().await;
            drop(held);
        });
    }

    pub(crate) async fn finished(&self) {
        self.under_way.closed().await;
    }

    /// From now on no pool keeps or lends an instance. A pool reads this under its lock, and is closed afterwards.
    pub(crate) fn make_final(&self) {
        self.is_final.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_final(&self) -> bool {
        self.is_final.load(Ordering::SeqCst)
    }
}
