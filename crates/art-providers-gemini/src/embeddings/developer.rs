//! The Gemini API's `batchEmbedContents`.

use art_core::{BatchLimits, EmbedOptions, EmbeddingAdapter, Embeddings, Error, ErrorKind, Result, async_trait};
use art_http::Endpoint;
use serde::Deserialize;
use serde_json::json;

use super::{UsageMetadata, content, is_second_generation, with_task};

pub(crate) struct GeminiEmbedder {
    pub(crate) embed: Endpoint,
    pub(crate) count_tokens: Endpoint,
    /// With its collection, as in `models/gemini-embedding-001`.
    pub(crate) model: String,
    pub(crate) stated_window: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    embeddings: Vec<Vector>,
    usage_metadata: Option<UsageMetadata>,
}

#[derive(Deserialize)]
struct Vector {
    values: Vec<f32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    total_tokens: u64,
}

impl GeminiEmbedder {
    fn window(&self) -> u64 {
        self.stated_window.unwrap_or(if is_second_generation(&self.model) { 8192 } else { 2048 })
    }

    /// This API cuts a long text without a word, so one that may not fit is counted first.
    async fn fits(&self, text: &str) -> Result<bool> {
        // A token is a byte at least.
        if (text.len() as u64) < self.window() {
            return Ok(true);
        }
        let count: Count = self.count_tokens.post_json(&json!({ "contents": [content(text)] })).await?;
        Ok(count.total_tokens <= self.window())
    }
}

#[async_trait]
impl EmbeddingAdapter for GeminiEmbedder {
    async fn embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings> {
        let mut requests = Vec::new();
        let mut truncated = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let (text, task_type) = with_task(&self.model, text, options.task);
            if !self.fits(&text).await? {
                if !options.truncate {
                    let message = format!("it has more than the {} tokens that {} reads", self.window(), self.model);
                    return Err(Error::new(ErrorKind::ContextOverflow, message));
                }
                truncated.push(index);
            }
            let mut request = json!({ "model": self.model, "content": content(&text) });
            if let Some(task_type) = task_type {
                request["taskType"] = task_type.into();
            }
            if let Some(dimensions) = options.dimensions {
                request["outputDimensionality"] = dimensions.into();
            }
            requests.push(request);
        }
        let reply: Reply = self.embed.post_json(&json!({ "requests": requests })).await?;
        let vectors = reply.embeddings.into_iter().map(|vector| vector.values).collect();
        let tokens = reply.usage_metadata.and_then(|usage| usage.prompt_token_count);
        Ok(Embeddings::new(vectors).with_truncated(truncated).with_input_tokens(tokens))
    }

    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::new(100, 1 << 20)
    }
}
