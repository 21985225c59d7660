//! The adapter and its settings.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use art_core::{
    CallOptions, EncodingKey, Error, ErrorKind, EventStream, Prompt, ProviderAdapter, ProviderConfig, Result,
    async_trait,
};
use art_http::Endpoint;
use serde::{Deserialize, Serialize};

use crate::{base_url_from_host, decode::ChatDecoder, request::Encoder, unload::unload, window::Window};

const DEFAULT_NUM_CTX: u32 = 16_384;
const DEFAULT_UNLOAD_TIMEOUT_SECS: u64 = 30;
/// Nothing comes while the request queues, the model loads and the prompt is read.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// Calls one model on an Ollama server. [`OllamaAdapter::new`] is an [`AdapterFactory`](art_core::AdapterFactory).
///
/// A prompt that does not fit the context window is an error, never cut in silence.
/// [`shutdown`](ProviderAdapter::shutdown) unloads the model, and returns when it has left memory.
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `num_ctx` | 16384 | The context window in tokens. It is the same on every call, since a change reloads the model |
/// | `keep_alive` | the server's | How long an idle model stays loaded: seconds, or a duration such as `"10m"` |
/// | `unload_timeout_secs` | 30 | How long `shutdown` waits |
#[derive(Debug)]
pub struct OllamaAdapter {
    chat: Endpoint,
    running: Endpoint,
    encoder: Encoder,
    unload_timeout: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    num_ctx: Option<NonZeroU32>,
    keep_alive: Option<KeepAlive>,
    unload_timeout_secs: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "keep_alive must be seconds, or a duration such as \"10m\"")]
pub(crate) enum KeepAlive {
    Seconds(i64),
    Duration(String),
}

impl OllamaAdapter {
    /// Where a server listens unless it is told otherwise.
    pub const DEFAULT_BASE_URL: &str = "http://127.0.0.1:11434";

    /// An adapter for the config's model. A key is optional, and goes as a bearer token.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        let settings: Settings = config.options().parse_settings()?;
        let config = with_defaults(config)?;
        let endpoint = |path| Endpoint::new(&config, Self::DEFAULT_BASE_URL, path)?.with_bearer_key();
        Ok(Self {
            chat: endpoint("/api/chat")?.with_ndjson(),
            running: endpoint("/api/ps")?,
            encoder: Encoder {
                provider: Arc::from(config.provider_name()),
                model: config.model_id().into(),
                key: EncodingKey::new(("ollama", config.provider_name())),
                num_ctx: settings.num_ctx.map_or(DEFAULT_NUM_CTX, NonZeroU32::get),
                keep_alive: settings.keep_alive,
            },
            unload_timeout: Duration::from_secs(settings.unload_timeout_secs.unwrap_or(DEFAULT_UNLOAD_TIMEOUT_SECS)),
        })
    }
}

fn with_defaults(config: &ProviderConfig) -> Result<ProviderConfig> {
    let mut options = config.options().clone();
    options.idle_timeout.get_or_insert(DEFAULT_IDLE_TIMEOUT);
    if let Some(host) = options.base_url.as_mut().filter(|url| !url.contains("://")) {
        *host = base_url_from_host(host)?;
    }
    Ok(config.clone().with_options(options))
}

#[async_trait]
impl ProviderAdapter for OllamaAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let Encoder { provider, model, num_ctx, .. } = &self.encoder;
        let body = self.encoder.body(prompt, options)?;
        let decoder = ChatDecoder::new(provider.clone(), options, Window::new(*num_ctx, prompt, options));
        self.chat.call(options, body, decoder).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => advise(error, &format!("to download the model, run `ollama pull {model}`")),
            ErrorKind::Connection => advise(error, "if Ollama is not running, start it with `ollama serve`"),
            _ => explain(error),
        })
    }

    async fn shutdown(&self) -> Result<()> {
        unload(&self.chat, &self.running, &self.encoder.model, self.unload_timeout).await
    }
}

/// Adds what to do about a failure that can come before the reply or inside it.
pub(crate) fn explain(error: Error) -> Error {
    let says = |words| error.message().contains(words);
    if error.kind() == ErrorKind::ContextOverflow {
        advise(error, "the `num_ctx` setting widens the window, up to the model's own")
    } else if says("parsing tool call") || says("XML syntax error") {
        advise(error, "the model wrote a tool call that Ollama cannot read; a larger model may do better")
    } else if says("does not support tools") {
        advise(error, "turn on `prompted_tools` for this provider, or use another model")
    } else {
        error
    }
}

fn advise(error: Error, advice: &str) -> Error {
    error.map_message(|message| format!("{message}; {advice}"))
}
