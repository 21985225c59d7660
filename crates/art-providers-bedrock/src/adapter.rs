//! The adapter and its settings.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use art_core::{
    CallOptions, EmbeddingAdapter, EventStream, Pricing, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait,
};
use art_http::{Choices, Endpoint, Signer};
use art_models::{Host, Model, ModelOverride, PromptCache, Seller};
use serde::Deserialize;

use crate::{
    address::endpoint,
    decode::ConverseDecoder,
    embeddings::TitanEmbedder,
    family::{Author, Family},
    request::Encoder,
};

/// Calls one model through Converse. [`BedrockAdapter::new`] is an [`AdapterFactory`](art_core::AdapterFactory).
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `region` | | The AWS region. It is needed unless there is a base URL |
/// | `prompt_cache` | `"auto"` | For Claude and Nova, caches the prompt when tools are offered. `"5m"` and `"1h"` always do, `"off"` never |
/// | `default_max_tokens` | The model's | The token cap of a call that sets none. A reasoning budget comes on top |
/// | `models` | | A [`ModelOverride`] for each model name |
#[derive(Debug)]
pub struct BedrockAdapter {
    whole: Endpoint,
    streamed: Endpoint,
    encoder: Encoder,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    region: Option<String>,
    prompt_cache: PromptCache,
    default_max_tokens: Option<NonZeroU32>,
    models: BTreeMap<String, ModelOverride>,
}

impl BedrockAdapter {
    /// An adapter for the config's model. It needs a Bedrock API key, or a header that carries one.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        Self::build(config, None)
    }

    /// An adapter whose requests `signer` signs, unless the config has a key; see [`Endpoint::with_signer`].
    pub fn signed(config: &ProviderConfig, signer: Arc<dyn Signer>) -> Result<Self> {
        Self::build(config, Some(signer))
    }

    /// An adapter for a Titan embedding model, whose requests `signer` signs unless the config has a key.
    pub fn signed_embedder(config: &ProviderConfig, signer: Arc<dyn Signer>) -> Result<Arc<dyn EmbeddingAdapter>> {
        embedder(config, Some(signer))
    }

    fn build(config: &ProviderConfig, signer: Option<Arc<dyn Signer>>) -> Result<Self> {
        let settings: Settings = config.options().parse_settings()?;
        let region = settings.region.as_deref();
        let like = settings.models.get(config.model_id()).and_then(|row| row.like.as_deref());
        Ok(Self {
            whole: endpoint(config, region, signer.clone(), "converse")?,
            streamed: endpoint(config, region, signer, "converse-stream")?.with_event_stream(),
            encoder: Encoder {
                author: Author::new(config.provider_name(), Family::of(like.unwrap_or(config.model_id()))),
                model: model(config, &settings)?,
                prompt_cache: settings.prompt_cache,
            },
        })
    }
}

fn embedder(config: &ProviderConfig, signer: Option<Arc<dyn Signer>>) -> Result<Arc<dyn EmbeddingAdapter>> {
    let settings: Settings = config.options().parse_settings()?;
    Ok(Arc::new(TitanEmbedder::new(config, settings.region.as_deref(), signer)?))
}

fn model(config: &ProviderConfig, settings: &Settings) -> Result<Model> {
    let mut model = Model::find(Host::Bedrock, config)?;
    if let Some(cap) = settings.default_max_tokens {
        model.default_max_tokens = Some(cap.get());
    }
    Ok(model)
}

#[async_trait]
impl ProviderAdapter for BedrockAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let (options, mut warnings) = self.encoder.model.fit(options);
        let prompt = &*self.encoder.model.fit_prompt(prompt, &mut warnings);
        let endpoint = if options.stream() { &self.streamed } else { &self.whole };
        let mut choices = Choices::new(&options);
        loop {
            let mut body = self.encoder.body(prompt, &options, &mut choices)?;
            body.warn_all(&warnings);
            match endpoint.call(&options, body, ConverseDecoder::new(self.encoder.author.clone(), &options)).await {
                Err(refusal) => choices.withdraw(refusal)?,
                events => return events,
            }
        }
    }

    fn pricing_for(config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(Seller::Bedrock, config)
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        embedder(config, None)
    }

    fn window_for(config: &ProviderConfig) -> Option<u64> {
        model(config, &config.options().parse_settings().ok()?).ok()?.context_window()
    }
}
