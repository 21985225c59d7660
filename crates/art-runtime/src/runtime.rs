//! The configured providers, and agents on top of them.

use std::{fmt, path::Path, sync::Arc};

use art_agent::{Agent, AgentBuilder, RunSettings};
use art_core::{AdapterFactory, Error, ErrorKind, ProviderConfig, ReasoningEngine, Result};
use art_manager::{Engine, Fallback, LocalPolicy, Manager, Retry};

use crate::{
    Config, ProviderInfo, Toolbox,
    catalog::{self, Kind, nearest},
    cloud,
    configured::Configured,
    invalid, providers,
};

/// One provider manager with every configured provider, behind retry and fallback. Cheap to clone.
///
/// Calls to local models wait their turn, and one local model is loaded at a time.
#[derive(Clone)]
pub struct Runtime {
    config: Arc<Config>,
    providers: Arc<[ProviderInfo]>,
    kinds: Arc<[Kind]>,
    manager: Manager,
    engine: Arc<dyn ReasoningEngine>,
    /// The engine below fallback.
    retrying: Arc<dyn ReasoningEngine>,
}

impl Runtime {
    /// The runtime that `config` describes. Nothing is contacted until it is used.
    pub fn new(config: Config) -> Result<Self> {
        Self::builder(config).build()
    }

    /// For adding adapters of your own.
    pub fn builder(config: Config) -> RuntimeBuilder {
        RuntimeBuilder { config, kinds: catalog::built_in(), max_parallel: None }
    }

    /// An agent on `model`, with that model's [`settings`](Self::settings).
    pub fn agent(&self, model: ProviderConfig) -> AgentBuilder {
        Agent::builder(self.engine(), model.clone())
            .settings(|_| self.settings(&model))
            .trace_content(self.traces_content())
    }

    /// Whether `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` asks for prompts and replies in spans.
    pub fn traces_content(&self) -> bool {
        let asked = self.config.variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").unwrap_or_default();
        ["true", "span_only", "span_and_event"].iter().any(|word| asked.eq_ignore_ascii_case(word))
    }

    /// The agent settings that the configuration gives for `model`.
    pub fn settings(&self, model: &ProviderConfig) -> RunSettings {
        let mut settings = RunSettings::default().with_system_prompt(self.config.system.clone().unwrap_or_default());
        settings.max_iterations = self.config.max_iterations.or(settings.max_iterations);
        settings.budget = self.config.budget.clone().unwrap_or_default();
        settings.params.reasoning.clone_from(&self.config.reasoning);
        settings.params.provider_tools.clone_from(&self.config.provider_tools);
        settings.parallel_tools = self.config.parallel_tools;
        if let Ok(provider) = self.provider(model.provider_name()) {
            settings.context_window = provider.settings.stated_window(model.model_id());
            settings.starts_in_reasoning = provider.settings.starts_in_reasoning;
        }
        settings
    }

    /// The engine: fallback around retry around the manager. To layer your own, start from [`manager`](Self::manager).
    pub fn engine(&self) -> Arc<dyn ReasoningEngine> {
        self.engine.clone()
    }

    pub(crate) fn engine_with_fallback(&self, models: &[ProviderConfig]) -> Arc<dyn ReasoningEngine> {
        Arc::new(Fallback::new(self.retrying.clone(), models.to_vec()))
    }

    /// The provider manager, for its statistics and to shut it down.
    pub fn manager(&self) -> &Manager {
        &self.manager
    }

    /// What it was made from.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Every registered provider.
    pub fn providers(&self) -> &[ProviderInfo] {
        &self.providers
    }

    /// One provider. The error suggests the nearest name.
    pub fn provider(&self, name: &str) -> Result<&ProviderInfo> {
        self.providers.iter().find(|provider| provider.name == name).ok_or_else(|| {
            if ["anthropic", "azure", "bedrock", "embedded", "gemini", "ollama", "openai", "vertex"].contains(&name) {
                let message = format!("this build has no provider `{name}`; turn on the cargo feature of that name");
                return Error::new(ErrorKind::UnknownProvider, message);
            }
            let nearest = nearest(name, self.providers.iter().map(|provider| provider.name.as_str()));
            let advice = nearest.map(|known| format!("; the nearest known one is `{known}`")).unwrap_or_default();
            Error::new(ErrorKind::UnknownProvider, format!("there is no provider named `{name}`{advice}"))
        })
    }

    /// For a provider on Bedrock, Vertex AI or Azure: which credentials and place it would use, or what to set. It reads
    /// variables and files and contacts nothing, so it cannot know of a role that the machine itself has.
    pub async fn cloud_status(&self, provider: &ProviderInfo) -> Option<Result<String>> {
        let cloud = self.kinds.iter().find(|kind| kind.name == provider.kind)?.cloud.as_deref()?;
        Some(cloud::status(cloud, provider).await)
    }

    /// The configured model, else the embedded one where this build has it.
    pub fn default_model(&self) -> Result<ProviderConfig> {
        #[cfg(feature = "embedded")]
        let last_resort =
            Some(ProviderConfig::new("embedded", art_providers_embedded::EmbeddedFactory::new().default_model()));
        #[cfg(not(feature = "embedded"))]
        let last_resort = None;
        self.config.model.clone().or(last_resort).ok_or_else(|| invalid("no model is named; set ART_MODEL or `model`"))
    }

    /// The configured built-in tools, rooted at `directory`, and those of the MCP servers, which this starts.
    pub async fn toolbox(&self, directory: &Path) -> Result<Toolbox> {
        Toolbox::open(&self.config, directory).await
    }

    /// The SQLite journal in [`Config::home`], created on first use, whatever [`Config::store`] says.
    /// [`store`](Self::store) opens the configured one.
    #[cfg(feature = "sqlite")]
    pub async fn journal(&self) -> Result<art_store_sqlite::SqliteJournal> {
        art_store_sqlite::SqliteJournal::open(self.config.home()?.join("journal.sqlite")).await
    }
}

/// Sets up a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    pub(crate) config: Config,
    kinds: Vec<Kind>,
    pub(crate) max_parallel: Option<usize>,
}

impl RuntimeBuilder {
    /// Adds a provider, which the configuration can then change or use as a `kind`. Given a built-in name, it
    /// replaces that provider's factory and keeps its defaults, unless that is a cloud.
    pub fn provider(mut self, name: impl Into<String>, factory: impl AdapterFactory + 'static) -> Self {
        let added = Kind::new(name, factory);
        match self.kinds.iter_mut().find(|kind| kind.name == added.name) {
            // Nothing of a cloud is meant for a program's own provider of that name.
            Some(known) if known.cloud.is_some() => *known = added,
            Some(known) => known.factory = added.factory,
            None => self.kinds.push(added),
        }
        self
    }

    /// Sets the cap on simultaneous calls for providers that are not local and have none configured; 5 by default.
    pub fn max_parallel(self, calls: usize) -> Self {
        Self { max_parallel: Some(calls), ..self }
    }

    /// Fails if the configuration names a provider, kind or agent that does not exist.
    pub fn build(self) -> Result<Runtime> {
        let Self { config, kinds, max_parallel } = self;
        config.check_agents()?;
        let (infos, providers): (Vec<_>, Vec<_>) = providers::resolve(&kinds, &config)?.into_iter().unzip();
        let mut builder = Manager::builder().local_policy(LocalPolicy::Queue);
        if let Some(calls) = max_parallel {
            builder = builder.max_parallel(calls);
        }
        let manager = providers.into_iter().fold(builder, |builder, provider| builder.provider(provider)).build();
        let mut retry = Retry::new(Configured::new(Engine::new(manager.clone()), &infos));
        if let Some(retries) = config.retries {
            retry = retry.with_retries(retries);
        }
        let retrying: Arc<dyn ReasoningEngine> = Arc::new(retry);
        let engine = Arc::new(Fallback::new(retrying.clone(), config.fallback.clone()));
        let runtime = Runtime {
            config: Arc::new(config),
            providers: infos.into(),
            kinds: kinds.into(),
            manager,
            engine,
            retrying,
        };
        runtime.config.fallback.iter().try_for_each(|model| runtime.provider(model.provider_name()).map(drop))?;
        Ok(runtime)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("manager", &self.manager).finish_non_exhaustive()
    }
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RuntimeBuilder(..)")
    }
}
