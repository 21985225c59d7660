//! The ports between agents and providers.

use std::{fmt, ops::Deref, sync::Arc};

use async_trait::async_trait;

use super::{EmbeddingAdapter, ProviderConfig, embedding::no_embeddings};
use crate::{CallOptions, EventStream, Pricing, Prompt, Result};

/// Speaks one provider's protocol for one model.
///
/// ```
/// use art_core::{CallOptions, EventKind, EventStream, Prompt, ProviderAdapter, Result, async_trait};
///
/// struct Echo;
///
/// #[async_trait]
/// impl ProviderAdapter for Echo {
///     async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
///         prompt.validate()?;
///         Ok(EventStream::from_events(options, prompt.last().map(|last| EventKind::text(last.text()))))
///     }
/// }
/// ```
#[async_trait]
pub trait ProviderAdapter: Send + Sync {
    /// Makes a request. It never sends the same one twice, but may ask again without an option of its own choosing that
    /// the provider refused. A failure is returned here or comes as an event.
    /// Dropping the future or the stream cancels the call.
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream>;

    /// Whether the adapter can offer tools itself. If not, the provider manager offers them through text.
    fn has_native_tools(&self) -> bool {
        true
    }

    /// How many tokens of prompt an adapter built from `config` would take, if that is known without building one.
    fn window_for(config: &ProviderConfig) -> Option<u64>
    where
        Self: Sized,
    {
        let _ = config;
        None
    }

    /// An adapter for the same provider's embedding model that `config` names, if the provider has such models.
    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>>
    where
        Self: Sized,
    {
        Err(no_embeddings(config))
    }

    /// What the model of `config` charges, if that is known. The provider manager prices each call by it.
    fn pricing_for(config: &ProviderConfig) -> Option<Pricing>
    where
        Self: Sized,
    {
        let _ = config;
        None
    }

    /// How many tokens of prompt it takes, where only a server or a loaded model could tell it.
    fn learned_window(&self) -> Option<u64> {
        None
    }

    /// Called once, after the last call. A local adapter returns when its model has left memory.
    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<A: ProviderAdapter + ?Sized> ProviderAdapter for Arc<A> {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        (**self).call(prompt, options).await
    }

    fn has_native_tools(&self) -> bool {
        (**self).has_native_tools()
    }

    /// What lies behind the pointer may be any adapter.
    fn window_for(_: &ProviderConfig) -> Option<u64> {
        None
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        Err(no_embeddings(config))
    }

    fn pricing_for(_: &ProviderConfig) -> Option<Pricing> {
        None
    }

    fn learned_window(&self) -> Option<u64> {
        (**self).learned_window()
    }

    async fn shutdown(&self) -> Result<()> {
        (**self).shutdown().await
    }
}

/// Builds the adapters of one kind of provider. A closure from `&ProviderConfig` is a factory too.
#[async_trait]
pub trait AdapterFactory: Send + Sync {
    /// Builds an adapter. The config's options already include the registered ones.
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>>;

    /// Builds an adapter for an embedding model, if the provider has such models.
    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        Err(no_embeddings(config))
    }

    /// How many tokens of prompt the adapter for `config` would take, if that is known without building it.
    fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        let _ = config;
        None
    }

    /// What the model of `config` charges, if that is known. The provider manager prices each call by it.
    fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        let _ = config;
        None
    }
}

#[async_trait]
impl<A, F> AdapterFactory for F
where
    A: ProviderAdapter + 'static,
    F: Fn(&ProviderConfig) -> Result<A> + Send + Sync,
{
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        Ok(Arc::new(self(config)?))
    }

    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        A::embedder_for(config)
    }

    fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        A::window_for(config)
    }

    fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        A::pricing_for(config)
    }
}

/// Lends adapters, within each provider's limits.
#[async_trait]
pub trait ProviderManager: Send + Sync {
    /// The registered names, sorted.
    fn provider_names(&self) -> Vec<String>;

    /// Waits for a slot and lends an adapter. Dropping the future gives up its place in the queue.
    async fn get_adapter(&self, config: &ProviderConfig) -> Result<Lease>;

    /// How many tokens of prompt `model` takes, if that is known. It builds no adapter and takes no slot.
    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        let _ = model;
        None
    }

    /// What `model` charges, if that is known. It builds no adapter and takes no slot.
    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        let _ = model;
        None
    }

    /// Fails waiters and later requests, and shuts each adapter down once: idle ones now, lent ones on release.
    async fn shutdown(&self);
}

/// The use of an adapter. Dropping the lease releases it.
pub struct Lease {
    adapter: Arc<dyn ProviderAdapter>,
    _guard: Box<dyn Send + Sync>,
}

impl Lease {
    /// For managers: a lease that ends by dropping `guard`.
    pub fn new(adapter: Arc<dyn ProviderAdapter>, guard: impl Send + Sync + 'static) -> Self {
        Self { adapter, _guard: Box::new(guard) }
    }
}

impl Deref for Lease {
    type Target = dyn ProviderAdapter;

    fn deref(&self) -> &Self::Target {
        &*self.adapter
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lease(..)")
    }
}

/// Calls whichever model the options name. Agents see providers through this port alone.
#[async_trait]
pub trait ReasoningEngine: Send + Sync {
    /// Makes one call. A failure is returned here or comes as an event.
    /// Dropping the future or the stream cancels the call.
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream>;

    /// How many tokens of prompt `model` takes, if that is known. An agent compacts by it unless its settings give one.
    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        let _ = model;
        None
    }

    /// What `model` charges, if that is known. Under a cap in dollars, an agent calls no model that has no price.
    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        let _ = model;
        None
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl<E: ReasoningEngine + ?Sized> ReasoningEngine for Arc<E> {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        (**self).call(prompt, options).await
    }

    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        (**self).context_window(model)
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        (**self).pricing(model)
    }
}
