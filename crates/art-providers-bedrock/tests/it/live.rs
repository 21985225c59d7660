//! botocore judges the requests. `cargo xtask live -p art-providers-bedrock` installs it; no cloud is called.

use std::{collections::BTreeMap, path::Path, process::Command, sync::Arc};

use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
use art_credentials::Aws;
use art_providers_bedrock::BedrockAdapter;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

use crate::{cases, samples};

const REGION: &str = "eu-west-1";
const KEY_ID: &str = "TESTKEYID";
const SECRET: &str = "test/secret+key";
/// It has every kind of block that goes back.
const REPLY: &str = r#"{"stopReason": "tool_use", "output": {"message": {"content": [
    {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}},
    {"reasoningContent": {"redactedContent": "YQ=="}},
    {"toolUse": {"toolUseId": "t1", "name": "nova_grounding", "input": {}, "type": "server_tool_use"}},
    {"toolResult": {"toolUseId": "t1", "content": [], "status": "success"}},
    {"toolUse": {"toolUseId": "functions.find:0", "name": "notes_find", "input": {"text": "é"}}}
]}}}"#;

async fn signed_requests(model: &str, session_token: Option<&str>) -> Vec<Value> {
    let server = MockServer::builder().start().await;
    Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_string(REPLY)).mount(&server).await;
    let mut options = AdapterOptions::new().with_base_url(server.uri());
    if session_token.is_some() {
        options = options.with_setting("prompt_cache", "1h");
    }
    let config = ProviderConfig::new("bedrock", model).with_options(options);
    let signer = Aws::from_keys(KEY_ID, SECRET.into(), session_token.map(Into::into)).signer("bedrock", REGION);
    let adapter = BedrockAdapter::signed(&config, Arc::new(signer)).unwrap();

    let options = CallOptions::new("thread", config);
    let reply = adapter.call(&"Hello".into(), &options).await.unwrap().reply().await.unwrap();
    let follow_up = (samples::follow_up(&reply.message), options.clone().with_tools(samples::find_tool()));
    for (prompt, options) in cases::all(&options).into_iter().chain([follow_up]) {
        adapter.call(&prompt, &options).await.unwrap();
    }
    let describe = |request: wiremock::Request| {
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        json!({
            "model": model,
            "root": server.uri(),
            "path": request.url.path(),
            "headers": headers.collect::<BTreeMap<_, _>>(),
            "body": str::from_utf8(&request.body).unwrap(),
            "region": REGION,
            "credentials": [KEY_ID, SECRET, session_token],
        })
    };
    server.received_requests().await.unwrap().into_iter().map(describe).collect()
}

#[tokio::test]
#[ignore = "needs botocore; run `cargo xtask live -p art-providers-bedrock`"]
async fn botocore_validates_every_request_and_signs_it_alike() {
    let packages = std::env::var_os("ART_LIVE_BOTOCORE").expect("run this through `cargo xtask live`");
    let mut requests = Vec::new();
    for model in cases::MODELS {
        for session_token in [None, Some("session/token+=")] {
            requests.extend(signed_requests(model, session_token).await);
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(requests).to_string()).unwrap();

    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/botocore_judge.py");
    let output = Command::new("python3").arg(script).arg(file.path()).env("PYTHONPATH", packages).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{said}{}", String::from_utf8_lossy(&output.stderr));
    assert!(said.starts_with(&format!("{} requests", requests.len())), "{said}");
    print!("{said}");
}
