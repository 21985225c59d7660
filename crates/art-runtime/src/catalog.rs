//! The providers that this build has.

use std::sync::Arc;

use art_core::{AdapterFactory, EmbeddingAdapter, Pricing, ProviderAdapter, ProviderConfig, Result, async_trait};

use crate::cloud::{self, Cloud};

/// A built-in provider, or one that the host adds.
#[derive(Clone)]
pub(crate) struct Kind {
    pub(crate) name: String,
    pub(crate) factory: SharedFactory,
    pub(crate) default_url: Option<&'static str>,
    /// In order of precedence.
    pub(crate) url_variables: Vec<&'static str>,
    pub(crate) key_variables: Vec<&'static str>,
    pub(crate) needs_key: bool,
    pub(crate) local: bool,
    /// With one, each provider of this kind gets a factory of its own.
    pub(crate) cloud: Option<Arc<dyn Cloud>>,
}

#[derive(Clone)]
pub(crate) struct SharedFactory(Arc<dyn AdapterFactory>);

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl AdapterFactory for SharedFactory {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        self.0.build(config).await
    }

    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        self.0.build_embedder(config).await
    }

    fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        self.0.context_window(config)
    }

    fn pricing(&self, config: &ProviderConfig) -> Option<Pricing> {
        self.0.pricing(config)
    }
}

impl Kind {
    pub(crate) fn new(name: impl Into<String>, factory: impl AdapterFactory + 'static) -> Self {
        Self {
            name: name.into(),
            factory: SharedFactory(Arc::new(factory)),
            default_url: None,
            url_variables: Vec::new(),
            key_variables: Vec::new(),
            needs_key: false,
            local: false,
            cloud: None,
        }
    }
}

pub(crate) fn built_in() -> Vec<Kind> {
    let kinds: Vec<Vec<Kind>> = vec![
        #[cfg(feature = "openai")]
        openai(),
        #[cfg(feature = "anthropic")]
        vec![Kind {
            default_url: Some(art_providers_anthropic::AnthropicAdapter::DEFAULT_BASE_URL),
            url_variables: vec!["ANTHROPIC_BASE_URL"],
            key_variables: vec!["ANTHROPIC_API_KEY"],
            needs_key: true,
            ..Kind::new("anthropic", art_providers_anthropic::AnthropicAdapter::new)
        }],
        #[cfg(feature = "gemini")]
        Vec::from(["gemini", "google"].map(|name| Kind {
            default_url: Some(art_providers_gemini::GeminiAdapter::DEFAULT_BASE_URL),
            url_variables: vec!["GOOGLE_GEMINI_BASE_URL"],
            key_variables: vec!["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            needs_key: true,
            ..Kind::new(name, art_providers_gemini::GeminiAdapter::new)
        })),
        #[cfg(feature = "ollama")]
        vec![Kind {
            default_url: Some(art_providers_ollama::OllamaAdapter::DEFAULT_BASE_URL),
            url_variables: vec!["OLLAMA_BASE_URL", "OLLAMA_HOST"],
            local: true,
            ..Kind::new("ollama", art_providers_ollama::OllamaAdapter::new)
        }],
        cloud::kinds(),
        #[cfg(feature = "embedded")]
        vec![Kind { local: true, ..Kind::new("embedded", art_providers_embedded::EmbeddedFactory::new()) }],
    ];
    kinds.concat()
}

#[cfg(feature = "openai")]
fn openai() -> Vec<Kind> {
    use art_providers_openai::Preset;
    let kind = |preset: &'static Preset| Kind {
        default_url: preset.base_url(),
        url_variables: preset.base_url_variable().into_iter().collect(),
        key_variables: preset.key_variable().into_iter().collect(),
        needs_key: preset.requires_key(),
        local: preset.is_local(),
        ..Kind::new(preset.name(), preset.clone())
    };
    Preset::all().iter().map(kind).collect()
}

/// The base URL that a variable stands for.
pub(crate) fn url_from(variable: &str, value: &str) -> Result<String> {
    match variable {
        #[cfg(feature = "ollama")]
        "OLLAMA_HOST" => art_providers_ollama::base_url_from_host(value),
        _ => Ok(value.to_owned()),
    }
}

/// The known name that `wrong` is most like.
pub(crate) fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&wrong.to_ascii_lowercase(), name);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
