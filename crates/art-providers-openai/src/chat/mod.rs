//! The Chat Completions wire.

mod calls;
mod closure;
pub(crate) mod decoder;
mod fragment;
mod messages;
mod ordinary;
mod plain;
mod quirks;
mod reasoning;
mod request;
mod scan;
mod wire;

use art_core::{
    CallOptions, EncodingKey, Error, ErrorKind, EventStream, Prompt, ProviderAdapter, ProviderConfig, Result,
    async_trait,
};
use art_http::Endpoint;
use decoder::ChatDecoder;
pub(crate) use quirks::{DocumentForm, MaxTokensField, Quirks, ReasoningForm, SeedField};

use crate::{
    Preset,
    preset::{COMPATIBLE, OPENAI_CHAT},
    shared::{Names, ToolWriter},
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
#[derive(Debug)]
pub struct ChatAdapter {
    config: ProviderConfig,
    endpoint: Endpoint,
    quirks: Quirks,
    tools: ToolWriter,
    key: EncodingKey,
}

impl ChatAdapter {
    /// An adapter for the config's base URL, which it must have. The key is optional.
    pub fn new(config: &ProviderConfig) -> Result<Self> {
        Self::for_host(config, &COMPATIBLE, &Quirks::PLAIN)
    }

    pub(crate) fn for_host(config: &ProviderConfig, host: &Preset, quirks: &Quirks) -> Result<Self> {
        let base_url = config.options().base_url.as_deref().or(host.base_url()).ok_or_else(|| {
            let advice = "give it one such as http://127.0.0.1:8000/v1";
            Error::new(ErrorKind::InvalidConfig, format!("{} has no base URL; {advice}", config.provider_name()))
        })?;
        let quirks = if is_openai(base_url) { &OPENAI_CHAT } else { quirks }.overridden(config.options())?;
        let mut endpoint = Endpoint::new(config, base_url, "/chat/completions")?.with_bearer_key()?;
        if let Some(variable) = host.key_variable().filter(|_| host.requires_key()) {
            endpoint = endpoint.requiring_key(variable)?;
        }
        Ok(Self {
            config: config.clone(),
            endpoint,
            tools: ToolWriter::wrapped(quirks.strict, quirks.named_tool_choice),
            key: EncodingKey::new(("openai-chat", config.provider_name(), &quirks)),
            quirks,
        })
    }
}

fn is_openai(base_url: &str) -> bool {
    let authority = base_url.split('/').nth(2).unwrap_or_default().to_ascii_lowercase();
    [".openai.com", ".openai.azure.com"].iter().any(|domain| authority.trim_end_matches(":443").ends_with(domain))
}

#[async_trait]
impl ProviderAdapter for ChatAdapter {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        prompt.validate()?;
        let body = self.request(prompt, options)?;
        self.endpoint.call(options, body, ChatDecoder::new(Names::new(&self.config, options))).await
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn knows_openai_by_its_host_alone() {
        for url in ["https://api.openai.com/v1", "https://EU.api.openai.com:443", "https://a.openai.azure.com/openai"] {
            assert!(super::is_openai(url), "{url}");
        }
        for url in ["https://api.groq.com/openai/v1", "http://proxy.example/api.openai.com", "nonsense"] {
            assert!(!super::is_openai(url), "{url}");
        }
    }
}
