//! Sentence embeddings from a BERT model in the layout of sentence-transformers.

mod bert;
mod dense;
mod description;
mod tokens;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use art_core::{
    BatchLimits, EmbedOptions, EmbedTask, EmbeddingAdapter, Embeddings, Error, ErrorKind, Result, async_trait,
};
use rayon::{ThreadPool, prelude::*};

use self::{
    bert::Bert,
    description::{Description, LAYOUT, Pooling},
    tokens::Tokens,
};
use crate::{
    blocking::{self, Abandoned},
    error::unsupported,
    hub::{Cache, Home, Hub},
    math,
    progress::Reporter,
    source::Source,
};

/// The model's folder, after a download if need be. A complete one is used without asking the hub.
pub(crate) async fn folder(model: &str, home: &Home, report: &Reporter) -> Result<PathBuf> {
    match Source::parse(model)? {
        Source::Folder(folder) => Ok(folder),
        Source::Hub(name) if name.gguf_file.is_none() => {
            let hub = Hub::new(home, &name, &LAYOUT, report);
            let commit = match hub.complete_snapshot() {
                Some(commit) => commit,
                None => hub.snapshot().await?,
            };
            Ok(Cache::new(home, &name).snapshot(&commit))
        }
        _ => Err(unsupported("an embedding model is a folder or a hub repository; serve a GGUF file with Ollama")),
    }
}

pub(crate) struct EmbeddedEmbedder(Arc<Model>);

struct Model {
    description: Description,
    tokens: Tokens,
    bert: Bert,
    threads: ThreadPool,
}

impl EmbeddedEmbedder {
    pub(crate) fn load(folder: &Path, threads: ThreadPool, abandoned: Abandoned<'_>) -> Result<Self> {
        let description = Description::read(folder)?;
        let tokens = Tokens::read(folder, description.most_tokens)?;
        let bert = Bert::load(folder, &description.shape, abandoned)?;
        Ok(Self(Arc::new(Model { description, tokens, bert, threads })))
    }
}

#[async_trait]
impl EmbeddingAdapter for EmbeddedEmbedder {
    async fn embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings> {
        let model = self.0.clone();
        let truncate = options.truncate;
        let width = model.description.shape.hidden_size;
        if let Some(asked) = options.dimensions.filter(|&asked| asked != width) {
            return Err(unsupported(format!(
                "the model gives {width} dimensions, not the {asked} that were asked for"
            )));
        }
        let texts: Vec<_> = texts.iter().map(|text| model.prepared(text, options.task)).collect();
        blocking::run(move |abandoned| model.threads.install(|| model.embed(&texts, truncate, abandoned))).await
    }

    /// Enough to keep every thread busy, and few enough that another caller's turn comes soon.
    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::new(8 * self.0.threads.current_num_threads(), 1 << 20).with_empty_text()
    }
}

impl Model {
    fn prepared(&self, text: &str, task: EmbedTask) -> String {
        let Description { query_prompt, document_prompt, lowercases, .. } = &self.description;
        let text = format!("{}{text}", if task == EmbedTask::Query { query_prompt } else { document_prompt });
        if *lowercases { text.to_lowercase() } else { text }
    }

    fn embed(&self, texts: &[String], truncate: bool, abandoned: Abandoned<'_>) -> Result<Embeddings> {
        let encoded = texts.par_iter().map(|text| self.tokens.encode(text)).collect::<Result<Vec<_>>>()?;
        let truncated: Vec<_> = (0..texts.len()).filter(|&index| encoded[index].is_cut).collect();
        if !truncate && !truncated.is_empty() {
            let message = format!("it has more than the {} tokens that the model reads", self.description.most_tokens);
            return Err(Error::new(ErrorKind::ContextOverflow, message));
        }
        let vectors =
            encoded.par_iter().with_max_len(1).map(|text| Ok(self.pool(self.bert.read(&text.ids, abandoned)?)));
        let tokens = encoded.iter().map(|text| text.ids.len() as u64).sum();
        Ok(Embeddings::new(vectors.collect::<Result<_>>()?).with_truncated(truncated).with_input_tokens(Some(tokens)))
    }

    /// Makes one vector of the rows of a text's tokens.
    fn pool(&self, rows: Vec<f32>) -> Vec<f32> {
        let width = self.description.shape.hidden_size;
        let count = match self.description.pooling {
            Pooling::Mean => rows.len() / width,
            Pooling::FirstToken => 1,
        };
        let mut sum = vec![0.0; width];
        for row in rows.chunks_exact(width).take(count) {
            math::add(&mut sum, row);
        }
        let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        let divisor = if self.description.normalizes { length } else { count as f32 };
        sum.iter().map(|value| value / divisor).collect()
    }
}
