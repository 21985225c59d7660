//! Titan's text embeddings, through InvokeModel.

use std::sync::Arc;

use art_core::{EmbedOptions, EmbeddingAdapter, Embeddings, Error, ErrorKind, ProviderConfig, Result, async_trait};
use art_http::{Endpoint, Signer};
use serde::Deserialize;
use serde_json::json;

use crate::{address::endpoint, failure::refusal_kind};

pub(crate) struct TitanEmbedder(Endpoint);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    embedding: Vec<f32>,
    input_text_token_count: Option<u64>,
}

impl TitanEmbedder {
    pub(crate) fn new(config: &ProviderConfig, region: Option<&str>, signer: Option<Arc<dyn Signer>>) -> Result<Self> {
        // Each maker's models have a body of their own. An ARN does not say whose it is.
        if !["titan-embed-text", "titan-embed-g1-text", "arn:"].iter().any(|mark| config.model_id().contains(mark)) {
            let message = format!("{config} is not one of Titan's text models, such as amazon.titan-embed-text-v2:0");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Self(endpoint(config, region, signer, "invoke")?))
    }
}

#[async_trait]
impl EmbeddingAdapter for TitanEmbedder {
    /// A batch is one text, as the default limits say.
    async fn embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings> {
        let mut body = json!({ "inputText": texts.first() });
        if let Some(dimensions) = options.dimensions {
            body["dimensions"] = dimensions.into();
        }
        let reply: Reply = self.0.post_json(&body).await.map_err(with_bedrocks_kind)?;
        Ok(Embeddings::new(vec![reply.embedding]).with_input_tokens(reply.input_text_token_count))
    }
}

fn with_bedrocks_kind(error: Error) -> Error {
    let kind = match error.status() {
        // The limit on characters is checked before the one on tokens.
        Some(400) if error.message().contains("expected maxLength") => Some(ErrorKind::ContextOverflow),
        status => status.and_then(|status| refusal_kind(status, error.message())),
    };
    let kind = kind.unwrap_or(error.kind());
    error.with_kind(kind)
}
