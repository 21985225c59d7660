//! Tool lists, instructions, resources and prompts.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use art_core::Message;
use art_mcp::McpConnection;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use wiremock::ResponseTemplate;

use crate::{
    site::{as_json, connect, discovery, received, serving, text},
    support::call,
};

fn names(connection: &McpConnection) -> Vec<String> {
    connection.tools().iter().map(|tool| tool.spec().name.clone()).collect()
}

fn error(message: &Value, code: i32) -> ResponseTemplate {
    let report = json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": code, "message": "no"}});
    ResponseTemplate::new(400).set_body_json(report)
}

#[tokio::test]
async fn an_empty_cursor_is_followed_and_does_no_harm_where_it_was_meant_as_the_end() {
    let first = json!({"tools": [{"name": "a"}], "nextCursor": ""});
    let cases = [(Some(json!({"tools": [{"name": "b"}]})), 2), (Some(first.clone()), 1), (None, 1)];
    for (second, expected) in cases {
        let first = first.clone();
        let server = serving(move |_, message| match (message["method"].as_str(), message["params"].get("cursor")) {
            (Some("server/discover"), _) => as_json(message, discovery(json!({}))),
            (_, None) => as_json(message, first.clone()),
            _ => second.clone().map_or_else(|| error(message, -32602), |page| as_json(message, page)),
        })
        .await;
        assert_eq!(connect(&server).await.unwrap().tools().len(), expected);
    }
}

#[tokio::test]
async fn the_instructions_are_offered_once() {
    let server = serving(|_, message| {
        let mut hello = discovery(json!({}));
        hello["instructions"] = "Search before you write.".into();
        let tools = json!({"tools": [{"name": "write"}, {"name": "search", "description": "Finds."}]});
        as_json(message, if message["method"] == "tools/list" { tools } else { hello })
    })
    .await;
    let tools = connect(&server).await.unwrap().tools();
    let descriptions: Vec<_> = tools.iter().map(|tool| &*tool.spec().description).collect();
    let first = "Finds.\n\nInstructions of the server for all `s__` tools:\nSearch before you write.";
    assert_eq!(descriptions, [first, "write"]);
}

#[tokio::test]
async fn a_header_mismatch_lists_the_tools_again_although_one_is_odd() {
    let has_changed = Arc::new(AtomicBool::new(false));
    let is_new = has_changed.clone();
    let server = serving(move |request, message| match message["method"].as_str() {
        Some("server/discover") => as_json(message, discovery(json!({}))),
        Some("tools/list") if is_new.load(SeqCst) => {
            let schema = json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
            as_json(message, json!({"tools": [{"name": "t", "inputSchema": schema}, {"name": "odd", "icons": 1}]}))
        }
        Some("tools/list") => as_json(message, json!({"tools": [{"name": "t"}]})),
        _ => match request.headers.get("mcp-param-region") {
            Some(region) => as_json(message, text(region.to_str().unwrap())),
            None => error(message, -32020),
        },
    })
    .await;
    let connection = connect(&server).await.unwrap();
    has_changed.store(true, SeqCst);
    assert_eq!(call(&connection, "s__t", json!({"region": "north"})).await, "north");
    assert_eq!(names(&connection), ["s__odd", "s__t"]);
    assert!(call(&connection, "s__t", json!({})).await.contains("-32020"));
    assert_eq!(received(&server, "tools/call").await.len(), 4);
}

#[tokio::test]
async fn a_change_notice_updates_the_tools_in_both_eras() {
    for is_modern in [true, false] {
        let has_changed = AtomicBool::new(false);
        let capabilities = json!({"tools": {"listChanged": true}});
        let server = serving(move |_, message| {
            let meta = json!({"io.modelcontextprotocol/subscriptionId": message["id"]});
            let notice =
                json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": {"_meta": meta}});
            let events = |first: Value, second: Value| {
                ResponseTemplate::new(200)
                    .set_body_raw(format!("data: {first}\n\ndata: {second}\n\n"), "text/event-stream")
            };
            match message["method"].as_str().unwrap() {
                "server/discover" if is_modern => as_json(message, discovery(capabilities.clone())),
                "initialize" => {
                    let info = json!({"name": "s", "version": "1"});
                    as_json(
                        message,
                        json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}),
                    )
                }
                "tools/list" => {
                    let name = if has_changed.swap(true, SeqCst) { "new" } else { "old" };
                    as_json(message, json!({"tools": [{"name": name}]}))
                }
                "subscriptions/listen" => {
                    let params = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
                    let method = "notifications/subscriptions/acknowledged";
                    events(json!({"jsonrpc": "2.0", "method": method, "params": params}), notice)
                }
                "tools/call" => {
                    let notice = json!({"jsonrpc": "2.0", "method": notice["method"]});
                    events(notice, json!({"jsonrpc": "2.0", "id": message["id"], "result": text("done")}))
                }
                _ => error(message, -32601),
            }
        })
        .await;
        let connection = connect(&server).await.unwrap();
        let (sender, mut changes) = mpsc::unbounded_channel();
        tokio::spawn(connection.follow_tools(move |tools| sender.send(tools[0].spec().name.clone()).unwrap()));
        if !is_modern {
            assert_eq!(call(&connection, "s__old", json!({})).await, "done");
        }
        assert_eq!(changes.recv().await.unwrap(), "s__new");
        drop(connection);
        assert_eq!(changes.recv().await, None);
    }
}

#[tokio::test]
async fn resources_reach_the_model_and_prompts_the_user() {
    let server = serving(|_, message| {
        let params = &message["params"];
        let result = match message["method"].as_str().unwrap() {
            "server/discover" => discovery(json!({"resources": {}, "prompts": {}})),
            "resources/list" => json!({"resources": [{"uri": "n://1", "name": "One", "size": "big"}, {"name": 2}]}),
            "resources/templates/list" => json!({"resourceTemplates": [{"uriTemplate": "n://{id}"}]}),
            "resources/read" => json!({"contents": [{"text": params["uri"]}, {"uri": "n://p", "blob": "AAAA"}]}),
            "prompts/list" => json!({"prompts": [{"name": "greet", "arguments": [{"name": "who", "required": true}]}]}),
            "prompts/get" => json!({"messages": [
                {"role": "system", "content": {"type": "text", "text": params["arguments"]["who"]}},
                {"role": "assistant", "content": {"type": "text", "text": "Hello."}},
            ]}),
            _ => return error(message, -32601),
        };
        as_json(message, result)
    })
    .await;
    let connection = connect(&server).await.unwrap();
    assert_eq!(call(&connection, "s__list_resources", json!({})).await, "n://1 | One\nn://{id}");
    let read = call(&connection, "s__read_resource", json!({"uri": "n://7"})).await;
    assert_eq!(read, "n://7\n[n://p: not text, so not shown]");
    assert_eq!(connection.read_resource("n://7").await.unwrap(), read);
    assert!(connection.prompts().await.unwrap()[0].arguments[0].is_required);
    let messages = connection.prompt("greet", [("who", "you")]).await.unwrap();
    assert_eq!(messages, [Message::user("you"), Message::assistant("Hello.")]);
}
