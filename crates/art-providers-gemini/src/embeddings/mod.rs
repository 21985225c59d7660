//! Google's embedding models.

mod developer;
mod vertex;

use art_core::EmbedTask;
pub(crate) use developer::GeminiEmbedder;
use serde::Deserialize;
use serde_json::{Value, json};
pub(crate) use vertex::VertexEmbedder;

fn is_second_generation(model: &str) -> bool {
    let generation = model.split_once("gemini-embedding-").map(|(_, rest)| rest);
    generation.is_some_and(|rest| rest.starts_with(|first| matches!(first, '2'..='9')))
}

/// The text to send, and the `taskType` beside it. Since the second generation left preview, the task is in the text.
fn with_task(model: &str, text: &str, task: EmbedTask) -> (String, Option<&'static str>) {
    match (is_second_generation(model) && !model.ends_with("-2-preview"), task) {
        (true, EmbedTask::Query) => (format!("task: search result | query: {text}"), None),
        (true, _) => (format!("title: none | text: {text}"), None),
        (false, EmbedTask::Query) => (text.into(), Some("RETRIEVAL_QUERY")),
        (false, _) => (text.into(), Some("RETRIEVAL_DOCUMENT")),
    }
}

fn content(text: &str) -> Value {
    json!({ "parts": [{ "text": text }] })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UsageMetadata {
    prompt_token_count: Option<u64>,
}
