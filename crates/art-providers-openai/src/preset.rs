//! The known hosts, as rows of data.

use std::sync::Arc;

use art_core::{
    AdapterFactory, EmbeddingAdapter, Error, ErrorKind, Pricing, ProviderAdapter, ProviderConfig, Result, async_trait,
};
use art_http::Endpoint;
use art_models::{Host, Model, Seller};

use crate::{
    ChatAdapter, ResponsesAdapter,
    chat::{DocumentForm, Quirks, ReasoningForm, SeedField},
    embeddings::OpenAiEmbedder,
    shared::OutputForm,
};

/// A known host: its wire, address, key variable and quirks. It is the [`AdapterFactory`] for that host.
///
/// ```
/// let groq = art_providers_openai::Preset::find("groq").unwrap();
/// assert_eq!((groq.key_variable(), groq.is_local()), (Some("GROQ_API_KEY"), false));
/// ```
#[derive(Clone, Debug)]
pub struct Preset {
    name: &'static str,
    host: Host,
    base_url: Option<&'static str>,
    base_url_variable: Option<&'static str>,
    key_variable: Option<&'static str>,
    requires_key: bool,
    is_local: bool,
    /// `None` stands for the Responses wire.
    chat: Option<Quirks>,
}

const PLAIN: Quirks = Quirks::PLAIN;
const OPENAI_DOMAINS: [&str; 4] =
    [".openai.com", ".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"];

pub(crate) const COMPATIBLE: Preset = Preset {
    name: "openai-compatible",
    host: Host::Compatible,
    base_url: None,
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variable: Some("OPENAI_API_KEY"),
    requires_key: false,
    is_local: false,
    chat: Some(PLAIN),
};

pub(crate) const OPENAI: Preset = Preset {
    name: "openai",
    host: Host::OpenAi,
    base_url: Some("https://api.openai.com/v1"),
    requires_key: true,
    chat: None,
    ..COMPATIBLE
};

static PRESETS: &[Preset] = &[
    OPENAI,
    COMPATIBLE,
    hosted(
        "openrouter",
        Host::OpenRouter,
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        Quirks { reasoning_form: ReasoningForm::Object, ..PLAIN },
    ),
    hosted(
        "deepseek",
        Host::DeepSeek,
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        Quirks {
            reasoning_form: ReasoningForm::Thinking,
            requires_reasoning_content: true,
            output_form: OutputForm::JsonObject,
            ..PLAIN
        },
    ),
    hosted("groq", Host::Groq, "https://api.groq.com/openai/v1", "GROQ_API_KEY", PLAIN),
    hosted(
        "mistral",
        Host::Mistral,
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        Quirks {
            seed_field: SeedField::RandomSeed,
            stream_usage: false,
            document_form: DocumentForm::DocumentUrl,
            assistant_after_tools: true,
            ..PLAIN
        },
    ),
    hosted("xai", Host::Xai, "https://api.x.ai/v1", "XAI_API_KEY", PLAIN),
    hosted("cerebras", Host::Cerebras, "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", PLAIN),
    hosted("together", Host::Together, "https://api.together.xyz/v1", "TOGETHER_API_KEY", PLAIN),
    Preset {
        is_local: false,
        ..local("vllm", "http://127.0.0.1:8000/v1", Quirks { reasoning_form: ReasoningForm::Template, ..PLAIN })
    },
    local("lmstudio", "http://127.0.0.1:1234/v1", Quirks { named_tool_choice: false, ..PLAIN }),
    local(
        "llamacpp",
        "http://127.0.0.1:8080/v1",
        Quirks { named_tool_choice: false, reasoning_form: ReasoningForm::Template, ..PLAIN },
    ),
];

const fn hosted(
    name: &'static str,
    host: Host,
    base_url: &'static str,
    key_variable: &'static str,
    quirks: Quirks,
) -> Preset {
    Preset {
        host,
        key_variable: Some(key_variable),
        requires_key: true,
        is_local: false,
        ..local(name, base_url, quirks)
    }
}

const fn local(name: &'static str, base_url: &'static str, quirks: Quirks) -> Preset {
    Preset {
        name,
        host: Host::SelfHosted,
        base_url: Some(base_url),
        base_url_variable: None,
        key_variable: None,
        requires_key: false,
        is_local: true,
        chat: Some(quirks),
    }
}

impl Preset {
    /// Every preset. `openai` speaks Responses, and the others Chat Completions.
    pub fn all() -> &'static [Self] {
        PRESETS
    }

    /// The preset with this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }

    /// The name that it is usually registered under.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Where the host is unless the config says otherwise. `openai-compatible` has no default.
    pub fn base_url(&self) -> Option<&str> {
        self.base_url
    }

    /// The environment variable in which users keep another base URL.
    pub fn base_url_variable(&self) -> Option<&str> {
        self.base_url_variable
    }

    /// The environment variable in which users keep the key.
    pub fn key_variable(&self) -> Option<&str> {
        self.key_variable
    }

    /// Whether building an adapter fails without a key.
    pub fn requires_key(&self) -> bool {
        self.requires_key
    }

    /// Whether its models share this machine's memory, so that they should be loaded one at a time.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    /// `path` at this host, with its key.
    pub(crate) fn endpoint(&self, config: &ProviderConfig, path: &str) -> Result<Endpoint> {
        let base_url = config.options().base_url.as_deref().or(self.base_url).ok_or_else(|| {
            let advice = "give it one such as http://127.0.0.1:8000/v1";
            Error::new(ErrorKind::InvalidConfig, format!("{} has no base URL; {advice}", config.provider_name()))
        })?;
        let endpoint = Endpoint::new(config, base_url, path)?.with_bearer_key()?;
        match self.key_variable {
            Some(variable) if self.requires_key => endpoint.requiring_key(variable),
            _ => Ok(endpoint),
        }
    }

    pub(crate) fn embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        Ok(Arc::new(OpenAiEmbedder::new(config, self.host_of(config), self.endpoint(config, OpenAiEmbedder::PATH)?)))
    }

    /// Who serves the config's model. `openai-compatible` at a known address is that host.
    pub(crate) fn host_of(&self, config: &ProviderConfig) -> Host {
        let (Some(base_url), Some(_)) = (&config.options().base_url, &self.chat) else { return self.host };
        let address = authority(base_url);
        if OPENAI_DOMAINS.iter().any(|domain| address.ends_with(domain)) {
            return Host::OpenAiChat;
        }
        let is_there =
            |preset: &&Self| preset.requires_key && preset.base_url.is_some_and(|url| authority(url) == address);
        match PRESETS.iter().find(is_there) {
            Some(known) if self.host == Host::Compatible => known.host,
            _ => self.host,
        }
    }

    pub(crate) fn seller_of(&self, config: &ProviderConfig) -> Seller {
        let is_azure = config.options().base_url.as_deref().is_some_and(|url| authority(url).ends_with(".azure.com"));
        if is_azure { Seller::Azure } else { self.host_of(config).into() }
    }
}

fn authority(url: &str) -> String {
    url.split('/').nth(2).unwrap_or_default().trim_end_matches(":443").to_ascii_lowercase()
}

#[async_trait]
impl AdapterFactory for Preset {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        Ok(match &self.chat {
            Some(quirks) => Arc::new(ChatAdapter::for_host(config, self, quirks)?),
            None => Arc::new(ResponsesAdapter::new(config)?),
        })
    }

    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        self.embedder(config)
    }

    fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        art_models::pricing(self.seller_of(config), config)
    }

    fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        Model::find(self.host_of(config), config).ok()?.context_window()
    }
}

#[cfg(test)]
mod tests {
    use art_core::AdapterOptions;

    use super::*;

    #[test]
    fn a_host_is_known_by_its_address_alone() {
        for (url, host) in [
            ("https://api.openai.com/v1", Host::OpenAiChat),
            ("https://EU.api.openai.com:443", Host::OpenAiChat),
            ("https://a.openai.azure.com/openai", Host::OpenAiChat),
            ("https://a.services.ai.azure.com/openai/v1", Host::OpenAiChat),
            ("https://api.groq.com/openai/v1", Host::Groq),
            ("http://127.0.0.1:8000/v1", Host::Compatible),
            ("http://proxy.example/api.openai.com", Host::Compatible),
            ("nonsense", Host::Compatible),
        ] {
            let config = ProviderConfig::new("p", "m").with_options(AdapterOptions::new().with_base_url(url));
            assert_eq!(COMPATIBLE.host_of(&config), host, "{url}");
        }
    }
}
