//! `/api/embed`

use std::num::NonZeroU32;

use art_core::{BatchLimits, EmbedOptions, EmbeddingAdapter, Embeddings, Result, async_trait};
use art_http::Endpoint;
use serde::Deserialize;
use serde_json::json;

use crate::{advice::explain_refusal, request::KeepAlive};

/// It unloads nothing: the server keeps the model beside the chat model for as long as `keep_alive` says.
pub(crate) struct OllamaEmbedder {
    pub(crate) endpoint: Endpoint,
    pub(crate) model: String,
    pub(crate) num_ctx: Option<NonZeroU32>,
    pub(crate) keep_alive: Option<KeepAlive>,
}

#[derive(Deserialize)]
struct Reply {
    embeddings: Vec<Vec<f32>>,
    prompt_eval_count: Option<u64>,
}

#[async_trait]
impl EmbeddingAdapter for OllamaEmbedder {
    async fn embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings> {
        // The server would not say which texts it has cut, so it is never allowed to.
        let mut body = json!({ "model": self.model, "input": texts, "truncate": false });
        if let Some(dimensions) = options.dimensions {
            body["dimensions"] = dimensions.into();
        }
        if let Some(num_ctx) = self.num_ctx {
            body["options"] = json!({ "num_ctx": num_ctx });
        }
        if let Some(keep_alive) = &self.keep_alive {
            body["keep_alive"] = json!(keep_alive);
        }
        let reply: Reply = self.endpoint.post_json(&body).await.map_err(|error| explain_refusal(error, &self.model))?;
        Ok(Embeddings::new(reply.embeddings).with_input_tokens(reply.prompt_eval_count))
    }

    /// The server has no limit, but is silent until it has done the whole batch.
    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::new(64, 64 << 10)
    }
}
