//! What each wire sends, and how it reads what no recording shows. The replies are synthetic.

use art_core::{Cost, ErrorKind, Usage};
use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::{Host, KEY};

pub(super) fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

#[tokio::test]
async fn each_openai_dialect_is_asked_in_its_own_words() {
    for (model, own_fields) in [
        ("openai:m", json!({"encoding_format": "base64", "dimensions": 1})),
        ("mistral:m", json!({"output_dimension": 1})),
        ("openrouter:m", json!({"dimensions": 1})),
        ("openai-compatible:voyage-4", json!({"output_dimension": 1, "input_type": "query", "truncation": false})),
    ] {
        let host = Host::start(ok(json!({"data": [{"embedding": [0.5]}], "usage": {"total_tokens": 3}}))).await;
        let done = host.embedder(model).with_dimensions(1).embed_queries(&["Why?"]).await.unwrap();
        assert_eq!((done.vectors, done.usage.input_tokens), (vec![vec![0.5]], Some(3)));
        let mut body = own_fields;
        body["model"] = model.split_once(':').unwrap().1.into();
        body["input"] = json!(["Why?"]);
        assert_eq!(host.requests().await, [("/embeddings".into(), body)]);
        assert_eq!(host.header("authorization").await, format!("Bearer {KEY}"));
    }
}

#[tokio::test]
async fn openais_batches_keep_to_2048_texts_and_300_000_tokens() {
    let host = Host::start(|request: &Request| {
        let count = request.body_json::<Value>().unwrap()["input"].as_array().unwrap().len();
        ok(json!({"data": vec![json!({"embedding": "AACAPw=="}); count]}))
    })
    .await;
    let long = "x".repeat(8000);
    let texts = [vec!["a"; 2048], vec![long.as_str(); 40]].concat();
    assert_eq!(host.embedder("openai:m").embed_documents(&texts).await.unwrap().vectors, vec![vec![1.0]; 2088]);
    let mut sizes: Vec<_> = host.requests().await.iter().map(|(_, it)| it["input"].as_array().unwrap().len()).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [3, 37, 2048]);
}

#[tokio::test]
async fn batches_are_priced_by_their_model_and_an_unknown_price_stays_unknown() {
    let host = Host::start(ok(json!({"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 5000}}))).await;
    let cost =
        async |model| host.embedder(model).with_batch_size(1).embed_documents(&["a", "b"]).await.unwrap().usage.cost;
    assert_eq!(cost("openai:text-embedding-3-large").await, Some(Cost::from_usd(0.0013)));
    assert_eq!(cost("openai:unheard-of").await, None);
}

#[tokio::test]
async fn vectors_follow_their_indexes_or_it_is_an_error() {
    let embed = async |indexes: [Option<i32>; 3]| {
        let data: Vec<_> = (0..3).map(|place| json!({"index": indexes[place], "embedding": [place]})).collect();
        let host = Host::start(ok(json!({ "data": data }))).await;
        host.embedder("openai:m").embed_documents(&["a", "b", "c"]).await.map(|done| done.vectors.concat())
    };
    assert_eq!(embed([Some(2), Some(0), Some(1)]).await.unwrap(), [1.0, 2.0, 0.0]);
    assert_eq!(embed([Some(1), None, Some(2)]).await.unwrap(), [1.0, 0.0, 2.0]);
    assert_eq!(embed([None; 3]).await.unwrap(), [0.0, 1.0, 2.0]);
    for wrong in [[0, 1, 1], [0, 1, 3], [1, 2, 3], [-1, 0, 1]] {
        assert_eq!(embed(wrong.map(Some)).await.unwrap_err().kind(), ErrorKind::Protocol);
    }
}

#[tokio::test]
async fn a_failure_has_its_kind_and_never_shows_the_key() {
    let refusal =
        |status, words: &str| ResponseTemplate::new(status).set_body_json(json!({"error": {"message": words}}));
    for (response, kind) in [
        (refusal(401, &format!("Incorrect API key provided: {KEY}")), ErrorKind::Auth),
        (refusal(400, "Invalid 'input[0]': maximum input length is 8192 tokens."), ErrorKind::ContextOverflow),
        (refusal(400, "Input id 0 has 9000 tokens, exceeding max 8192 tokens."), ErrorKind::ContextOverflow),
        (refusal(500, "input (600 tokens) is too large to process"), ErrorKind::ContextOverflow),
        (ok(json!({"error": {"code": 429, "message": KEY}})), ErrorKind::RateLimited),
        (ok(json!({"echo": KEY})), ErrorKind::Protocol),
        (ok(json!({"data": [{"embedding": "AACA"}]})), ErrorKind::Protocol),
        (ok(json!({"data": [{"embedding": [null]}]})), ErrorKind::Protocol),
        (ok(json!({"data": [{"embedding": [1e40]}]})), ErrorKind::Protocol),
        (ResponseTemplate::new(200).set_body_string(r#"{"data": [{"embedding": [0.1, 0."#), ErrorKind::Truncated),
    ] {
        let error = Host::start(response).await.embedder("openai:m").embed_documents(&["a"]).await.unwrap_err();
        assert_eq!((error.kind(), error.message().contains(KEY)), (kind, false), "{error}");
    }
}

#[tokio::test]
async fn ollama_may_not_cut_a_text_and_is_asked_to_unload_nothing() {
    let host = Host::start(ok(json!({"embeddings": [[1, 2]], "prompt_eval_count": 4}))).await;
    let embedder = host.configured("ollama:m", "", "providers.ollama.settings = { num_ctx = 512, keep_alive = '1h' }");
    let done = embedder.with_truncation(true).with_dimensions(2).embed_documents(&["a"]).await.unwrap();
    assert_eq!((done.vectors, done.usage), (vec![vec![1.0, 2.0]], Usage::new(4, 0).with_cost(Cost::default())));
    let body = json!({
        "model": "m", "input": ["a"], "truncate": false, "dimensions": 2, "keep_alive": "1h", "options": {"num_ctx": 512},
    });
    assert_eq!(host.requests().await, [("/api/embed".into(), body)]);
}

/// A token is a word.
fn gemini(request: &Request) -> ResponseTemplate {
    let body: Value = request.body_json().unwrap();
    match body["contents"][0]["parts"][0]["text"].as_str() {
        Some(text) => ok(json!({"totalTokens": text.split_whitespace().count()})),
        None => ok(json!({"embeddings": vec![json!({"values": [1]}); body["requests"].as_array().unwrap().len()]})),
    }
}

#[tokio::test]
async fn gemini_is_told_the_task_as_its_model_takes_it() {
    for (model, task_types, texts) in [
        ("gemini-embedding-001", [Some("RETRIEVAL_DOCUMENT"), Some("RETRIEVAL_QUERY")], ["a", "a"]),
        ("gemini-embedding-2", [None, None], ["title: none | text: a", "task: search result | query: a"]),
    ] {
        let host = Host::start(gemini).await;
        let embedder = host.embedder(&format!("gemini:{model}")).with_dimensions(1);
        assert!(embedder.embed_documents(&["a"]).await.unwrap().usage.is_unknown());
        embedder.embed_queries(&["a"]).await.unwrap();
        let expected = [0, 1].map(|call| {
            let content = json!({"parts": [{"text": texts[call]}]});
            let mut request =
                json!({"model": format!("models/{model}"), "content": content, "outputDimensionality": 1});
            if let Some(task_type) = task_types[call] {
                request["taskType"] = task_type.into();
            }
            (format!("/v1beta/models/{model}:batchEmbedContents"), json!({"requests": [request]}))
        });
        assert_eq!((host.requests().await, host.header("x-goog-api-key").await), (expected.into(), KEY.into()));
    }
}

#[tokio::test]
async fn gemini_cannot_cut_a_text_in_silence() {
    let host = Host::start(gemini).await;
    let texts = ["short".into(), "w ".repeat(2048), "w ".repeat(2049)];
    let embedder = host.embedder("gemini:gemini-embedding-001");
    let error = embedder.embed_documents(&texts).await.unwrap_err();
    assert!(error.message().starts_with("cannot embed text 3 of 3: it has more than the 2048 tokens"), "{error}");
    assert_eq!(embedder.with_truncation(true).embed_documents(&texts).await.unwrap().truncated, [2]);

    assert_eq!(host.embedder("gemini:gemini-embedding-2").embed_documents(&texts).await.unwrap().vectors.len(), 3);
    let stated = host.configured("gemini:next", "", "providers.gemini.models.next.context_window = 4096");
    assert_eq!(stated.embed_documents(&texts).await.unwrap().vectors.len(), 3);
}
