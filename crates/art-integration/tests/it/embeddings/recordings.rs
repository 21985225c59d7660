//! Recorded exchanges with real hosts, from `RECORDINGS` or else `../shared/recordings` beside the workspace.

use std::path::{Path, PathBuf};

use serde_json::Value;
use wiremock::{Request, ResponseTemplate};

use super::Host;

#[tokio::test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
async fn shared_recordings_give_the_expected_vectors() {
    let beside_workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/recordings");
    let file = std::env::var_os("RECORDINGS").map_or(beside_workspace, PathBuf::from).join("embeddings/cases.jsonl");
    let cases = std::fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let mut failures = Vec::new();
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        if let Err(failure) = replay(&case).await {
            failures.push(format!("{}: {failure:.400}", case["id"]));
        }
    }
    let count = cases.lines().count();
    assert!(count > 0 && failures.is_empty(), "{} of {count} failed:\n{}", failures.len(), failures.join("\n"));
    println!("embeddings: {count} recordings pass");
}

async fn replay(case: &Value) -> Result<(), String> {
    let (path, body, expected) = (text(&case["request"]["path"]), &case["request"]["body"], &case["expected"]);
    let status = case["response"]["status"].as_u64().unwrap() as u16;
    let response = ResponseTemplate::new(status).set_body_string(text(&case["response"]["body"]));
    let host = Host::start(move |request: &Request| match request.url.path().ends_with(":countTokens") {
        true => ResponseTemplate::new(200).set_body_string(r#"{"totalTokens": 1}"#),
        false => response.clone(),
    })
    .await;
    let (model, base_path) = model_of(text(&case["provider"]), path, body);
    let mut embedder = host.configured(&model, base_path, "");
    let dimensions = ["dimensions", "output_dimension", "output_dimensionality", "outputDimensionality"];
    if let Some(dimensions) = find(body, &dimensions).first().and_then(|value| value.as_u64()) {
        embedder = embedder.with_dimensions(dimensions as usize);
    }
    let texts: Vec<_> = find(body, &["input", "inputText", "text", "content"]).into_iter().map(text).collect();
    let vectors = embedder.embed_documents(&texts).await.map_err(|error| error.to_string())?.vectors;

    let (sent_path, _) = host.requests().await.pop().unwrap();
    if route(&sent_path) != route(path) {
        return Err(format!("it asked {sent_path}, not {path}"));
    }
    if expected["count"] != vectors.len() || vectors.iter().any(|vector| expected["dimensions"] != vector.len()) {
        return Err(format!("it gave {} vectors of {}", vectors.len(), vectors[0].len()));
    }
    let first_values: Vec<Vec<f32>> = serde_json::from_value(expected["first_values"].clone()).unwrap();
    match vectors.iter().zip(&first_values).find(|(vector, first)| !vector.starts_with(first)) {
        Some((vector, first)) => Err(format!("{first:?} is not the start of {vector:?}")),
        None => Ok(()),
    }
}

/// `PROVIDER:MODEL`, and the part of the path that belongs to the base URL.
fn model_of<'a>(provider: &str, path: &'a str, body: &Value) -> (String, &'a str) {
    if let Some(base_path) = path.strip_suffix("/embeddings") {
        let known = ["openai", "mistral", "openrouter", "llamacpp"].into_iter().find(|name| provider.contains(name));
        return (format!("{}:{}", known.unwrap_or("openai-compatible"), text(&body["model"])), base_path);
    }
    if path == "/api/embed" {
        return (format!("ollama:{}", text(&body["model"])), "");
    }
    if let Some(model) = path.strip_prefix("/model/").and_then(|rest| rest.strip_suffix("/invoke")) {
        return (format!("bedrock:{}", model.replace("%3A", ":")), "");
    }
    let (model, _) = path.rsplit('/').next().unwrap().split_once(':').unwrap();
    (format!("{}:{model}", if path.contains("/publishers/") { "vertex" } else { "gemini" }), "")
}

/// Of Vertex's paths only the model counts, since Google's SDKs have changed the method that they call.
fn route(path: &str) -> &str {
    path.split_once("/publishers/").map_or(path, |(_, rest)| rest.split(':').next().unwrap())
}

/// The texts and numbers under these keys, at any depth.
fn find<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    let is_leaf = |value: &&Value| value.is_string() || value.is_number();
    let under = |(key, value): (&String, &'a Value)| match value {
        Value::Array(items) if keys.contains(&key.as_str()) => items.iter().filter(is_leaf).collect(),
        leaf if keys.contains(&key.as_str()) && is_leaf(&leaf) => vec![leaf],
        other => find(other, keys),
    };
    match value {
        Value::Object(fields) => fields.iter().flat_map(under).collect(),
        Value::Array(items) => items.iter().flat_map(|item| find(item, keys)).collect(),
        _ => Vec::new(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
