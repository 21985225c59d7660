//! The adapter and its settings.

use std::num::NonZeroU32;

use art_core::{CallOptions, EncodingKey, EventStream, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait};
use art_http::Endpoint;
use serde::Deserialize;

use crate::{
    decode::MessageDecoder,
    generation::Generation,
    request::{Encoder, PromptCache},
};

const API_VERSION: &str = "2023-06-01";
const DEFAULT_MAX_TOKENS: u32 = 16_384;

/// Calls one model through the Messages API. [`AnthropicAdapter::new`] is an
/// [`AdapterFactory`](art_core::AdapterFactory).
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `prompt_cache` | `"off"` | `"5m"` or `"1h"` has the provider cache the tools, the system prompt and the history |
/// | `default_max_tokens` | 16384 | The token cap of a call that sets none. A reasoning budget comes on top |
#[derive(Debug)]
pub struct AnthropicAdapter {
    endpoint: Endpoint,
    encoder: Encoder,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default)]
    prompt_cache: PromptCache,
    default_max_tokens: Option<NonZeroU32>,
}

impl AnthropicAdapter {
    /// Where Anthropic's own API is.
    pub const DEFAULT_BASE_URL: &str = "https://api.anthropic.com";

    /// An adapter for the config's model. It needs a key, or a header that carries one.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        let settings: Settings = config.options().parse_settings()?;
        let endpoint =
            Endpoint::new(config, Self::DEFAULT_BASE_URL, "/v1/messages")?.requiring_key("ANTHROPIC_API_KEY")?;
        Ok(Self {
            endpoint: endpoint.with_key_header("x-api-key")?.with_header("anthropic-version", API_VERSION)?,
            encoder: Encoder {
                provider: config.provider_name().into(),
                model: config.model_id().into(),
                generation: Generation::of(config.model_id()),
                key: EncodingKey::new(("anthropic", config.provider_name())),
                prompt_cache: settings.prompt_cache,
                default_max_tokens: settings.default_max_tokens.map_or(DEFAULT_MAX_TOKENS, NonZeroU32::get),
            },
        })
    }
}

#[async_trait]
impl ProviderAdapter for AnthropicAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let body = self.encoder.body(prompt, options)?;
        self.endpoint.call(options, body, MessageDecoder::new(self.encoder.provider.clone(), options)).await
    }
}
