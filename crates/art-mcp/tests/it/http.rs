use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use art_core::ErrorKind;
use serde_json::json;
use wiremock::ResponseTemplate;

use crate::{
    site::{as_events, as_json, connect, modern, one_tool, received, serving},
    support::{assert_error, call},
};

#[tokio::test]
async fn each_kind_of_result_reaches_the_model() {
    let server = modern(one_tool()).await;
    let connection = connect(&server).await.unwrap();
    let text = json!({"type": "text", "text": "words"});
    let cases = [
        (json!({"content": [text], "structuredContent": {"a": 1}}), "words\n{\"a\":1}"),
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
    assert!(requests.iter().all(|request| request.headers["user-agent"].as_bytes().starts_with(b"art")));
}

#[tokio::test]
async fn an_older_server_gets_a_new_session_and_a_goodbye() {
    let unknown = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No valid session ID"}});
    for stale in [ResponseTemplate::new(404), ResponseTemplate::new(400).set_body_json(unknown)] {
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
                (_, Some(given)) if *given != id => stale.clone(),
                (Some("tools/list"), _) => as_events(message, one_tool()),
                _ => as_json(message, json!({"content": [{"type": "text", "text": id}]})),
            }
        })
        .await;
        let connection = connect(&server).await.unwrap();
        assert_eq!(call(&connection, "s__t", json!({})).await, "1");
        current.store(2, SeqCst);
        let both = tokio::join!(call(&connection, "s__t", json!({})), call(&connection, "s__t", json!({})));
        assert_eq!(both, ("2".into(), "2".into()));
        assert_eq!(received(&server, "initialize").await.len(), 2);
        assert_eq!(received(&server, "tools/list").await.len(), 2);
        connection.close().await;
        assert!(server.received_requests().await.unwrap().iter().any(|request| request.method == "DELETE"));
    }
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

#[tokio::test]
async fn a_call_that_a_gateway_fails_is_not_sent_again() {
    let server = serving(|_, message| match message["method"].as_str() {
        Some("server/discover") => as_json(message, crate::site::discovery(json!({}))),
        Some("tools/list") => as_json(message, one_tool()),
        _ => ResponseTemplate::new(504).set_body_string("upstream session timed out"),
    })
    .await;
    let shown = call(&connect(&server).await.unwrap(), "s__t", json!({})).await;
    assert_error(&shown, "Whether the call took effect is unknown: the MCP server `s` failed: HTTP 504");
    assert_eq!(received(&server, "tools/call").await.len(), 1);
}
