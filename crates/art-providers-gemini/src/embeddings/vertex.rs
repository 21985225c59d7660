//! Vertex AI's `embedContent` and `predict`.

use art_core::{BatchLimits, EmbedOptions, EmbeddingAdapter, Embeddings, Result, async_trait};
use art_http::Endpoint;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{UsageMetadata, content, with_task};

pub(crate) struct VertexEmbedder {
    endpoint: Endpoint,
    model: String,
    predicts: bool,
}

impl VertexEmbedder {
    /// `endpoint` gives that of a method. Which one serves a model is decided as in Google's SDK.
    pub(crate) fn new(model: &str, endpoint: impl FnOnce(&str) -> Result<Endpoint>) -> Result<Self> {
        let predicts = !model.contains("gemini") && !model.contains("maas");
        Ok(Self {
            endpoint: endpoint(if predicts { "predict" } else { "embedContent" })?,
            model: model.into(),
            predicts,
        })
    }

    fn body(&self, texts: &[&str], options: &EmbedOptions) -> Value {
        let mut settings = json!({ "autoTruncate": options.truncate });
        if let Some(dimensions) = options.dimensions {
            settings["outputDimensionality"] = dimensions.into();
        }
        let mut tasks = texts.iter().map(|text| with_task(&self.model, text, options.task));
        if self.predicts {
            let instances: Vec<_> = tasks.map(|(text, task)| json!({ "content": text, "task_type": task })).collect();
            return json!({ "instances": instances, "parameters": settings });
        }
        // Several parts would become one vector, so a batch has one text.
        let (text, task_type) = tasks.next().unwrap_or_default();
        if let Some(task_type) = task_type {
            settings["taskType"] = task_type.into();
        }
        json!({ "content": content(&text), "embedContentConfig": settings })
    }
}

#[async_trait]
impl EmbeddingAdapter for VertexEmbedder {
    async fn embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings> {
        let vectors = self.endpoint.post_json::<Reply>(&self.body(texts, options)).await?.into_vectors();
        let truncated = (0..vectors.len()).filter(|&index| vectors[index].statistics.truncated).collect();
        let tokens: Option<f64> = vectors.iter().map(|vector| vector.statistics.token_count).sum();
        let embeddings = Embeddings::new(vectors.into_iter().map(|vector| vector.values).collect());
        Ok(embeddings.with_truncated(truncated).with_input_tokens(tokens.map(|tokens| tokens as u64)))
    }

    /// `predict` takes 20,000 tokens, and a token is a byte at least.
    fn batch_limits(&self) -> BatchLimits {
        BatchLimits::new(if self.predicts { 250 } else { 1 }, 20_000)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it has neither `predictions` nor an `embedding`")]
enum Reply {
    Predictions {
        predictions: Vec<Prediction>,
    },
    #[serde(rename_all = "camelCase")]
    One {
        embedding: Vector,
        usage_metadata: Option<UsageMetadata>,
        #[serde(default)]
        truncated: bool,
    },
}

#[derive(Deserialize)]
struct Prediction {
    embeddings: Vector,
}

#[derive(Deserialize)]
struct Vector {
    values: Vec<f32>,
    #[serde(default)]
    statistics: Statistics,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Statistics {
    /// It comes as `6` or as `6.0`.
    token_count: Option<f64>,
    truncated: bool,
}

impl Reply {
    fn into_vectors(self) -> Vec<Vector> {
        match self {
            Self::Predictions { predictions } => predictions.into_iter().map(|item| item.embeddings).collect(),
            Self::One { embedding, usage_metadata, truncated } => {
                let token_count = usage_metadata.and_then(|usage| usage.prompt_token_count).map(|count| count as f64);
                vec![Vector { statistics: Statistics { token_count, truncated }, ..embedding }]
            }
        }
    }
}
