//! The plain reasoning engine.

use std::{fmt, sync::Arc};

use art_core::{
    CallOptions, EventStream, Pricing, Prompt, ProviderConfig, ProviderManager, ReasoningEngine, Result, async_trait,
};

/// Takes a lease and passes the call to its adapter, unchanged and once. Cheap to clone.
///
/// The stream owns the lease, which is released when the stream ends, fails or is dropped.
#[derive(Clone)]
pub struct Engine {
    manager: Arc<dyn ProviderManager>,
}

impl Engine {
    /// An engine that borrows its adapters from `manager`.
    pub fn new(manager: impl ProviderManager + 'static) -> Self {
        Self { manager: Arc::new(manager) }
    }
}

#[async_trait]
impl ReasoningEngine for Engine {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let lease = self.manager.get_adapter(options.provider()).await?;
        let events = lease.call(prompt, options).await?;
        Ok(events.holding(lease))
    }

    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        self.manager.context_window(model)
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        self.manager.pricing(model)
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("providers", &self.manager.provider_names()).finish()
    }
}
