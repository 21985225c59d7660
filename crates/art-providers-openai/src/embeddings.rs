//! The Embeddings wire.

use art_core::{
    BatchLimits, EmbedOptions, EmbedTask, EmbeddingAdapter, Embeddings, Error, ErrorKind, ProviderConfig, Result,
    async_trait,
};
use art_http::Endpoint;
use art_models::Host;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) struct OpenAiEmbedder {
    endpoint: Endpoint,
    model: String,
    dialect: Dialect,
}

#[derive(Clone, Copy)]
enum Dialect {
    OpenAi,
    Mistral,
    Voyage,
    Plain,
}

/// How servers say that a text is too long, beside the ways in which they say it of a prompt.
const TOO_LONG: [&str; 3] = ["is too large to process", "tokens, exceeding max", "larger than the max context size"];

impl OpenAiEmbedder {
    pub(crate) const PATH: &str = "/embeddings";

    pub(crate) fn new(config: &ProviderConfig, host: Host, endpoint: Endpoint) -> Self {
        let dialect = match host {
            Host::OpenAi | Host::OpenAiChat => Dialect::OpenAi,
            Host::Mistral => Dialect::Mistral,
            Host::Compatible if config.model_id().starts_with("voyage-") => Dialect::Voyage,
            _ => Dialect::Plain,
        };
        Self { endpoint, model: config.model_id().into(), dialect }
    }

    fn body(&self, texts: &[&str], options: &EmbedOptions) -> Value {
        let mut body = json!({ "model": self.model, "input": texts });
        match self.dialect {
            // As numbers, the reply to a full batch would be over 100 MB.
            Dialect::OpenAi => body["encoding_format"] = "base64".into(),
            Dialect::Voyage => {
                body["input_type"] = if options.task == EmbedTask::Query { "query" } else { "document" }.into();
                body["truncation"] = false.into();
            }
            Dialect::Mistral | Dialect::Plain => {}
        }
        if let Some(dimensions) = options.dimensions {
            let field = match self.dialect {
                Dialect::Mistral | Dialect::Voyage => "output_dimension",
                Dialect::OpenAi | Dialect::Plain => "dimensions",
            };
            body[field] = dimensions.into();
        }
        body
    }
}

#[async_trait]
impl EmbeddingAdapter for OpenAiEmbedder {
    async fn embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings> {
        let reply: Reply = self.endpoint.post_json(&self.body(texts, options)).await.map_err(|error| {
            let is_too_long = TOO_LONG.iter().any(|words| error.message().contains(words));
            if is_too_long { error.with_kind(ErrorKind::ContextOverflow) } else { error }
        })?;
        let tokens = reply.usage.and_then(|usage| usage.prompt_tokens.or(usage.total_tokens));
        Ok(Embeddings::new(in_order(reply.data)?).with_input_tokens(tokens))
    }

    /// The hosts limit a request's tokens. A token is a byte at least, so that many bytes always fit.
    fn batch_limits(&self) -> BatchLimits {
        match self.dialect {
            Dialect::OpenAi => BatchLimits::new(2048, 300_000),
            Dialect::Voyage => BatchLimits::new(1000, 120_000),
            Dialect::Mistral => BatchLimits::new(128, 16_384),
            Dialect::Plain => BatchLimits::new(32, 100_000),
        }
    }
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Vector,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an embedding must be a list of numbers, or base64")]
enum Vector {
    Numbers(Vec<f32>),
    Base64(String),
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

/// An item's `index` says which text it belongs to. Some hosts leave it out, always or when it is zero.
fn in_order(mut items: Vec<Item>) -> Result<Vec<Vec<f32>>> {
    if items.iter().any(|item| item.index.is_some()) {
        items.sort_by_key(|item| item.index.unwrap_or(0));
        if let Some(missing) = (0..items.len()).find(|&place| items[place].index.unwrap_or(0) != place) {
            let message = format!("the reply's indexes skip or repeat where {missing} is due");
            return Err(Error::new(ErrorKind::Protocol, message));
        }
    }
    items.into_iter().map(|item| item.embedding.into_numbers()).collect()
}

impl Vector {
    fn into_numbers(self) -> Result<Vec<f32>> {
        match self {
            Self::Numbers(numbers) => Ok(numbers),
            Self::Base64(text) => match STANDARD.decode(text).as_deref().map(<[u8]>::as_chunks) {
                Ok((numbers, [])) => Ok(numbers.iter().copied().map(f32::from_le_bytes).collect()),
                _ => Err(Error::new(ErrorKind::Protocol, "a vector of the reply is not 32-bit floats in base64")),
            },
        }
    }
}
