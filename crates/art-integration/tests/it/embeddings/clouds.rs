//! The clouds' embedding models, with explicit keys. The replies are synthetic.

use art_core::ErrorKind;
use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::{Host, KEY, wires::ok};

const PLACE: &str = "providers.vertex.settings = { project = 'p', location = 'eu' }";

#[tokio::test]
async fn azure_embeds_with_a_deployment() {
    let host = Host::start(ok(json!({"data": [{"embedding": "AACAPw=="}]}))).await;
    assert_eq!(host.embedder("azure:mine").embed_documents(&["a"]).await.unwrap().vectors, [[1.0]]);
    let body = json!({"model": "mine", "input": ["a"], "encoding_format": "base64"});
    assert_eq!(host.requests().await, [("/openai/v1/embeddings".into(), body)]);
    assert_eq!(host.header("api-key").await, KEY);
}

#[tokio::test]
async fn vertex_predicts_a_batch_and_says_what_it_has_cut() {
    let host = Host::start(|request: &Request| {
        if request.body_json::<Value>().unwrap()["parameters"]["autoTruncate"] == false {
            return ResponseTemplate::new(400).set_body_string("the input token count is 3000 but exceeds 2048");
        }
        let item = |cut| json!({"embeddings": {"values": [1], "statistics": {"token_count": 3.0, "truncated": cut}}});
        ok(json!({"predictions": [item(false), item(true)]}))
    })
    .await;
    let embedder = host.configured("vertex:text-embedding-005", "", PLACE).with_dimensions(1);
    let done = embedder.clone().with_truncation(true).embed_queries(&["a", "b"]).await.unwrap();
    assert_eq!((done.truncated, done.usage.input_tokens), (vec![1], Some(6)));
    let instances = ["a", "b"].map(|text| json!({"content": text, "task_type": "RETRIEVAL_QUERY"}));
    let body = json!({"instances": instances, "parameters": {"autoTruncate": true, "outputDimensionality": 1}});
    let path = "/v1beta1/projects/p/locations/eu/publishers/google/models/text-embedding-005:predict";
    assert_eq!(host.requests().await, [(path.to_owned(), body)]);

    assert_eq!(embedder.embed_queries(&["b"]).await.unwrap_err().kind(), ErrorKind::ContextOverflow);
}

#[tokio::test]
async fn vertex_sends_gemini_one_text_at_a_time() {
    let host = Host::start(ok(json!({"embedding": {"values": [1]}, "usageMetadata": {"promptTokenCount": 2}}))).await;
    let done = host.configured("vertex:gemini-embedding-001", "", PLACE).embed_documents(&["a", "a"]).await.unwrap();
    assert_eq!((done.vectors.len(), done.usage.input_tokens), (2, Some(4)));
    let settings = json!({"autoTruncate": false, "taskType": "RETRIEVAL_DOCUMENT"});
    let body = json!({"content": {"parts": [{"text": "a"}]}, "embedContentConfig": settings});
    let path = "/v1beta1/projects/p/locations/eu/publishers/google/models/gemini-embedding-001:embedContent";
    assert_eq!(host.requests().await, vec![(path.to_owned(), body); 2]);
}

#[tokio::test]
async fn titan_gets_one_text_at_a_time_and_its_limits_are_overflows() {
    let host = Host::start(|request: &Request| {
        let refusal = |words| ResponseTemplate::new(400).set_body_json(json!({ "message": words }));
        match request.body_json::<Value>().unwrap()["inputText"].as_str().unwrap().len() {
            50_001.. => refusal("Malformed input request: expected maxLength: 50000, actual: 60000"),
            40_001.. => refusal("Too many input tokens. Max input tokens: 8192, request input token count: 9000"),
            length => ok(json!({"embedding": [length], "inputTextTokenCount": 2})),
        }
    })
    .await;
    let embedder = host.embedder("bedrock:amazon.titan-embed-text-v2:0").with_dimensions(1).with_truncation(true);
    let done = embedder.embed_documents(&["a", &"x".repeat(60_000)]).await.unwrap();
    assert_eq!(
        (done.vectors.concat(), done.truncated, done.usage.input_tokens),
        (vec![1.0, 33_750.0], vec![1], Some(4))
    );
    let first = ("/model/amazon.titan-embed-text-v2%3A0/invoke".into(), json!({"inputText": "a", "dimensions": 1}));
    assert!(host.requests().await.contains(&first));

    let other = host.embedder("bedrock:cohere.embed-v4:0").embed_documents(&["a"]).await;
    assert_eq!(other.unwrap_err().kind(), ErrorKind::Unsupported);
}
