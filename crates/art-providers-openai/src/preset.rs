//! The known hosts, as rows of data.

use std::sync::Arc;

use art_core::{AdapterFactory, ProviderAdapter, ProviderConfig, Result, async_trait};

use crate::{
    ChatAdapter, ResponsesAdapter,
    chat::{DocumentForm, MaxTokensField, Quirks, ReasoningForm, SeedField},
    responses,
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
    base_url: Option<&'static str>,
    base_url_variable: Option<&'static str>,
    key_variable: Option<&'static str>,
    requires_key: bool,
    is_local: bool,
    /// `None` stands for the Responses wire.
    chat: Option<Quirks>,
}

const PLAIN: Quirks = Quirks::PLAIN;

pub(crate) const COMPATIBLE: Preset = Preset {
    name: "openai-compatible",
    base_url: None,
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variable: Some(responses::KEY_VARIABLE),
    requires_key: false,
    is_local: false,
    chat: Some(PLAIN),
};

static PRESETS: &[Preset] = &[
    Preset { name: "openai", base_url: Some(responses::BASE_URL), requires_key: true, chat: None, ..COMPATIBLE },
    COMPATIBLE,
    hosted(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        Quirks { reasoning_form: ReasoningForm::Object, ..PLAIN },
    ),
    hosted(
        "deepseek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        Quirks {
            reasoning_form: ReasoningForm::Thinking,
            requires_reasoning_content: true,
            output_form: OutputForm::JsonObject,
            ..PLAIN
        },
    ),
    hosted("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", PLAIN),
    hosted(
        "mistral",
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
    hosted("xai", "https://api.x.ai/v1", "XAI_API_KEY", PLAIN),
    hosted("cerebras", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", PLAIN),
    hosted("together", "https://api.together.xyz/v1", "TOGETHER_API_KEY", PLAIN),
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

/// OpenAI's own servers, when they are reached through Chat Completions.
pub(crate) const OPENAI_CHAT: Quirks =
    Quirks { max_tokens_field: MaxTokensField::MaxCompletionTokens, output_form: OutputForm::ObjectSchema, ..PLAIN };

const fn hosted(name: &'static str, base_url: &'static str, key_variable: &'static str, quirks: Quirks) -> Preset {
    Preset { key_variable: Some(key_variable), requires_key: true, is_local: false, ..local(name, base_url, quirks) }
}

const fn local(name: &'static str, base_url: &'static str, quirks: Quirks) -> Preset {
    Preset {
        name,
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
}

#[async_trait]
impl AdapterFactory for Preset {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        Ok(match &self.chat {
            Some(quirks) => Arc::new(ChatAdapter::for_host(config, self, quirks)?),
            None => Arc::new(ResponsesAdapter::new(config)?),
        })
    }
}
