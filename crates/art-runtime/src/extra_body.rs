//! Adds a provider's configured body fields to its calls. It stands inside fallback, so each provider gets its own.

use std::collections::HashMap;

use art_core::{CallOptions, EventStream, ModelParams, Prompt, ReasoningEngine, Result, async_trait};
use art_manager::Engine;

use crate::ProviderInfo;

pub(crate) struct ExtraBody {
    engine: Engine,
    by_provider: HashMap<String, ModelParams>,
}

impl ExtraBody {
    pub(crate) fn new(engine: Engine, providers: &[ProviderInfo]) -> Self {
        let with_fields = providers.iter().filter(|provider| !provider.settings.extra_body.is_empty());
        let by_provider = with_fields.map(|provider| {
            let mut params = ModelParams::new();
            params.extra.clone_from(&provider.settings.extra_body);
            (provider.name.clone(), params)
        });
        Self { engine, by_provider: by_provider.collect() }
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ReasoningEngine for ExtraBody {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        match self.by_provider.get(options.provider().provider_name()) {
            None => self.engine.call(prompt, options).await,
            Some(base) => {
                self.engine.call(prompt, &options.clone().with_params(options.params().clone().or(base))).await
            }
        }
    }

    fn context_window(&self, model: &art_core::ProviderConfig) -> Option<u64> {
        self.engine.context_window(model)
    }
}
