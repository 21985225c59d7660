//! A factory whose embedding models need the same place and credentials as its chat models.

use std::sync::Arc;

use art_core::{AdapterFactory, EmbeddingAdapter, ProviderAdapter, ProviderConfig, Result, async_trait};

pub(super) struct WithEmbedder<S, A> {
    pub(super) shared: S,
    pub(super) chat: fn(&ProviderConfig, &S) -> Result<A>,
    pub(super) embedder: fn(&ProviderConfig, &S) -> Result<Arc<dyn EmbeddingAdapter>>,
}

#[async_trait]
impl<S: Send + Sync, A: ProviderAdapter + 'static> AdapterFactory for WithEmbedder<S, A> {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        Ok(Arc::new((self.chat)(config, &self.shared)?))
    }

    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        (self.embedder)(config, &self.shared)
    }
}
