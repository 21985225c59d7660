//! Fetches, converts and loads models.

use std::{fmt, num::NonZeroUsize, path::PathBuf, sync::Arc};

use art_core::{
    AdapterFactory, EmbeddingAdapter, Error, ErrorKind, Pricing, ProviderAdapter, ProviderConfig, Result, async_trait,
};
use serde::Deserialize;

use crate::{
    DEFAULT_MODEL, EmbeddedAdapter, Progress, RECOMMENDED_MODEL, blocking,
    embedding::{self, EmbeddedEmbedder},
    engine::Engine,
    error::internal,
    hub::Home,
    preambles::Preambles,
    progress::Reporter,
    source::Source,
};

const MAX_THREADS: usize = 1024;

/// Builds an [`EmbeddedAdapter`] for a model id, which is one of:
///
/// - a hub repository, `owner/name`, or a file in one, `owner/name/FILE.gguf`, either with an optional `@revision`;
/// - a folder with `config.json`, `tokenizer.json` and safetensors weights;
/// - a GGUF file.
///
/// An embedding model is a BERT model of sentence-transformers, in a hub repository or a folder.
///
/// Its settings are `threads`, `context_tokens` and `keep_prompts`. The base URL and the API key are those of the hub, and take the
/// place of `HF_ENDPOINT` and `HF_TOKEN`. Register it as a local provider, so that one model is in memory at a time.
#[derive(Clone)]
pub struct EmbeddedFactory {
    report: Reporter,
    home: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    threads: Option<NonZeroUsize>,
    context_tokens: Option<NonZeroUsize>,
    keep_prompts: Option<bool>,
}

impl EmbeddedFactory {
    /// A factory that follows the `HF_*` variables and reports nothing.
    pub fn new() -> Self {
        Self { report: Arc::new(|_| {}), home: None }
    }

    /// Calls `report` at each step, from any thread and many times a second. It must not block.
    pub fn with_progress(self, report: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { report: Arc::new(report), ..self }
    }

    /// Keeps downloads and conversions under `folder`, whatever `HF_HOME` and the other cache variables say.
    pub fn with_home(self, folder: impl Into<PathBuf>) -> Self {
        Self { home: Some(folder.into()), ..self }
    }

    /// The model to use when none is named. That is [`RECOMMENDED_MODEL`], unless this machine has only
    /// [`DEFAULT_MODEL`], so that an upgrade starts no download.
    pub fn default_model(&self) -> &'static str {
        let is_here = |model| self.cached_file(&ProviderConfig::new("embedded", model)).is_some();
        if is_here(DEFAULT_MODEL) && !is_here(RECOMMENDED_MODEL) { DEFAULT_MODEL } else { RECOMMENDED_MODEL }
    }

    /// The GGUF file that would be loaded, or `None` if a download or a conversion must come first.
    pub fn cached_file(&self, config: &ProviderConfig) -> Option<PathBuf> {
        Source::parse(config.model_id()).ok()?.ready(&Home::from_env(self.home.clone(), config.options()).ok()?)
    }

    /// Downloads and converts the model if need be, and reads it into memory. Dropping the future stops that, and
    /// keeps what was downloaded.
    pub async fn load(&self, config: &ProviderConfig) -> Result<EmbeddedAdapter> {
        let engine = self.load_engine(config).await.map_err(|error| not_loaded(config, error))?;
        (self.report)(&Progress::Ready);
        Ok(EmbeddedAdapter::new(engine))
    }

    async fn load_engine(&self, config: &ProviderConfig) -> Result<Engine> {
        let settings: Settings = config.options().parse_settings()?;
        let threads = settings.threads()?;
        let home = Home::from_env(self.home.clone(), config.options())?;
        let path = Source::parse(config.model_id())?.prepare(&home, &self.report).await?;
        (self.report)(&Progress::Loading);
        blocking::run(move |abandoned| {
            let keeps_prompts = settings.keep_prompts.unwrap_or(true);
            let preambles = keeps_prompts.then(|| Preambles::new(&home, &path)).transpose()?;
            Engine::load(&path, settings.context_tokens, preambles, pool(threads)?, abandoned)
        })
        .await
    }

    async fn load_embedder(&self, config: &ProviderConfig) -> Result<EmbeddedEmbedder> {
        let threads = config.options().parse_settings::<Settings>()?.threads()?;
        let home = Home::from_env(self.home.clone(), config.options())?;
        let folder = embedding::folder(config.model_id(), &home, &self.report).await?;
        (self.report)(&Progress::Loading);
        blocking::run(move |abandoned| EmbeddedEmbedder::load(&folder, pool(threads)?, abandoned)).await
    }
}

impl Settings {
    fn threads(&self) -> Result<usize> {
        let threads = self.threads.map_or_else(default_threads, NonZeroUsize::get);
        if threads > MAX_THREADS {
            return Err(Error::new(ErrorKind::InvalidConfig, format!("threads can be at most {MAX_THREADS}")));
        }
        Ok(threads)
    }
}

fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|_| "art-embedded".into())
        .build()
        .map_err(internal)
}

fn not_loaded(config: &ProviderConfig, error: Error) -> Error {
    error.map_message(|cause| format!("cannot load the model `{}`: {cause}", config.model_id()))
}

/// The physical performance cores, as far as this process may use them. Further threads only contend for memory.
fn default_threads() -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    candle_core::utils::get_num_threads().min(allowed).min(MAX_THREADS)
}

#[async_trait]
impl AdapterFactory for EmbeddedFactory {
    async fn build(&self, config: &ProviderConfig) -> Result<Arc<dyn ProviderAdapter>> {
        Ok(Arc::new(self.load(config).await?))
    }

    async fn build_embedder(&self, config: &ProviderConfig) -> Result<Arc<dyn EmbeddingAdapter>> {
        let embedder = self.load_embedder(config).await.map_err(|error| not_loaded(config, error))?;
        (self.report)(&Progress::Ready);
        Ok(Arc::new(embedder))
    }

    fn pricing(&self, _: &ProviderConfig) -> Option<Pricing> {
        Some(Pricing::free())
    }

    /// Without the setting it depends on the model, which tells once it is loaded.
    fn context_window(&self, config: &ProviderConfig) -> Option<u64> {
        config.options().parse_settings::<Settings>().ok()?.context_tokens?.get().try_into().ok()
    }
}

impl Default for EmbeddedFactory {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for EmbeddedFactory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddedFactory").field("home", &self.home).finish_non_exhaustive()
    }
}
