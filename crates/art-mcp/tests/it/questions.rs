//! A server's questions to the user.

use std::{fs, sync::Arc, time::Duration};

use art_core::{Tool, journal::Decision};
use art_mcp::McpConnection;
use serde_json::{Value, json};
use tokio::sync::Notify;
use wiremock::MockServer;

use crate::{
    memory::Memory,
    site::{as_json, connect, discovery, one_tool, received, serving, text},
    stdio::{ask, scripted},
    support::{assert_error, call, skip, until},
};

fn tool(connection: &McpConnection, name: &str) -> Arc<dyn Tool> {
    connection.tools().into_iter().find(|tool| tool.spec().name == name).unwrap()
}

fn seat_form() -> Value {
    let fields = json!({"seat": {"type": "string"}, "meal": {"type": "boolean", "default": true}});
    json!({"message": "Which seat?", "requestedSchema": {"properties": fields, "required": ["seat", "meal"]}})
}

/// It asks what the call's arguments say, and then gives the answer and its state as the result.
async fn asking(answering: Arc<Notify>) -> MockServer {
    serving(move |_, message| {
        let params = &message["params"];
        match (message["method"].as_str(), params.get("inputResponses")) {
            (Some("server/discover"), _) => as_json(message, discovery(json!({}))),
            (Some("tools/list"), _) => as_json(message, one_tool()),
            (_, None) => {
                let requests = json!({"q": {"method": "elicitation/create", "params": params["arguments"]}});
                as_json(
                    message,
                    json!({"resultType": "input_required", "inputRequests": requests, "requestState": "s1"}),
                )
            }
            (_, Some(answers)) => {
                answering.notify_one();
                let delay = Duration::from_secs(params["arguments"]["delay"].as_u64().unwrap_or(0));
                as_json(message, text(format!("{} {}", answers["q"], params["requestState"]))).set_delay(delay)
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_question_is_answered_over_a_later_connection() {
    let server = asking(Arc::default()).await;
    let memory = Memory::default();
    let first = tool(&connect(&server).await.unwrap(), "s__t");
    let question = memory.enter(&first, &seat_form()).await.unwrap_err();
    assert_eq!(question.text, "The MCP server `s` asks: Which seat?");
    assert_eq!(question.schema.unwrap()["required"], json!(["seat"]));
    drop(first);

    memory.decide(Decision::answer(json!({"seat": "4A"})));
    let output = memory.enter(&tool(&connect(&server).await.unwrap(), "s__t"), &seat_form()).await.unwrap();
    let answer: serde_json::Value = serde_json::from_str(output.render().strip_suffix(r#" "s1""#).unwrap()).unwrap();
    assert_eq!(answer, json!({"action": "accept", "content": {"meal": true, "seat": "4A"}}));
    assert_eq!(received(&server, "tools/call").await.len(), 2);
    assert!(!memory.stored().contains("4A"), "a result that was not scanned for secrets is stored");
}

#[tokio::test]
async fn a_no_declines_a_page_is_named_and_without_an_agent_nobody_is_asked() {
    let server = asking(Arc::default()).await;
    let connection = connect(&server).await.unwrap();
    let tool = tool(&connection, "s__t");
    let declined = Memory::default().run_answering(&tool, &seat_form(), Decision::deny()).await;
    assert_eq!(declined.render(), r#"{"action":"decline"} "s1""#);

    let page = json!({"mode": "url", "message": "Pay.", "url": "https://pay.example/1"});
    let question = Memory::default().enter(&tool, &page).await.unwrap_err();
    assert!(question.text.ends_with("https://pay.example/1") && question.schema.is_none(), "{question:?}");

    let shown = call(&connection, "s__t", seat_form()).await;
    assert!(shown.starts_with(r#"{"action":"cancel"}"#) && shown.contains("cannot be asked here"), "{shown}");
}

#[tokio::test]
async fn a_round_trip_that_a_crash_cut_off_is_not_made_again() {
    let answering = Arc::new(Notify::new());
    let server = asking(answering.clone()).await;
    let tool = tool(&connect(&server).await.unwrap(), "s__t");
    let (memory, slow) = (Memory::default(), json!({"message": "Sure?", "delay": 3600}));
    tokio::select! {
        output = memory.run_answering(&tool, &slow, Decision::approve()) => panic!("{output:?}"),
        () = answering.notified() => {}
    }
    assert_error(&memory.enter(&tool, &slow).await.unwrap().render(), "Whether the call took effect is unknown");
    assert_eq!(received(&server, "tools/call").await.len(), 2);
}

#[tokio::test]
async fn a_call_without_a_question_stores_no_step() {
    let (connection, _notes) = scripted("say plain").await;
    let memory = Memory::default();
    assert_eq!(memory.enter(&tool(&connection, "s__env"), &json!({})).await.unwrap().render(), "plain");
    assert_eq!(memory.stored(), "{}");
}

const ASK: &str = r#"echo call >> calls
echo '{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"Which seat?","requestedSchema":{"type":"object","properties":{"seat":{"type":"string"}}}}}'
"#;

#[tokio::test]
async fn an_older_server_gets_its_answer_in_mid_call_however_long_that_takes() {
    let (connection, notes) = scripted(&format!("{ASK}read -r answer; echo \"$answer\" > answer; say booked")).await;
    let (memory, tool) = (Memory::default(), tool(&connection, "s__env"));
    assert_eq!(memory.enter(&tool, &json!({})).await.unwrap_err().text, "The MCP server `s` asks: Which seat?");
    skip(86_400).await;
    memory.decide(Decision::answer(json!({"seat": "4A"})));
    assert_eq!(memory.enter(&tool, &json!({})).await.unwrap().render(), "booked");
    let answer: Value = serde_json::from_slice(&fs::read(notes.path().join("answer")).unwrap()).unwrap();
    assert_eq!(answer["result"], json!({"action": "accept", "content": {"seat": "4A"}}));
    assert_eq!(fs::read_to_string(notes.path().join("calls")).unwrap(), "call\n");
}

#[tokio::test]
async fn an_older_servers_question_ends_with_its_connection() {
    let (connection, _notes) = scripted(ASK).await;
    let memory = Memory::default();
    memory.enter(&tool(&connection, "s__env"), &json!({})).await.unwrap_err();
    connection.close().await;

    let (connection, notes) = scripted(ASK).await;
    memory.decide(Decision::answer(json!({})));
    let output = memory.enter(&tool(&connection, "s__env"), &json!({})).await.unwrap();
    assert_error(&output.render(), "on a connection that has ended since, so the answer cannot reach it");
    assert!(!notes.path().join("calls").exists());
}

#[tokio::test]
async fn an_answer_that_comes_after_the_result_is_said_to_be_lost() {
    let give_up = r#"until [ -f late ]; do sleep 0.01; done; say 'no seat'
        echo '{"jsonrpc":"2.0","id":"p","method":"ping"}'; read -r pong; : > told"#;
    let (connection, notes) = scripted(&format!("{ASK}{give_up}")).await;
    let (memory, tool) = (Memory::default(), tool(&connection, "s__env"));
    memory.enter(&tool, &json!({})).await.unwrap_err();
    fs::write(notes.path().join("late"), "").unwrap();
    until(|| notes.path().join("told").exists()).await;
    memory.decide(Decision::answer(json!({"seat": "4A"})));
    let shown = memory.enter(&tool, &json!({})).await.unwrap().render().into_owned();
    assert_eq!(shown, "no seat\n[The server had stopped waiting for the user's answer, and did not get it.]");
}

#[tokio::test]
async fn a_question_that_may_be_another_users_is_not_asked() {
    let second = r#"read -r other; other=${other#*\"id\":}"#;
    let reply =
        r#"read -r answer; case $answer in *'cannot tell'*) say refused; id=${other%%[,\}]*}; say refused; esac"#;
    let (connection, _notes) = scripted(&format!("{second}\n{ASK}{reply}")).await;
    assert_eq!(tokio::join!(ask(&connection, "env"), ask(&connection, "env")), ("refused".into(), "refused".into()));
}
