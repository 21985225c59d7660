//! The adapter and its settings.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use art_core::{
    CallOptions, EmbeddingAdapter, EncodingKey, ErrorKind, EventStream, Pricing, Prompt, ProviderAdapter,
    ProviderConfig, Result, async_trait,
};
use art_http::Endpoint;
use art_models::{Host, Level, Model};
use serde::{Deserialize, de::IgnoredAny};
use tokio::sync::OnceCell;

use crate::{
    advice::explain_refusal,
    base_url_from_host,
    decode::ChatDecoder,
    embeddings::OllamaEmbedder,
    num_ctx::{NumCtx, Server},
    request::{Encoder, KeepAlive},
    unload::unload,
    window::{Window, window_in_extra},
};

const DEFAULT_UNLOAD_TIMEOUT_SECS: u64 = 30;
/// What the server takes for `think`, whatever the model.
const EFFORTS: &[Level] = &[Level::Off, Level::Low, Level::Medium, Level::High, Level::Max];

/// Calls one model on an Ollama server. [`OllamaAdapter::new`] is an [`AdapterFactory`](art_core::AdapterFactory).
///
/// A prompt that does not fit the context window is an error, never cut in silence.
/// [`shutdown`](ProviderAdapter::shutdown) unloads the model, and returns when it has left memory.
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `num_ctx` | What the model file or the server has chosen, but at least 16384 | The context window in tokens. It is the same on every call, since a change reloads the model |
/// | `keep_alive` | the server's | How long an idle model stays loaded: seconds, or a duration such as `"10m"` |
/// | `unload_timeout_secs` | 30 | How long `shutdown` waits |
/// | `models` | | A [`ModelOverride`](art_models::ModelOverride) for each model name |
#[derive(Debug)]
pub struct OllamaAdapter {
    server: Server,
    model: Model,
    num_ctx: OnceCell<NumCtx>,
    encoder: Encoder,
    unload_timeout: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    num_ctx: Option<NonZeroU32>,
    keep_alive: Option<KeepAlive>,
    unload_timeout_secs: Option<u64>,
    #[serde(rename = "models")]
    _models: Option<IgnoredAny>,
}

impl OllamaAdapter {
    /// Where a server listens unless it is told otherwise.
    pub const DEFAULT_BASE_URL: &str = "http://127.0.0.1:11434";

    /// An adapter for the config's model. A key is optional, and goes as a bearer token.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        let settings: Settings = config.options().parse_settings()?;
        let config = with_full_url(config)?;
        let endpoint = |path| Endpoint::new(&config, Self::DEFAULT_BASE_URL, path)?.with_bearer_key();
        let mut model = Model::find(Host::SelfHosted, &config)?;
        model.efforts.get_or_insert(EFFORTS.into());
        // `window_for` reports a window that was set, so `learned_window` need not.
        let set = settings.num_ctx.map(|tokens| NumCtx { tokens: tokens.get(), is_certain: false });
        Ok(Self {
            server: Server {
                chat: endpoint("/api/chat")?.with_ndjson(),
                running: endpoint("/api/ps")?,
                show: endpoint("/api/show")?,
            },
            num_ctx: OnceCell::new_with(set),
            encoder: Encoder {
                provider: Arc::from(config.provider_name()),
                model: config.model_id().into(),
                key: EncodingKey::new(("ollama", config.provider_name())),
                default_max_tokens: model.default_max_tokens,
                keep_alive: settings.keep_alive,
            },
            unload_timeout: Duration::from_secs(settings.unload_timeout_secs.unwrap_or(DEFAULT_UNLOAD_TIMEOUT_SECS)),
            model,
        })
    }

    async fn num_ctx(&self) -> Result<u32> {
        match self.num_ctx.get_or_try_init(|| Box::pin(self.server.choose_window(&self.encoder.model))).await {
            Ok(chosen) => Ok(chosen.tokens),
            Err(error) if matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout) => Err(error),
            // A gateway may serve only `/api/chat`. If the model itself is at fault, the call will say so.
            Err(_) => Ok(NumCtx::FALLBACK.tokens),
        }
    }

    async fn chat(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let (options, mut warnings) = self.model.fit(options);
        let prompt = &*self.model.fit_prompt(prompt, &mut warnings);
        let mut body = self.encoder.body(prompt, &options)?;
        body.warn_all(&warnings);
        let caller_sets_window = window_in_extra(&options).is_some();
        let num_ctx = if caller_sets_window { NumCtx::FALLBACK.tokens } else { self.num_ctx().await? };
        self.encoder.write_options(&mut body, options.params(), num_ctx)?;
        let decoder = ChatDecoder::new(self.encoder.provider.clone(), &options, Window::new(num_ctx, prompt, &options));
        let events = self.server.chat.call(&options, body, decoder).await?;
        if !caller_sets_window {
            // A server that answers calls but no questions is not asked again. A chosen window stays.
            let _ = self.num_ctx.set(NumCtx::FALLBACK);
        }
        Ok(events)
    }
}

fn with_full_url(config: &ProviderConfig) -> Result<ProviderConfig> {
    let mut options = config.options().clone();
    if let Some(host) = options.base_url.as_mut().filter(|url| !url.contains("://")) {
        *host = base_url_from_host(host)?;
    }
    Ok(config.clone().with_options(options))
}

#[async_trait]
impl ProviderAdapter for OllamaAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        self.chat(prompt, options).await.map_err(|error| explain_refusal(error, &self.encoder.model))
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        let Settings { num_ctx, keep_alive, .. } = config.options().parse_settings()?;
        let endpoint =
            Endpoint::new(&with_full_url(config)?, Self::DEFAULT_BASE_URL, "/api/embed")?.with_bearer_key()?;
        Ok(Arc::new(OllamaEmbedder { endpoint, model: config.model_id().into(), num_ctx, keep_alive }))
    }

    fn pricing_for(config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(Host::SelfHosted, &with_full_url(config).ok()?)
    }

    fn window_for(config: &ProviderConfig) -> Option<u64> {
        let set = config.options().parse_settings::<Settings>().ok()?.num_ctx;
        Model::find(Host::SelfHosted, config).ok()?.context_window().or(set.map(|tokens| tokens.get().into()))
    }

    fn learned_window(&self) -> Option<u64> {
        let chosen = self.num_ctx.get().filter(|chosen| chosen.is_certain);
        self.model.context_window().or(chosen.map(|chosen| chosen.tokens.into()))
    }

    async fn shutdown(&self) -> Result<()> {
        unload(&self.server.chat, &self.server.running, &self.encoder.model, self.unload_timeout).await
    }
}
