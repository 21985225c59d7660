//! The Responses wire.

pub(crate) mod decoder;
mod input;
mod items;
mod request;
mod wire;

use std::sync::Arc;

use art_core::{
    CallOptions, EmbeddingAdapter, EncodingKey, EventStream, Pricing, Prompt, ProviderAdapter, ProviderConfig, Result,
    async_trait,
};
use art_http::{Choices, Endpoint};
use art_models::{Host, Model};
use decoder::ResponsesDecoder;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    preset::OPENAI,
    shared::{OutputForm, ReplyContext, ToolWriter},
};

/// Speaks the Responses API. It asks the provider to store nothing, and sends the conversation whole each time.
///
/// Its [settings](art_core::AdapterOptions::settings), with the default first:
///
/// | Setting | Values |
/// |---|---|
/// | `encrypted_reasoning` | `true`, `false`: whether it is asked for with `include` |
/// | `send_plain_reasoning` | `false`, `true`: whether reasoning that is not encrypted goes back too |
/// | `named_tool_choice` | `true`, `false`: if not, a forced tool is offered alone, as `required` |
/// | `output_form` | `object_schema`, `json_schema`, `json_object`, `prompt`: how an output schema is sent |
/// | `strict` | `false`, `true`: sends schemas in strict form where they have one |
/// | `models` | A [`ModelOverride`](art_models::ModelOverride) for each model name |
#[derive(Debug)]
pub struct ResponsesAdapter {
    config: ProviderConfig,
    endpoint: Endpoint,
    model: Model,
    settings: Settings,
    tools: ToolWriter,
    key: EncodingKey,
}

#[derive(Debug, Hash, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    encrypted_reasoning: bool,
    send_plain_reasoning: bool,
    named_tool_choice: bool,
    output_form: OutputForm,
    strict: bool,
    models: Map<String, Value>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            encrypted_reasoning: true,
            send_plain_reasoning: false,
            named_tool_choice: true,
            output_form: OutputForm::ObjectSchema,
            strict: false,
            models: Map::new(),
        }
    }
}

impl ResponsesAdapter {
    /// An adapter for OpenAI, or for the config's base URL. It needs a key; a server that checks none takes any.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        Self::with_endpoint(config, OPENAI.endpoint(config, "/responses")?)
    }

    pub(crate) fn with_endpoint(config: &ProviderConfig, endpoint: Endpoint) -> Result<Self> {
        let mut settings: Settings = config.options().parse_settings()?;
        let mut model = Model::find(Host::OpenAi, config)?;
        model.takes_budget = false;
        if !model.takes_output_schema {
            settings.output_form = OutputForm::Prompt;
        }
        Ok(Self {
            config: config.clone(),
            endpoint,
            tools: ToolWriter::flat(settings.strict, settings.named_tool_choice),
            key: EncodingKey::new(("openai-responses", config.provider_name(), &settings)),
            model,
            settings,
        })
    }
}

#[async_trait]
impl ProviderAdapter for ResponsesAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let (options, mut warnings) = self.model.fit(options);
        let prompt = &*self.model.fit_prompt(prompt, &mut warnings);
        let mut choices = Choices::new(&options);
        loop {
            let mut body = self.request(prompt, &options, &mut choices)?;
            body.warn_all(&warnings);
            let decoder = ResponsesDecoder::new(ReplyContext::new(&self.config, &options), options.params().max_tokens);
            match self.endpoint.call(&options, body, decoder).await {
                Err(refusal) => choices.withdraw(refusal)?,
                events => return events,
            }
        }
    }

    fn embedder_for(config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        OPENAI.embedder(config)
    }

    fn pricing_for(config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(OPENAI.seller_of(config), config)
    }

    fn window_for(config: &ProviderConfig) -> Option<u64> {
        Model::find(Host::OpenAi, config).ok()?.context_window()
    }
}
