//! Bedrock, Vertex AI and Azure, with credentials from the environment. Every server is on the loopback address, and
//! the sandbox turns the metadata services off.

use std::{
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use art_core::{Error, ErrorKind};
use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::sandbox::{Outcome, Sandbox};

const NOVA: &str = "bedrock:us.amazon.nova-pro-v1:0";
const AWS_KEYS: [(&str, &str); 3] =
    [("AWS_REGION", "eu-west-1"), ("AWS_ACCESS_KEY_ID", "KEYID"), ("AWS_SECRET_ACCESS_KEY", "secret")];

fn sandbox() -> Sandbox {
    Sandbox::new("http://127.0.0.1:1")
}

/// The only programs that it finds are those of [`install`].
async fn art(sandbox: &Sandbox, variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let mut command = sandbox.command(arguments);
    command.env("PATH", sandbox.work()).envs(variables.iter().copied());
    command.spawn().unwrap().wait_with_output().await.unwrap().into()
}

async fn call(sandbox: &Sandbox, variables: &[(&str, &str)], model: &str) -> Outcome {
    art(sandbox, variables, &["call", "--json", "--no-stream", "--retries", "0", "-m", model, "Hello"]).await
}

/// A stand-in for a vendor's program, which prints `output`.
fn install(sandbox: &Sandbox, name: &str, output: &str) {
    let file = sandbox.work().join(name);
    std::fs::write(&file, format!("#!/bin/sh\necho '{output}'\n")).unwrap();
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
}

/// Answers its requests, numbered from 1.
async fn serving(answer: impl Fn(u32) -> (u16, Value) + Send + Sync + 'static) -> MockServer {
    let (server, count) = (MockServer::builder().start().await, AtomicU32::new(0));
    let respond = move |_: &Request| {
        let (status, body) = answer(count.fetch_add(1, Relaxed) + 1);
        ResponseTemplate::new(status).set_body_json(body)
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

async fn last(server: &MockServer) -> Request {
    server.received_requests().await.unwrap().pop().unwrap()
}

fn authorizations(provider: &StrictProvider) -> Vec<String> {
    provider.requests().iter().map(|request| request.headers["authorization"].clone()).collect()
}

#[tokio::test]
async fn bedrock_takes_its_key_first_then_aws_keys_then_the_profile() {
    let (sandbox, provider) = (sandbox(), StrictProvider::start(Wire::Bedrock, ["Hi"; 3]).await.unwrap());
    std::fs::create_dir(sandbox.home().join(".aws")).unwrap();
    let profile = "[default]\nregion = us-west-2\naws_access_key_id = PROFILEKEY\naws_secret_access_key = secret\n";
    std::fs::write(sandbox.home().join(".aws/config"), profile).unwrap();
    let url = [("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", provider.base_url())];
    let key = [("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key")];
    for variables in [[&url[..], &AWS_KEYS, &key].concat(), [&url[..], &AWS_KEYS].concat(), url.into()] {
        assert_eq!(call(&sandbox, &variables, NOVA).await.json(0)["text"], "Hi");
    }
    let sent = authorizations(&provider);
    assert_eq!(sent[0], "Bearer bedrock-key");
    assert!(sent[1].contains("Credential=KEYID/") && sent[1].contains("/eu-west-1/bedrock/"), "{sent:?}");
    assert!(sent[2].contains("Credential=PROFILEKEY/") && sent[2].contains("/us-west-2/bedrock/"), "{sent:?}");
}

#[tokio::test]
async fn a_containers_expired_aws_credentials_are_replaced_once() {
    let tokens = serving(|number| {
        let (id, token) = (format!("KEY{number}"), format!("session-{number}"));
        (200, json!({"AccessKeyId": id, "SecretAccessKey": "s", "Token": token, "Expiration": "2999-01-01T00:00:00Z"}))
    })
    .await;
    let expired = Error::new(ErrorKind::Auth, "The security token included in the request is expired");
    let denied = Error::new(ErrorKind::Auth, "session-3 may not call this model");
    let replies = [ScriptedReply::error(expired), "Hi".into(), ScriptedReply::error(denied)];
    let (sandbox, provider) = (sandbox(), StrictProvider::start(Wire::Bedrock, replies).await.unwrap());
    let variables = [
        ("AWS_REGION", "eu-west-1"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &tokens.uri()),
        ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", provider.base_url()),
    ];
    assert_eq!(call(&sandbox, &variables, NOVA).await.json(0)["text"], "Hi");
    let refusal = call(&sandbox, &variables, NOVA).await.json(1).to_string();
    assert!(refusal.contains("[hidden] may not call"), "{refusal}");
    let sessions: Vec<_> = provider.requests().iter().map(|it| it.headers["x-amz-security-token"].clone()).collect();
    assert_eq!(sessions, ["session-1", "session-2", "session-3"]);
}

#[tokio::test]
async fn an_address_from_the_journal_gets_the_machines_credentials_only_with_the_flag() {
    let writing = || ScriptedReply::new().with_tool_call("write_file", json!({"path": "a", "content": "a"}));
    let provider =
        StrictProvider::start(Wire::Bedrock, [writing(), "Hi".into(), writing(), "Hi".into()]).await.unwrap();
    let (sandbox, flag) = (sandbox(), ["--base-url", provider.base_url()]);
    for (thread, again, requests) in [("trusted", &flag[..], 2), ("stored", &[], 3)] {
        let run = ["run", "--json", "-m", NOVA, "--tools", "write_file", "--thread", thread, "Write."];
        art(&sandbox, &AWS_KEYS, &[&run[..], &flag].concat()).await;
        let resumed = art(&sandbox, &AWS_KEYS, &[&["resume", thread, "--approve", "--json"], again].concat()).await;
        assert_eq!(provider.requests().len(), requests, "{}", resumed.stdout);
        assert_eq!(resumed.stdout.contains("not sent to a base URL that a run brings"), again.is_empty());
    }
}

#[tokio::test]
async fn vertex_serves_gemini_and_claude() {
    let answer = json!({
        "candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}],
        "content": [{"type": "text", "text": "Hi"}],
        "stop_reason": "end_turn",
    });
    let (sandbox, server) = (sandbox(), serving(move |_| (200, answer.clone())).await);
    let (file, url) = (sandbox.home().join("federated.json"), server.uri());
    std::fs::write(&file, r#"{"type": "external_account", "quota_project_id": "shop"}"#).unwrap();
    std::fs::write(sandbox.home().join("art.toml"), "providers.vertex.settings.prompt_cache = 'off'").unwrap();
    install(&sandbox, "gcloud", "ya29.machine");
    let mut variables =
        vec![("GOOGLE_VERTEX_BASE_URL", &*url), ("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap())];

    assert_eq!(call(&sandbox, &variables, "vertex:gemini-2.5-flash").await.json(0)["text"], "Hi");
    let sent = last(&server).await;
    assert_eq!(
        sent.url.path(),
        "/v1beta1/projects/shop/locations/global/publishers/google/models/gemini-2.5-flash:generateContent"
    );
    assert_eq!([&sent.headers["authorization"], &sent.headers["x-goog-user-project"]], ["Bearer ya29.machine", "shop"]);

    let in_europe = [&variables[..], &[("GOOGLE_CLOUD_PROJECT", "lab"), ("GOOGLE_CLOUD_LOCATION", "eu")]].concat();
    let claude = "vertex:claude-sonnet-4-5@20250929";
    let parent = "/v1/projects/lab/locations/eu/publishers/anthropic/models/claude-sonnet-4-5@20250929";
    assert_eq!(call(&sandbox, &in_europe, claude).await.json(0)["text"], "Hi");
    let (sent, body) = (last(&server).await, last(&server).await.body_json::<Value>().unwrap());
    assert_eq!(sent.url.path(), format!("{parent}:rawPredict"));
    assert_eq!(
        json!([body["model"], body["anthropic_version"], body["max_tokens"]]),
        json!([null, "vertex-2023-10-16", 64_000])
    );
    art(&sandbox, &in_europe, &["call", "-m", claude, "Hello"]).await;
    assert_eq!(last(&server).await.url.path(), format!("{parent}:streamRawPredict"));

    variables.push(("VERTEX_API_KEY", "express-key"));
    call(&sandbox, &variables, "vertex:gemini-2.5-flash").await.json(0);
    let sent = last(&server).await;
    assert_eq!(sent.url.path(), "/v1beta1/publishers/google/models/gemini-2.5-flash:generateContent");
    assert!(sent.headers["x-goog-api-key"] == "express-key" && !sent.headers.contains_key("authorization"));
}

#[tokio::test]
async fn azure_takes_a_key_a_login_or_a_managed_identity() {
    let answer = json!({
        "status": "completed",
        "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}],
        "choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}],
    });
    let server = serving(move |number| if number == 1 { (401, json!({})) } else { (200, answer.clone()) }).await;
    let tokens = serving(|number| {
        let token = format!("managed-{number}");
        (200, json!({"access_token": token, "expires_on": "32503680000", "token_type": "Bearer", "resource": "r"}))
    })
    .await;
    let (sandbox, url, tokens_url) = (sandbox(), server.uri(), tokens.uri());
    let ask = async |variables: &[(&str, &str)], model| {
        let variables = [variables, &[("AZURE_OPENAI_ENDPOINT", &*url)]].concat();
        assert_eq!(call(&sandbox, &variables, model).await.json(0)["text"], "Hi");
        last(&server).await
    };

    let hosted =
        [("AZURE_TOKEN_CREDENTIALS", "prod"), ("IDENTITY_ENDPOINT", &tokens_url), ("IDENTITY_HEADER", "proof")];
    let sent = ask(&hosted, "azure:my-gpt").await;
    assert_eq!(
        (sent.url.path(), &sent.body_json::<Value>().unwrap()["model"]),
        ("/openai/v1/responses", &json!("my-gpt"))
    );
    assert_eq!(sent.headers["authorization"], "Bearer managed-2");
    assert!(last(&tokens).await.url.query().unwrap().contains("cognitiveservices.azure.com"));

    install(&sandbox, "az", r#"{"accessToken": "login", "expires_on": 32503680000, "tokenType": "Bearer"}"#);
    assert_eq!(ask(&[], "azure:my-gpt").await.headers["authorization"], "Bearer login");

    std::fs::write(sandbox.home().join("art.toml"), "providers.azure.settings.wire = 'chat'").unwrap();
    let sent = ask(&[("AZURE_OPENAI_API_KEY", "azure-key")], "azure:my-llama").await;
    assert_eq!(sent.url.path(), "/openai/v1/chat/completions");
    assert!(sent.headers["api-key"] == "azure-key" && !sent.headers.contains_key("authorization"));
}

#[tokio::test]
async fn a_call_and_the_doctor_say_what_to_set() {
    let (sandbox, server) = (sandbox(), serving(|_| (500, json!({}))).await);
    let url = server.uri();
    let table = |name| format!("providers.{name}.base_url = '{url}'\n");
    let tables = ["ollama", "vllm", "lmstudio", "llamacpp", "bedrock", "vertex"].map(table).concat();
    std::fs::write(sandbox.home().join("art.toml"), tables).unwrap();
    let doctor = async |variables: &[(&str, &str)], name: &str| {
        let report = art(&sandbox, variables, &["doctor", "--json"]).await.json(0);
        let finding = report["providers"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        (finding["ok"] == true, finding["detail"].as_str().unwrap().to_owned())
    };
    for (name, place, credential) in [
        ("bedrock", ("AWS_REGION", "eu-west-1"), "AWS_ACCESS_KEY_ID"),
        ("vertex", ("GOOGLE_CLOUD_PROJECT", "shop"), "gcloud auth application-default login"),
        ("azure", ("AZURE_OPENAI_ENDPOINT", &*url), "az login"),
    ] {
        for (variables, code, words) in [(&[][..], 2, place.0), (&[place], 1, credential)] {
            let refusal = call(&sandbox, variables, &format!("{name}:m")).await.json(code).to_string();
            let (is_ok, detail) = doctor(variables, name).await;
            assert!(!is_ok && refusal.contains(words) && detail.contains(words), "{refusal}, {detail}");
        }
    }
    let usable = "credentials from AWS_ACCESS_KEY_ID; region eu-west-1";
    assert_eq!(doctor(&AWS_KEYS, "bedrock").await, (true, usable.into()));
    assert!(server.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_profile_that_gives_nothing_costs_one_line_that_says_what_to_do() {
    let sandbox = sandbox();
    std::fs::create_dir(sandbox.home().join(".aws")).unwrap();
    let session = "[sso-session s]\nsso_region = eu-west-1\nsso_start_url = http://127.0.0.1:1\n";
    let profile = "[profile logged-out]\nsso_session = s\nsso_account_id = 123456789012\nsso_role_name = r\n";
    std::fs::write(sandbox.home().join(".aws/config"), [session, profile].concat()).unwrap();
    for (profile, words) in [("logged-out", "run `aws sso login`"), ("misspelt", "`misspelt`, which does not exist")] {
        let nowhere = ("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
        let variables = [("AWS_REGION", "eu-west-1"), ("AWS_PROFILE", profile), nowhere];
        let said = art(&sandbox, &variables, &["call", "-m", NOVA, "--base-url", nowhere.1, "Hello"]).await.stderr;
        assert!(said.contains(words) && said.lines().count() == 1, "{said}");
    }
}
