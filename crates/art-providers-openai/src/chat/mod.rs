//! The Chat Completions wire.

mod cache;
mod calls;
pub(crate) mod decoder;
mod messages;
mod object_end;
mod quirks;
mod reasoning;
mod refused_call;
mod request;
mod wire;

use std::sync::Arc;

use art_core::{
    CallOptions, EmbeddingAdapter, EncodingKey, Error, ErrorKind, EventStream, Pricing, Prompt, ProviderAdapter,
    ProviderConfig, Result, async_trait,
};
use art_http::{Choices, Endpoint, conversation::attachments_after_results};
use art_models::{Host, Model};
use decoder::ChatDecoder;
use quirks::MaxTokensField;
pub(crate) use quirks::{DocumentForm, Quirks, ReasoningForm, SeedField};

use crate::{
    Preset,
    preset::COMPATIBLE,
    shared::{OutputForm, ReplyContext, ToolWriter},
};

/// Speaks Chat Completions to any compatible server. For a known host, its [`Preset`] has the right settings.
///
/// Its [settings](art_core::AdapterOptions::settings), with the default first:
///
/// | Setting | Values |
/// |---|---|
/// | `max_tokens_field` | `max_tokens`, `max_completion_tokens` (the default on OpenAI's and Azure's hosts) |
/// | `seed_field` | `seed`, `random_seed` |
/// | `system_role` | `system`, `developer` |
/// | `stream_usage` | `true`, `false`: whether `stream_options.include_usage` is sent |
/// | `reasoning_form` | `effort`, `object`, `thinking`, `template`: how reasoning is asked for |
/// | `send_reasoning` | `true`, `false`: whether reasoning goes back in the field that it came in |
/// | `requires_reasoning_content` | `false`, `true`: every turn with calls has that field, if only empty |
/// | `named_tool_choice` | `true`, `false`: if not, a forced tool is offered alone, as `required` |
/// | `assistant_after_tools` | `false`, `true`: puts an assistant message between results and a user message |
/// | `output_form` | `json_schema`, `object_schema`, `json_object`, `prompt`: how an output schema is sent |
/// | `document_form` | `file`, `document_url` |
/// | `strict` | `false`, `true`: sends schemas in strict form where they have one |
/// | `prompt_cache` | `auto`, `off`, `5m`, `1h`: a [`PromptCache`](art_models::PromptCache), for Claude through OpenRouter |
/// | `models` | A [`ModelOverride`](art_models::ModelOverride) for each model name |
#[derive(Debug)]
pub struct ChatAdapter {
    config: ProviderConfig,
    endpoint: Endpoint,
    host: Host,
    model: Model,
    quirks: Quirks,
    tools: ToolWriter,
    key: EncodingKey,
}

impl ChatAdapter {
    /// An adapter for the config's base URL, which it must have. The key is optional.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        Self::for_host(config, &COMPATIBLE, &Quirks::PLAIN)
    }

    pub(crate) fn for_host(config: &ProviderConfig, preset: &Preset, quirks: &Quirks) -> Result<Self> {
        Self::with_endpoint(config, preset.endpoint(config, "/chat/completions")?, preset.host_of(config), quirks)
    }

    pub(crate) fn with_endpoint(
        config: &ProviderConfig,
        endpoint: Endpoint,
        host: Host,
        quirks: &Quirks,
    ) -> Result<Self> {
        let mut model = Model::find(host, config)?;
        let mut defaults = if host == Host::OpenAiChat { Quirks::OPENAI } else { quirks.clone() };
        if model.needs_max_completion_tokens {
            defaults.max_tokens_field = MaxTokensField::MaxCompletionTokens;
        }
        if !model.takes_output_schema {
            defaults.output_form = OutputForm::Prompt;
        }
        let quirks = defaults.overridden(config.options())?;
        model.takes_budget &= matches!(quirks.reasoning_form, ReasoningForm::Object);
        Ok(Self {
            config: config.clone(),
            endpoint,
            host,
            model,
            tools: ToolWriter::wrapped(quirks.strict, quirks.named_tool_choice),
            key: EncodingKey::new(("openai-chat", config.provider_name(), &quirks)),
            quirks,
        })
    }

    fn after_refusal(&self, error: Error, options: &CallOptions) -> Result<EventStream> {
        if let Some(reply) = refused_call::as_reply(&error, options.tools()) {
            return Ok(EventStream::from_events(options, reply));
        }
        if error.kind() == ErrorKind::InvalidRequest
            && let Some(advice) = self.model.advice(options)
        {
            return Err(error.map_message(|message| format!("{message}; {advice}")));
        }
        Err(error)
    }
}

#[async_trait]
impl ProviderAdapter for ChatAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let (options, mut warnings) = self.model.fit(options);
        let prompt = self.model.fit_prompt(prompt, &mut warnings);
        let prompt = &*attachments_after_results(&prompt, |_| false);
        let mut choices = Choices::new(&options);
        loop {
            let mut body = self.request(prompt, &options, &mut choices)?;
            body.warn_all(&warnings);
            let decoder = ChatDecoder::new(ReplyContext::new(&self.config, &options));
            let refusal = match self.endpoint.call(&options, body, decoder).await {
                Ok(events) if self.host == Host::Groq => return Ok(refused_call::in_stream(events, &options)),
                Ok(events) => return Ok(events),
                Err(refusal) => refusal,
            };
            if let Err(error) = choices.withdraw(refusal) {
                return self.after_refusal(error, &options);
            }
        }
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        COMPATIBLE.embedder(config)
    }

    fn pricing_for(config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(COMPATIBLE.seller_of(config), config)
    }

    fn window_for(config: &ProviderConfig) -> Option<u64> {
        Model::find(COMPATIBLE.host_of(config), config).ok()?.context_window()
    }
}
