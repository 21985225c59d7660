//! The port that turns texts into vectors.

use async_trait::async_trait;

use super::ProviderConfig;
use crate::{Error, ErrorKind, Result, Usage};

/// Speaks one provider's protocol for one embedding model. Callers use it through `art_manager::Embedder`, which
/// makes the batches, retries them and checks what comes back.
///
/// ```
/// use art_core::{EmbedOptions, EmbeddingAdapter, Embeddings, Result, async_trait};
///
/// struct Lengths;
///
/// #[async_trait]
/// impl EmbeddingAdapter for Lengths {
///     async fn embed(&self, texts: &[&str], _: &EmbedOptions) -> Result<Embeddings> {
///         Ok(Embeddings::new(texts.iter().map(|text| vec![text.len() as f32]).collect()))
///     }
/// }
/// ```
#[async_trait]
pub trait EmbeddingAdapter: Send + Sync {
    /// Embeds one batch, once, and gives a vector for each text in the texts' order. Dropping the future cancels it.
    ///
    /// A text past the model's limit is a [`ContextOverflow`](ErrorKind::ContextOverflow) error. If the options
    /// allow it, the adapter may instead cut the text and list it in [`Embeddings::truncated`].
    async fn embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings>;

    /// What one batch may hold.
    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::new(1, usize::MAX)
    }
}

/// What one request to an embedding model may hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BatchLimits {
    /// The most texts.
    pub texts: usize,
    /// The most bytes of text in all. A longer text is sent alone.
    pub bytes: usize,
    /// Whether a text may be empty.
    pub takes_empty_text: bool,
}

impl BatchLimits {
    /// Limits for a model that takes no empty text.
    pub fn new(texts: usize, bytes: usize) -> Self {
        Self { texts, bytes, takes_empty_text: false }
    }

    /// Lets a text be empty.
    pub fn with_empty_text(self) -> Self {
        Self { takes_empty_text: true, ..self }
    }
}

/// What a text is embedded for. Some models place a question and its answer close together only if they are told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EmbedTask {
    /// To be stored and found.
    #[default]
    Document,
    /// To search with.
    Query,
}

/// What is asked of an embedding model beside the texts.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EmbedOptions {
    /// What the texts are for.
    pub task: EmbedTask,
    /// The length of each vector, where the model offers a choice.
    pub dimensions: Option<usize>,
    /// Whether a text past the model's limit may be cut.
    pub truncate: bool,
}

/// The vectors of some texts.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Embeddings {
    /// One for each text, in the texts' order.
    pub vectors: Vec<Vec<f32>>,
    /// The indexes of the texts of which only the start was embedded, in rising order.
    pub truncated: Vec<usize>,
    /// Token counts, where the provider gave them for every text.
    pub usage: Usage,
}

impl Embeddings {
    /// Vectors of whole texts, with unknown usage.
    pub fn new(vectors: Vec<Vec<f32>>) -> Self {
        Self { vectors, ..Self::default() }
    }

    /// Sets the usage. A count of zero is taken as unknown, since that is what servers which do not count send.
    pub fn with_input_tokens(self, tokens: Option<u64>) -> Self {
        let usage = tokens.filter(|&tokens| tokens > 0).map(|tokens| Usage::new(tokens, 0));
        Self { usage: usage.unwrap_or_default(), ..self }
    }

    /// Sets which texts were cut.
    pub fn with_truncated(self, truncated: Vec<usize>) -> Self {
        Self { truncated, ..self }
    }
}

pub(super) fn no_embeddings(config: &ProviderConfig) -> Error {
    let message = format!("the provider {} has no embedding models; name another", config.provider_name());
    Error::new(ErrorKind::Unsupported, message)
}
