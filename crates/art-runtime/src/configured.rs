//! Applies a provider's table to its calls. It stands inside fallback, so each provider gets its own.

use std::collections::HashMap;

use art_core::{CallOptions, EventStream, Pricing, Prompt, ProviderConfig, ReasoningEngine, Result, async_trait};
use art_manager::Engine;
use serde_json::{Map, Value};

use crate::{ProviderInfo, ProviderSettings};

pub(crate) struct Configured {
    engine: Engine,
    by_provider: HashMap<String, ProviderSettings>,
}

impl Configured {
    pub(crate) fn new(engine: Engine, providers: &[ProviderInfo]) -> Self {
        let by_provider = providers.iter().map(|provider| (provider.name.clone(), provider.settings.clone()));
        Self { engine, by_provider: by_provider.collect() }
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ReasoningEngine for Configured {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let changes_body = |table: &&ProviderSettings| !table.extra_body.is_empty() || !table.remove_fields.is_empty();
        let Some(table) = self.by_provider.get(options.provider().provider_name()).filter(changes_body) else {
            return self.engine.call(prompt, options).await;
        };
        let mut params = options.params().clone();
        params.extra = table.extra_body.clone().into_iter().chain(params.extra).collect();
        for path in &table.remove_fields {
            set_null(&mut params.extra, path);
        }
        self.engine.call(prompt, &options.clone().with_params(params)).await
    }

    fn pricing(&self, model: &ProviderConfig) -> Option<Pricing> {
        self.engine.pricing(model)
    }

    fn context_window(&self, model: &ProviderConfig) -> Option<u64> {
        let stated =
            self.by_provider.get(model.provider_name()).and_then(|table| table.stated_window(model.model_id()));
        stated.or_else(|| self.engine.context_window(model))
    }
}

/// Among a call's extra fields, a null removes the adapter's field.
fn set_null(fields: &mut Map<String, Value>, path: &str) {
    let Some((name, rest)) = path.split_once('.') else {
        fields.insert(path.into(), Value::Null);
        return;
    };
    if let Value::Object(inner) = fields.entry(name).or_insert_with(|| Map::new().into()) {
        set_null(inner, rest);
    }
}
