//! Puts a cost on each request of an adapter.

use std::sync::Arc;

use art_core::{CallOptions, EventStream, Pricing, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait};

pub(crate) struct Priced {
    pub(crate) inner: Arc<dyn ProviderAdapter>,
    pub(crate) pricing: Pricing,
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ProviderAdapter for Priced {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        Ok(self.inner.call(prompt, options).await?.priced(self.pricing.clone()))
    }

    fn has_native_tools(&self) -> bool {
        self.inner.has_native_tools()
    }

    /// It may wrap any adapter.
    fn window_for(_: &ProviderConfig) -> Option<u64> {
        None
    }

    fn pricing_for(_: &ProviderConfig) -> Option<Pricing> {
        None
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn art_core::EmbeddingAdapter>> {
        Arc::<dyn ProviderAdapter>::embedder_for(config)
    }

    fn learned_window(&self) -> Option<u64> {
        self.inner.learned_window()
    }

    async fn shutdown(&self) -> Result<()> {
        self.inner.shutdown().await
    }
}
