//! The adapter and its settings.

use std::sync::Arc;

use art_core::{
    CallOptions, EmbeddingAdapter, EncodingKey, Error, ErrorKind, EventStream, Pricing, Prompt, ProviderAdapter,
    ProviderConfig, Result, async_trait,
};
use art_http::{Choices, Endpoint, Vertex};
use art_models::{Host, Model};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    decode::ContentDecoder,
    embeddings::{GeminiEmbedder, VertexEmbedder},
    request::Encoder,
};

const DEFAULT_API_PATH: &str = "v1beta";
const VERTEX_API_PATH: &str = "v1beta1";

/// Calls one model through the Gemini API. [`GeminiAdapter::new`] is an [`AdapterFactory`](art_core::AdapterFactory).
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `api_path` | `"v1beta"` | What stands between the base URL and `/models` |
/// | `models` | | A [`ModelOverride`](art_models::ModelOverride) for each model name |
#[derive(Debug)]
pub struct GeminiAdapter {
    streamed: Endpoint,
    whole: Endpoint,
    encoder: Encoder,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    api_path: Option<String>,
    #[serde(rename = "models")]
    _models: Option<IgnoredAny>,
}

impl GeminiAdapter {
    /// Where Google's own API is.
    pub const DEFAULT_BASE_URL: &str = "https://generativelanguage.googleapis.com";

    /// An adapter for the config's model. It needs a key, or a header that carries one.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        Self::with_endpoints(config, |method| endpoint(config, method))
    }

    /// An adapter for a Gemini model on Google's Vertex AI, where `api_path` is `"v1beta1"` unless it is set.
    pub fn on_vertex(config: &ProviderConfig, vertex: &Vertex) -> Result<Self> {
        let mut adapter = Self::with_endpoints(config, |method| vertex_endpoint(config, vertex, method))?;
        adapter.encoder.is_on_vertex = true;
        Ok(adapter)
    }

    /// An adapter for an embedding model on Vertex AI. A factory for Vertex must build its embedders with this, since
    /// [`embedder_for`](ProviderAdapter::embedder_for) is for the Gemini API.
    pub fn embedder_on_vertex(config: &ProviderConfig, vertex: &Vertex) -> Result<Arc<dyn EmbeddingAdapter>> {
        Ok(Arc::new(VertexEmbedder::new(config.model_id(), |method| vertex_endpoint(config, vertex, method))?))
    }

    fn with_endpoints(config: &ProviderConfig, endpoint: impl Fn(&str) -> Result<Endpoint>) -> Result<Self> {
        Ok(Self {
            streamed: endpoint("streamGenerateContent?alt=sse")?,
            whole: endpoint("generateContent")?,
            encoder: Encoder {
                provider: config.provider_name().into(),
                key: EncodingKey::new(("gemini", config.provider_name())),
                model: Model::find(Host::Gemini, config)?,
                is_on_vertex: false,
            },
        })
    }
}

fn endpoint(config: &ProviderConfig, method: &str) -> Result<Endpoint> {
    let settings: Settings = config.options().parse_settings()?;
    let model = config.model_id().trim_start_matches("models/");
    let path = model_path(settings.api_path.as_deref().unwrap_or(DEFAULT_API_PATH), model)?;
    Endpoint::new(config, GeminiAdapter::DEFAULT_BASE_URL, &format!("{path}:{method}"))?
        .requiring_key("GEMINI_API_KEY")?
        .with_key_header("x-goog-api-key")
}

fn vertex_endpoint(config: &ProviderConfig, vertex: &Vertex, method: &str) -> Result<Endpoint> {
    let settings: Settings = config.options().parse_settings()?;
    vertex.endpoint(config, settings.api_path.as_deref().unwrap_or(VERTEX_API_PATH).trim_matches('/'), "google", method)
}

fn model_path(api_path: &str, model: &str) -> Result<String> {
    let collection = if model.starts_with("tunedModels/") { "" } else { "models/" };
    let path = format!("{}/{collection}{model}", api_path.trim_matches('/'));
    if path.contains(['?', '#', '%', '\\']) || path.contains("..") {
        let message = format!("`{path}` is not the path of a Gemini model; check the model's name and `api_path`");
        return Err(Error::new(ErrorKind::InvalidConfig, message));
    }
    Ok(path)
}

#[async_trait]
impl ProviderAdapter for GeminiAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let (options, mut warnings) = self.encoder.model.fit(options);
        let prompt = &*self.encoder.model.fit_prompt(prompt, &mut warnings);
        let endpoint = if options.stream() { &self.streamed } else { &self.whole };
        let mut choices = Choices::new(&options);
        loop {
            let mut body = self.encoder.body(prompt, &options, &mut choices)?;
            body.warn_all(&warnings);
            match endpoint.call(&options, body, ContentDecoder::new(self.encoder.provider.clone(), &options)).await {
                Err(refusal) => choices.withdraw(refusal)?,
                events => return events,
            }
        }
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        Ok(Arc::new(GeminiEmbedder {
            embed: endpoint(config, "batchEmbedContents")?,
            count_tokens: endpoint(config, "countTokens")?,
            model: format!("models/{}", config.model_id().trim_start_matches("models/")),
            stated_window: Self::window_for(config),
        }))
    }

    fn pricing_for(config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(Host::Gemini, config)
    }

    fn window_for(config: &ProviderConfig) -> Option<u64> {
        Model::find(Host::Gemini, config).ok()?.context_window()
    }
}
