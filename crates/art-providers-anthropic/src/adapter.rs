//! The adapter and its settings.

use std::num::NonZeroU32;

use art_core::{
    CallOptions, EncodingKey, EventStream, Pricing, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait,
};
use art_http::{Choices, Endpoint, Vertex};
use art_models::{Host, Model, PromptCache, Sampling, thinking::BINDING_BETA};
use serde::{Deserialize, de::IgnoredAny};

use crate::{decode::MessageDecoder, request::Encoder};

const API_VERSION: &str = "2023-06-01";
/// From this version on, the API refuses sampling settings for every model.
const FIRST_VERSION_WITHOUT_SAMPLING: &str = "2026-10-21";

/// Calls one model through the Messages API. [`AnthropicAdapter::new`] is an
/// [`AdapterFactory`](art_core::AdapterFactory).
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `prompt_cache` | `"auto"` | Caches the tools, the system prompt and the history when tools are offered. `"5m"` and `"1h"` always do, `"off"` never |
/// | `default_max_tokens` | The model's | The token cap of a call that sets none. A reasoning budget comes on top |
/// | `models` | | A [`ModelOverride`](art_models::ModelOverride) for each model name |
#[derive(Debug)]
pub struct AnthropicAdapter {
    endpoints: Endpoints,
    /// For a model that binds its thinking: the same, with the beta header that lets stale thinking be dropped.
    binding_endpoints: Option<Endpoints>,
    encoder: Encoder,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default)]
    prompt_cache: PromptCache,
    default_max_tokens: Option<NonZeroU32>,
    #[serde(rename = "models")]
    _models: Option<IgnoredAny>,
}

impl AnthropicAdapter {
    /// Where Anthropic's own API is.
    pub const DEFAULT_BASE_URL: &str = "https://api.anthropic.com";

    /// An adapter for the config's model. It needs a key, or a header that carries one.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        Self::build(config, None)
    }

    /// An adapter for a Claude model on Google's Vertex AI.
    pub fn on_vertex(config: &ProviderConfig, vertex: &Vertex) -> Result<Self> {
        Self::build(config, Some(vertex))
    }

    fn build(config: &ProviderConfig, vertex: Option<&Vertex>) -> Result<Self> {
        let settings: Settings = config.options().parse_settings()?;
        let model = model(config, &settings)?;
        let binding = model.binds_thinking.then(|| Endpoints::new(&with_binding_beta(config), vertex));
        Ok(Self {
            endpoints: Endpoints::new(config, vertex)?,
            binding_endpoints: binding.transpose()?,
            encoder: Encoder {
                provider: config.provider_name().into(),
                model_id: vertex.is_none().then(|| config.model_id().into()),
                model,
                key: EncodingKey::new(("anthropic", config.provider_name())),
                prompt_cache: settings.prompt_cache,
            },
        })
    }
}

fn model(config: &ProviderConfig, settings: &Settings) -> Result<Model> {
    let mut model = Model::find(Host::Anthropic, config)?;
    if let Some(cap) = settings.default_max_tokens {
        model.default_max_tokens = Some(cap.get());
    }
    let version = config.options().headers.get("anthropic-version");
    if version.is_some_and(|version| version.expose().trim() >= FIRST_VERSION_WITHOUT_SAMPLING) {
        model.sampling = Sampling::Never;
    } else if model.sampling == Sampling::Always {
        // This is a rule of the API, whatever the model.
        model.sampling = Sampling::WithoutReasoning;
    }
    Ok(model)
}

#[derive(Debug)]
struct Endpoints {
    main: Endpoint,
    /// Vertex AI has another URL for streams.
    streamed: Option<Box<Endpoint>>,
}

impl Endpoints {
    fn new(config: &ProviderConfig, vertex: Option<&Vertex>) -> Result<Self> {
        if let Some(vertex) = vertex {
            let endpoint = |method| vertex.endpoint(config, "v1", "anthropic", method);
            return Ok(Self { main: endpoint("rawPredict")?, streamed: Some(endpoint("streamRawPredict")?.into()) });
        }
        let main = Endpoint::new(config, AnthropicAdapter::DEFAULT_BASE_URL, "/v1/messages")?
            .requiring_key("ANTHROPIC_API_KEY")?
            .with_key_header("x-api-key")?
            .with_header("anthropic-version", API_VERSION)?;
        Ok(Self { main, streamed: None })
    }

    fn of(&self, options: &CallOptions) -> &Endpoint {
        match &self.streamed {
            Some(streamed) if options.stream() => streamed,
            _ => &self.main,
        }
    }
}

fn with_binding_beta(config: &ProviderConfig) -> ProviderConfig {
    let betas = match config.options().headers.get("anthropic-beta") {
        Some(theirs) => format!("{},{BINDING_BETA}", theirs.expose()),
        None => BINDING_BETA.into(),
    };
    config.clone().with_options(config.options().clone().with_header("anthropic-beta", betas))
}

#[async_trait]
impl ProviderAdapter for AnthropicAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let (options, mut warnings) = self.encoder.model.fit(options);
        let prompt = &*self.encoder.model.fit_prompt(prompt, &mut warnings);
        let mut choices = Choices::new(&options);
        loop {
            let mut request = self.encoder.request(prompt, &options, &mut choices)?;
            request.body.warn_all(&warnings);
            let endpoint = match &self.binding_endpoints {
                Some(endpoints) if request.drops_stale_thinking => endpoints.of(&options),
                _ => self.endpoints.of(&options),
            };
            let decoder = MessageDecoder::new(self.encoder.provider.clone(), &options);
            match endpoint.call(&options, request.body, decoder).await {
                Err(refusal) => choices.withdraw(refusal)?,
                events => return events,
            }
        }
    }

    fn pricing_for(config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(Host::Anthropic, config)
    }

    fn window_for(config: &ProviderConfig) -> Option<u64> {
        model(config, &config.options().parse_settings().ok()?).ok()?.context_window()
    }
}
