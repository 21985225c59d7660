//! The requests of one call to an embedder.

use std::ops::Range;

use art_core::{EmbedOptions, EmbeddingAdapter, Embeddings, Error, ErrorKind, Result, Usage};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Embedder, batches};
use crate::recovery::retrying;

/// No hosted model reads this much, so a text that may be cut loses the rest before it is sent again.
const MOST_BYTES_AFTER_A_CUT: usize = 256 << 10;

pub(super) struct Job<'a> {
    pub(super) embedder: &'a Embedder,
    pub(super) texts: Vec<&'a str>,
    pub(super) options: EmbedOptions,
}

impl Job<'_> {
    pub(super) async fn run(self) -> Result<Embeddings> {
        let Embedder { pool, model, adapter, batch_size, retry, .. } = self.embedder;
        if *batch_size == 0 || self.options.dimensions == Some(0) {
            return Err(Error::new(ErrorKind::InvalidConfig, "the batch size and the dimensions must be 1 or more"));
        }
        if self.texts.is_empty() {
            return Ok(Embeddings::default());
        }
        let build = || retrying(retry, model, || pool.registered().build_embedder(model));
        let adapter = &**adapter.get_or_try_init(build).await?;
        let mut limits = adapter.batch_limits();
        limits.texts = limits.texts.min(*batch_size);
        if let Some(index) = self.texts.iter().position(|text| text.is_empty() && !limits.takes_empty_text) {
            let error = Error::new(ErrorKind::InvalidRequest, format!("{model} takes no empty text"));
            return Err(self.locate(error, index..index + 1));
        }
        let ranges = stream::iter(batches::split(&self.texts, &limits));
        let done = ranges.map(|range| self.batch(adapter, range)).buffered(pool.registered().cap().max(1));
        let mut all = batches::join(done.try_collect().await?)?;
        if let (Some(pricing), Some(tokens)) = (pool.registered().pricing(model), all.usage.input_tokens) {
            all.usage.cost = Some(pricing.cost(&Usage::new(tokens, 0)));
        }
        Ok(all)
    }

    /// A batch that is refused for its size is halved, which finds a host's own limit or else the text at fault.
    async fn batch(&self, adapter: &dyn EmbeddingAdapter, whole: Range<usize>) -> Result<Embeddings> {
        let mut pending = vec![whole];
        let mut done = Vec::new();
        while let Some(range) = pending.pop() {
            let outcome = match &self.texts[range.clone()] {
                [text] => self.single(adapter, text).await,
                texts => self.request(adapter, texts).await,
            };
            match outcome {
                Ok(batch) => done.push(batch),
                Err(error) if range.len() > 1 && is_about_size(&error) => {
                    let middle = range.start.midpoint(range.end);
                    pending.extend([middle..range.end, range.start..middle]);
                }
                Err(error) => return Err(self.locate(error, range)),
            }
        }
        batches::join(done)
    }

    /// Most hosts cannot be asked to cut a text, so it loses a quarter at a time until it is taken.
    async fn single(&self, adapter: &dyn EmbeddingAdapter, text: &str) -> Result<Embeddings> {
        let mut start = text;
        loop {
            match self.request(adapter, &[start]).await {
                Ok(batch) if start.len() < text.len() => return Ok(batch.with_truncated(vec![0])),
                Err(error) if error.kind() == ErrorKind::ContextOverflow && !self.options.truncate => {
                    return Err(error.map_message(|words| format!("{words}; split the text, or allow truncation")));
                }
                Err(error) if error.kind() == ErrorKind::ContextOverflow => {
                    start = &start[..start.floor_char_boundary(MOST_BYTES_AFTER_A_CUT.min(start.len() / 4 * 3))];
                    if start.is_empty() {
                        return Err(error);
                    }
                }
                outcome => return outcome,
            }
        }
    }

    async fn request(&self, adapter: &dyn EmbeddingAdapter, texts: &[&str]) -> Result<Embeddings> {
        let Embedder { pool, model, retry, .. } = self.embedder;
        let attempt = || async {
            let _slot = pool.embedding_slot().await?;
            adapter.embed(texts, &self.options).await
        };
        let batch = retrying(retry, model, attempt).await?;
        batches::check(&batch, texts.len(), &self.options)?;
        Ok(batch)
    }

    fn locate(&self, error: Error, range: Range<usize>) -> Error {
        let which = match (range.len(), self.texts.len()) {
            (_, 1) => "the text".into(),
            (1, all) => format!("text {} of {all}", range.end),
            (_, all) => format!("texts {} to {} of {all}", range.start + 1, range.end),
        };
        error.map_message(|cause| format!("cannot embed {which}: {cause}"))
    }
}

fn is_about_size(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::ContextOverflow | ErrorKind::TooLarge)
}
