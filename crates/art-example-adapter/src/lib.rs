//! An adapter for Acme, an invented provider, made with ART's public API alone.
//!
//! A call posts to `/generate`. The reply is one JSON object or, streamed, one such object a line.
//!
//! ```
//! use art_core::ProviderConfig;
//! use art_example_adapter::AcmeAdapter;
//!
//! let adapter = AcmeAdapter::new(&ProviderConfig::new("acme", "anvil-1"))?;
//! # Ok::<(), art_core::Error>(())
//! ```

mod decode;
mod request;

use art_core::{CallOptions, EncodingKey, EventStream, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait};
use art_http::Endpoint;

use crate::decode::AcmeDecoder;

/// Calls one of Acme's models.
#[derive(Debug)]
pub struct AcmeAdapter {
    config: ProviderConfig,
    endpoint: Endpoint,
    encoding: EncodingKey,
}

impl AcmeAdapter {
    /// Checks the config and sends nothing. This function is an [`AdapterFactory`](art_core::AdapterFactory).
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        let endpoint = Endpoint::new(config, "https://acme.example", "/generate")?.with_bearer_key()?.with_ndjson();
        Ok(Self { config: config.clone(), endpoint, encoding: EncodingKey::new(("acme", config.provider_name())) })
    }
}

#[async_trait]
impl ProviderAdapter for AcmeAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let decoder = AcmeDecoder { config: self.config.clone(), tools: options.tools().clone() };
        self.endpoint.call(options, self.body(prompt, options)?, decoder).await
    }
}
