//! An entry of the manager's registry.

use std::{fmt, sync::Arc};

use art_core::{
    AdapterFactory, AdapterOptions, EmbeddingAdapter, Error, ErrorKind, Pricing, ProviderAdapter, ProviderConfig,
    Result,
};

use crate::{PromptedTools, priced::Priced};

/// A provider to register: its name, how its adapters are built, and its limits.
#[derive(Clone)]
pub struct Provider {
    pub(crate) name: String,
    pub(crate) local: bool,
    pub(crate) max_parallel: Option<usize>,
    factory: Arc<dyn AdapterFactory>,
    options: AdapterOptions,
}

impl Provider {
    /// An API provider whose adapters come from `factory`, which is usually an adapter's `new`.
    pub fn new(name: impl Into<String>, factory: impl AdapterFactory + 'static) -> Self {
        let factory = Arc::new(factory);
        Self { name: name.into(), local: false, max_parallel: None, factory, options: AdapterOptions::new() }
    }

    /// Marks its models as local. All local providers together have one model loaded at a time.
    pub fn local(self) -> Self {
        Self { local: true, ..self }
    }

    /// Sets the options that its adapters are built with. A call's own options override them.
    pub fn with_options(self, options: AdapterOptions) -> Self {
        Self { options, ..self }
    }

    /// Sets its cap on simultaneous calls, across all its models. The default is 1 for a local provider, and the
    /// [manager's](crate::ManagerBuilder::max_parallel) for the others.
    pub fn with_max_parallel(self, calls: usize) -> Self {
        Self { max_parallel: Some(calls), ..self }
    }

    /// `config` with the registered options under its own.
    pub(crate) fn complete(&self, config: &ProviderConfig) -> ProviderConfig {
        config.clone().with_options(config.options().clone().or(&self.options))
    }

    pub(crate) fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        self.factory.context_window(&self.complete(config))
    }

    pub(crate) fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        self.factory.pricing(&self.complete(config))
    }

    /// `config` is [complete](Self::complete).
    pub(crate) async fn build(
        &self,
        config: ProviderConfig,
        pricing: Option<Pricing>,
    ) -> Result<Arc<dyn ProviderAdapter>> {
        let mut adapter = self.factory.build(&config).await.map_err(|error| not_built(&config, error))?;
        // Prompted tools can make two requests of one call, and each has its own price.
        if let Some(pricing) = pricing {
            adapter = Arc::new(Priced { inner: adapter, pricing });
        }
        let prompted = config.options().prompted_tools.unwrap_or_else(|| !adapter.has_native_tools());
        Ok(if prompted { Arc::new(PromptedTools::new(adapter)) } else { adapter })
    }

    pub(crate) async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        self.factory.build_embedder(&self.complete(config)).await
    }
}

fn not_built(config: &ProviderConfig, error: Error) -> Error {
    match error.kind() {
        // These already say which setting to change.
        ErrorKind::Auth | ErrorKind::InvalidConfig => error,
        _ => error
            .clone()
            .with_transient(error.is_transient())
            .with_kind(ErrorKind::AdapterInstantiation)
            .map_message(|cause| format!("{config} could not be set up: {cause}"))
            .with_source(error),
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("name", &self.name)
            .field("local", &self.local)
            .field("max_parallel", &self.max_parallel)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
