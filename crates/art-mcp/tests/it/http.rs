use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use art_core::ErrorKind;
use art_mcp::{McpConnection, McpServer};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::support::{assert_error, call};

async fn serving(answer: impl Fn(&Request, &Value) -> ResponseTemplate + Send + Sync + 'static) -> MockServer {
    let server = MockServer::builder().start().await;
    let respond = move |request: &Request| match request.body_json::<Value>() {
        Ok(message) if message.get("id").is_some() => answer(request, &message),
        Ok(_) => ResponseTemplate::new(202),
        Err(_) => ResponseTemplate::new(405),
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

fn as_json(message: &Value, result: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
}

fn as_events(message: &Value, result: Value) -> ResponseTemplate {
    let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    ResponseTemplate::new(200).set_body_raw(format!("event: message\ndata: {reply}\n\n"), "text/event-stream")
}

/// A server of the newest revision. A call's result is its own arguments.
async fn modern(list: Value) -> MockServer {
    serving(move |_, message| match message["method"].as_str() {
        Some("server/discover") => as_json(
            message,
            json!({"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
                "ttlMs": 0, "cacheScope": "private"}),
        ),
        Some("tools/list") => as_json(message, list.clone()),
        Some("tools/call") => as_events(message, message["params"]["arguments"].clone()),
        _ => ResponseTemplate::new(400),
    })
    .await
}

fn one_tool() -> Value {
    json!({"tools": [{"name": "t", "inputSchema": {"type": "object"}}]})
}

async fn connect(server: &MockServer) -> art_core::Result<McpConnection> {
    McpServer::http("s", server.uri()).with_header("Authorization", "Bearer very-private").connect().await
}

#[tokio::test]
async fn each_kind_of_result_reaches_the_model() {
    let server = modern(one_tool()).await;
    let connection = connect(&server).await.unwrap();
    let text = json!({"type": "text", "text": "words"});
    let cases = [
        (json!({"content": [text], "structuredContent": {"a": 1}}), "words"),
        (json!({"content": [text], "isError": true}), "[ERROR] words"),
        (json!({"content": [], "structuredContent": {"a": 1}}), "{\n  \"a\": 1\n}"),
        (json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "inner"}}, text]}), "inner\nwords"),
        (json!({"content": [{"type": "resource_link", "uri": "a:b", "name": "n"}]}), "[resource_link, n, a:b]"),
        (
            json!({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}),
            "[image, image/png: not text, so not shown]",
        ),
    ];
    for (result, expected) in cases {
        assert_eq!(call(&connection, "s__t", result).await, expected);
    }
    let requests = server.received_requests().await.unwrap();
    assert!(requests.iter().all(|request| request.headers["authorization"] == "Bearer very-private"));
}

#[tokio::test]
async fn an_older_server_gets_a_new_session_after_404_and_a_goodbye() {
    let current = Arc::new(AtomicUsize::new(1));
    let session = current.clone();
    let server = serving(move |request, message| {
        let id = session.load(SeqCst).to_string();
        match (message["method"].as_str(), request.headers.get("mcp-session-id")) {
            (Some("initialize"), _) => {
                let info = json!({"name": "s", "version": "1"});
                as_json(message, json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}))
                    .insert_header("mcp-session-id", id)
            }
            (_, None) => ResponseTemplate::new(400).set_body_string("no session"),
            (_, Some(given)) if *given != id => ResponseTemplate::new(404),
            (Some("tools/list"), _) => as_events(message, one_tool()),
            _ => as_json(message, json!({"content": [{"type": "text", "text": id}]})),
        }
    })
    .await;
    let connection = connect(&server).await.unwrap();
    assert_eq!(call(&connection, "s__t", json!({})).await, "1");
    current.store(2, SeqCst);
    assert_eq!(call(&connection, "s__t", json!({})).await, "2");
    connection.close().await;
    assert!(server.received_requests().await.unwrap().iter().any(|request| request.method == "DELETE"));
}

#[tokio::test]
async fn odd_schemas_cost_no_tool() {
    let broken =
        json!({"properties": {"a": {"type": "string", "required": true}, "b": {"$ref": "#/gone"}}, "required": ["a"]});
    let tools = json!([
        {"name": "bare"},
        {"name": "broken", "inputSchema": broken},
        {"name": "dialect", "inputSchema": {"$schema": "urn:unknown", "properties": {"a": {"type": "array"}}}},
        {"description": "no name"},
    ]);
    let server = modern(json!({"tools": tools})).await;
    let connection = connect(&server).await.unwrap();
    let schemas: Vec<_> = connection.tools().iter().map(|tool| tool.spec().parameters.clone()).collect();
    let expected = [
        json!({"type": "object", "properties": {}}),
        json!({"type": "object", "properties": {"a": {"type": "string"}, "b": {}}, "required": ["a"]}),
        json!({"type": "object", "properties": {"a": {"type": "array", "items": {}}}}),
    ];
    assert_eq!(schemas, expected);
    assert_error(&call(&connection, "s__broken", json!({"a": 1})).await, "at /a");
}

#[tokio::test]
async fn an_endless_list_and_a_refused_token_have_their_kinds() {
    let endless = modern(json!({"tools": [], "nextCursor": "again"})).await;
    assert_eq!(connect(&endless).await.unwrap_err().kind(), ErrorKind::TooLarge);
    let plain = ResponseTemplate::new(401).set_body_string("very-private is wrong");
    for refusal in [plain.clone(), plain.insert_header("www-authenticate", "Bearer")] {
        let error = connect(&serving(move |_, _| refusal.clone()).await).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Auth && !format!("{error:?}").contains("very-private"), "{error}");
    }
}

#[tokio::test]
async fn headers_do_not_follow_a_redirect_to_another_site() {
    let other = modern(one_tool()).await;
    let location = other.uri();
    let server = serving(move |_, _| ResponseTemplate::new(307).insert_header("location", &*location)).await;
    assert!(connect(&server).await.unwrap_err().message().contains("307"));
    assert!(other.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_tool_list_that_never_comes_is_given_75_seconds() {
    let is_asked = Arc::new(tokio::sync::Notify::new());
    let notify = is_asked.clone();
    let server = serving(move |_, message| match message["method"].as_str() {
        Some("tools/list") => {
            notify.notify_one();
            ResponseTemplate::new(200).set_delay(Duration::from_secs(3600))
        }
        Some("initialize") => as_json(
            message,
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}),
        ),
        _ => ResponseTemplate::new(400),
    })
    .await;
    let (outcome, ()) = tokio::join!(connect(&server), async {
        is_asked.notified().await;
        tokio::time::pause();
    });
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::Timeout && error.message().contains("within 75s"), "{error}");
}
