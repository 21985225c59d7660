//! The document tells the truth.

use art_core::Schema;
use serde_json::{Value, json};

use crate::support::*;

/// Each as a method and a path on the agent `desk` and the thread `t`, with what the document says of it.
pub(crate) async fn operations(stage: &Stage) -> Vec<(String, Value)> {
    let (document, mut operations) = (stage.get("/openapi.json").await.json(), Vec::new());
    for (path, item) in document["paths"].as_object().unwrap() {
        let path = path.replace("{agent}", "desk").replace("{id}", "t");
        for (method, operation) in item.as_object().unwrap().iter().filter(|(name, _)| *name != "parameters") {
            operations.push((format!("{} {path}", method.to_uppercase()), operation.clone()));
        }
    }
    operations
}

#[tokio::test(start_paused = true)]
async fn every_operation_takes_and_gives_what_the_document_says() {
    let stage = Stage::new(|service| service);
    let document = stage.get("/openapi.json").await.json();
    let check = |line: &str, schema: &Value, value: &Value| {
        let schema = Schema::compile(json!({"allOf": [schema], "components": document["components"]})).unwrap();
        assert_eq!(schema.check(value).map_err(|fault| fault.to_string()), Ok(()), "{line}: {value}");
    };
    for (line, operation) in operations(&stage).await {
        let stage = Stage::new(|service| service.token("a-token-of-some-length"));
        let send = async |line: &str, body: &Value| {
            Got::from(
                stage
                    .open(request(line).header("authorization", "Bearer a-token-of-some-length"), body.to_string())
                    .await,
            )
            .await
        };
        let first = if line.ends_with("resume") { "fail" } else { "refund" };
        send("POST /agents/desk/chat", &chat("m1", first)).await;
        let wait = send("GET /threads/t", &Value::Null).await.json()["suspension"]["id"].take();
        let body = match line.rsplit('/').next().unwrap() {
            "login" => json!({"token": "a-token-of-some-length"}),
            "chat" => chat("m2", "Hello"),
            "ag-ui" => ag_ui(json!([])),
            "runs" => json!({"message": "Hello", "key": "k", "context": {}}),
            "decisions" => json!({"suspension": wait, "approved": false, "reason": "No."}),
            "mcp" => mcp_call(json!({"message": "Hello"})),
            _ => Value::Null,
        };
        if let Some(schema) = operation.pointer("/requestBody/content/application~1json/schema") {
            check(&line, schema, &body);
        }
        let got = send(&line, &body).await;
        let described = &operation["responses"][got.status.to_string()];
        assert!(got.status < 300 && described.is_object(), "{line}: {got:?}");
        if let Some((media_type, content)) = described["content"].as_object().and_then(|all| all.iter().next()) {
            assert!(got.headers["content-type"].to_str().unwrap().starts_with(media_type), "{line}: {got:?}");
            let value = if media_type == "application/json" { got.json() } else { got.text.into() };
            check(&line, &content["schema"], &value);
        }

        let without_token = Got::from(stage.open(request(&line), "{}").await).await;
        if operation["security"] != json!([]) {
            assert_eq!(without_token.status, 401, "{line}");
            check(
                &line,
                document.pointer("/components/responses/Failure/content/application~1json/schema").unwrap(),
                &without_token.json(),
            );
        }
    }
}
