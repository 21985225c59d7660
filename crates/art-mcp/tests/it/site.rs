//! Synthetic HTTP servers.

use art_mcp::{McpConnection, McpServer};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

pub(crate) async fn serving(
    answer: impl Fn(&Request, &Value) -> ResponseTemplate + Send + Sync + 'static,
) -> MockServer {
    let server = MockServer::builder().start().await;
    let respond = move |request: &Request| match request.body_json::<Value>() {
        Ok(message) if message.get("id").is_some() => answer(request, &message),
        Ok(_) => ResponseTemplate::new(202),
        Err(_) => ResponseTemplate::new(405),
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

pub(crate) fn as_json(message: &Value, result: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
}

pub(crate) fn as_events(message: &Value, result: Value) -> ResponseTemplate {
    let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    ResponseTemplate::new(200).set_body_raw(format!("event: message\ndata: {reply}\n\n"), "text/event-stream")
}

/// A server of the newest revision. A call's result is its own arguments.
pub(crate) async fn modern(list: Value) -> MockServer {
    serving(move |_, message| match message["method"].as_str() {
        Some("server/discover") => as_json(message, discovery(json!({"tools": {}}))),
        Some("tools/list") => as_json(message, list.clone()),
        Some("tools/call") => as_events(message, message["params"]["arguments"].clone()),
        _ => ResponseTemplate::new(400),
    })
    .await
}

pub(crate) fn one_tool() -> Value {
    json!({"tools": [{"name": "t", "inputSchema": {"type": "object"}}]})
}

pub(crate) async fn connect(server: &MockServer) -> art_core::Result<McpConnection> {
    McpServer::http("s", server.uri()).with_header("Authorization", "Bearer very-private").connect().await
}

pub(crate) fn discovery(capabilities: Value) -> Value {
    json!({"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities,
        "ttlMs": 0, "cacheScope": "private"})
}

pub(crate) fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

/// The requests that `server` has had with this method.
pub(crate) async fn received(server: &MockServer, method: &str) -> Vec<Value> {
    let requests = server.received_requests().await.unwrap();
    requests.iter().filter_map(|it| it.body_json::<Value>().ok()).filter(|it| it["method"] == method).collect()
}
