//! `art embed`, on a synthetic host whose vector for a text is a tenth of its length.

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::path};

use crate::{
    commands::with_input,
    sandbox::{Outcome, Sandbox},
};

fn respond(request: &Request) -> ResponseTemplate {
    let body: Value = request.body_json().unwrap();
    let lengths: Vec<_> = body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap().len()).collect();
    if lengths.iter().any(|&length| length > 9) {
        return ResponseTemplate::new(400).set_body_string("maximum input length is 9 tokens");
    }
    let data: Vec<_> = lengths.iter().map(|&length| json!({"embedding": [length as f64 / 10.0]})).collect();
    ResponseTemplate::new(200).set_body_json(json!({"data": data, "usage": {"prompt_tokens": lengths.len()}}))
}

async fn start() -> (Sandbox, MockServer) {
    let host = MockServer::start().await;
    Mock::given(path("/embeddings")).respond_with(respond).mount(&host).await;
    let sandbox = Sandbox::new(&host.uri());
    std::fs::write(sandbox.home().join("art.toml"), "embedding_model = 'openai-compatible:e'").unwrap();
    (sandbox, host)
}

#[tokio::test]
async fn arguments_files_and_lines_each_give_a_line_for_a_text() {
    let (sandbox, _host) = start().await;
    assert_eq!(with_input(&sandbox, &["embed", "a", "-"], b"one\ntwo\n").await.stdout, "[0.1]\n[0.7]\n");
    assert_eq!(with_input(&sandbox, &["embed", "--lines", "-"], b"one\r\nfour\r\n").await.stdout, "[0.3]\n[0.4]\n");
    std::fs::write(sandbox.work().join("clean"), "a\nb").unwrap();
    std::fs::write(sandbox.work().join("notepad"), b"\xff\xfea\0\r\0\n\0b\0\r\0\n\0").unwrap();
    assert_eq!(sandbox.art(&["embed", "--file", "clean", "notepad"]).await.stdout, "[0.3]\n[0.3]\n");
}

#[tokio::test]
async fn a_long_text_fails_the_command_unless_it_may_be_cut() {
    let (sandbox, _host) = start().await;
    let refused = sandbox.art(&["embed", "a", "twelve bytes"]).await;
    assert_eq!((refused.code, refused.stdout.as_str()), (1, ""));
    assert!(refused.stderr.contains("text 2 of 2"), "{}", refused.stderr);

    let cut = sandbox.art(&["embed", "--json", "--truncate", "a", "twelve bytes"]).await;
    let expected = json!({
        "model": "openai-compatible:e", "dimensions": 1, "embeddings": [[0.1], [0.9]], "truncated": [1],
        "usage": {"input_tokens": 2, "output_tokens": 0},
    });
    assert_eq!(cut.json(0), expected);
    assert!(cut.stderr.contains("Text 2 is too long"), "{}", cut.stderr);
}

#[tokio::test]
async fn mistakes_are_named_and_nothing_is_sent() {
    let (sandbox, host) = start().await;
    for (arguments, code, words) in [
        (&[][..], 2, "required"),
        (&["-", "-"], 2, "only once"),
        (&["--file", "absent"], 2, "cannot read absent"),
        (&["-m", "gemini:e", "a"], 2, "GEMINI_API_KEY"),
        (&["-m", "anthropic:e", "--base-url", &host.uri(), "a"], 1, "no embedding models"),
        (&["--lines", "a\n\nb"], 1, "text 2 of 3"),
    ] {
        let error = &sandbox.art(&[&["embed", "--json"], arguments].concat()).await.json(code)["error"];
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert!(host.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn titan_is_signed_for_with_the_environments_aws_keys() {
    let (sandbox, host) = start().await;
    let reply = ResponseTemplate::new(200).set_body_json(json!({"embedding": [0.5], "inputTextTokenCount": 1000}));
    Mock::given(path("/model/amazon.titan-embed-text-v2%3A0/invoke")).respond_with(reply).mount(&host).await;
    let model = "bedrock:amazon.titan-embed-text-v2:0";
    let mut command = sandbox.command(&["embed", "--json", "-m", model, "--base-url", &host.uri(), "a"]);
    command.env("AWS_ACCESS_KEY_ID", "AKIDTEST").env("AWS_SECRET_ACCESS_KEY", "not-a-real-key");
    command.env("AWS_REGION", "eu-west-1").env("AWS_EC2_METADATA_DISABLED", "true").env("HOME", sandbox.home());
    let output = Outcome::from(command.output().await.unwrap()).json(0);
    assert_eq!((&output["embeddings"], &output["usage"]["cost"]["usd"]), (&json!([[0.5]]), &json!(0.00002)));
    let requests = host.received_requests().await.unwrap();
    assert!(
        requests[0].headers["authorization"].to_str().unwrap().starts_with("AWS4-HMAC-SHA256 Credential=AKIDTEST/")
    );
}
