//! Embedding any number of texts with one model.

mod batches;
mod job;

use std::{fmt, sync::Arc};

use art_core::{Cost, EmbedOptions, EmbedTask, EmbeddingAdapter, Embeddings, ProviderConfig, Result};
use tokio::sync::OnceCell;
use tracing::{Instrument, field::Empty};

use self::job::Job;
use crate::{pool::Pool, recovery::RetrySettings};

/// Turns texts into vectors with one model. [`Manager::embedder`](crate::Manager::embedder) makes one.
///
/// It splits the texts into batches that the provider takes, sends several at once, and retries each as
/// [`Retry`](crate::Retry) would. The result is one vector for each text, in order and all of one length, or an error.
///
/// The model is set up on first use. Clones share it, and one that runs in this process stays in memory until the last
/// clone is dropped. It never takes the place of the local chat model.
#[derive(Clone)]
pub struct Embedder {
    pool: Pool,
    model: ProviderConfig,
    adapter: Arc<OnceCell<Arc<dyn EmbeddingAdapter>>>,
    options: EmbedOptions,
    batch_size: usize,
    retry: Arc<RetrySettings>,
}

impl Embedder {
    pub(crate) fn new(pool: Pool, model: ProviderConfig) -> Self {
        Self {
            pool,
            model,
            adapter: Arc::default(),
            options: EmbedOptions::default(),
            batch_size: usize::MAX,
            retry: Arc::default(),
        }
    }

    /// Asks for vectors of this length. It is an error if the model gives another.
    pub fn with_dimensions(mut self, dimensions: usize) -> Self {
        self.options.dimensions = Some(dimensions);
        self
    }

    /// Embeds only the start of a text that is past the model's limit, and lists it in [`Embeddings::truncated`].
    /// Without this, such a text is a [`ContextOverflow`](art_core::ErrorKind::ContextOverflow) error.
    pub fn with_truncation(mut self, truncate: bool) -> Self {
        self.options.truncate = truncate;
        self
    }

    /// Lowers the number of texts in one request, for a host that takes fewer than ART sends.
    pub fn with_batch_size(self, texts: usize) -> Self {
        Self { batch_size: texts, ..self }
    }

    /// Sets how many attempts may follow a request's first. The default is 2.
    pub fn with_retries(mut self, retries: u32) -> Self {
        Arc::make_mut(&mut self.retry).retries = retries;
        self
    }

    /// Its model.
    pub fn model(&self) -> &ProviderConfig {
        &self.model
    }

    /// Embeds texts that are to be stored and found.
    pub async fn embed_documents(&self, texts: &[impl AsRef<str>]) -> Result<Embeddings> {
        self.embed(texts.iter().map(AsRef::as_ref).collect(), EmbedTask::Document).await
    }

    /// Embeds texts to search with.
    pub async fn embed_queries(&self, texts: &[impl AsRef<str>]) -> Result<Embeddings> {
        self.embed(texts.iter().map(AsRef::as_ref).collect(), EmbedTask::Query).await
    }

    async fn embed(&self, texts: Vec<&str>, task: EmbedTask) -> Result<Embeddings> {
        let span = tracing::info_span!(
            "embeddings",
            otel.name = format!("embeddings {}", self.model.model_id()),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "embeddings",
            gen_ai.provider.name = self.model.provider_name(),
            gen_ai.request.model = self.model.model_id(),
            gen_ai.usage.input_tokens = Empty,
            art.cost.usd = Empty,
            "error.type" = Empty,
        );
        let mut options = self.options.clone();
        options.task = task;
        let outcome = Job { embedder: self, texts, options }.run().instrument(span.clone()).await;
        match &outcome {
            Ok(done) => span
                .record("gen_ai.usage.input_tokens", done.usage.input_tokens.map(u64::cast_signed))
                .record("art.cost.usd", done.usage.cost.as_ref().and_then(Cost::usd)),
            Err(error) => span.record("otel.status_code", "error").record("error.type", error.kind().to_string()),
        };
        outcome
    }
}

impl fmt::Debug for Embedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embedder").field("model", &self.model).field("options", &self.options).finish_non_exhaustive()
    }
}
