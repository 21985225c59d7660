//! Forks, retries, steering, questions and the plain routes.

use std::time::Duration;

use art_core::journal::{Journal, ThreadQuery};
use serde_json::{Value, json};

use crate::support::*;

async fn screen(stage: &Stage) -> Vec<String> {
    let messages = stage.get("/agents/desk/chat/t").await.json();
    let parts = messages.as_array().unwrap().iter().flat_map(|message| message["parts"].as_array().unwrap());
    parts.filter_map(|part| Some(part["text"].as_str()?.to_owned())).collect()
}

async fn edit(stage: &Stage, id: &str, text: &str) -> Got {
    let mut body = chat(id, text);
    body["messageId"] = id.into();
    stage.send("POST /agents/desk/chat", body).await
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_sent_again_gets_the_same_answer_for_nothing() {
    let stage = Stage::new(|service| service);
    let first = stage.say("m1", "Hi").await;
    stage.say("m2", "More").await;
    assert_eq!(stage.say("m1", "Hi").await, first);
    assert_eq!(stage.model.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn every_route_follows_the_newest_fork_and_deleting_takes_them_all() {
    let stage = Stage::new(|service| service);
    stage.say("m1", "first").await;
    stage.say("m2", "refund").await;
    for number in 1..=6 {
        edit(&stage, "m2", &number.to_string()).await;
        assert_eq!(screen(&stage).await, ["first", "re: first", &number.to_string(), &format!("re: {number}")]);
    }
    assert_eq!(stage.journal.summary(&"t".into()).await.unwrap().unwrap().status.to_string(), "cancelled");
    stage.send("POST /agents/desk/runs", json!({"message": "last", "thread_id": "t"})).await;
    let run = stage.settled().await;
    assert_eq!((&run["thread_id"], &run["response"], screen(&stage).await.len()), (&json!("t"), &json!("re: last"), 6));

    assert_eq!(stage.send("DELETE /threads/t", Value::Null).await.status, 204);
    assert_eq!(stage.journal.list(&ThreadQuery::page(0, 9)).await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_is_refused_leaves_the_chat_as_it_was() {
    let stage = Stage::new(|service| service);
    stage.say("m1", "first").await;
    let mut body = chat("m1", "second");
    body["messageId"] = "m1".into();
    body["tools"] = json!({"refund": {}});
    assert_eq!(stage.send("POST /agents/desk/chat", body).await.status, 400);
    assert_eq!(screen(&stage).await, ["first", "re: first"]);
    edit(&stage, "m1", "third").await;
    assert_eq!(screen(&stage).await, ["third", "re: third"]);
}

#[tokio::test(start_paused = true)]
async fn a_steering_message_takes_the_rest_of_the_run_as_its_answer() {
    let stage = Stage::new(|service| service);
    stage.say("m1", "refund").await;
    let mut body = chat("m2", "in cash");
    body["delivery"] = "steer".into();
    let steering = stage.open(request("POST /agents/desk/chat"), body.to_string()).await;
    let wait = stage.settled().await["suspension"]["id"].take();
    stage.send("POST /threads/t/decisions", json!({"suspension": wait, "approved": true})).await;

    assert!(Got::from(steering).await.text.contains("re: in cash"));
    assert!(!stage.say("m1", "refund").await.text.contains("in cash"));
    assert_eq!(screen(&stage).await, ["refund", "in cash", "re: in cash"]);
    edit(&stage, "m2", "by card").await;
    assert_eq!(screen(&stage).await, ["refund", "by card", "re: by card"]);
}

#[tokio::test(start_paused = true)]
async fn a_workflow_asks_through_the_chat_and_its_timer_is_not_the_users_to_end() {
    let stage = Stage::new(by_header);
    let mut body = chat("m1", "Go.");
    body["context"] = json!({"tenant": "other"});
    stage.send("POST /agents/survey/chat", body).await;
    let answer = async |change: fn(&mut Value)| {
        let mut messages = stage.get("/agents/survey/chat/t").await.json();
        change(messages[1]["parts"].as_array_mut().unwrap().last_mut().unwrap());
        stage.send("POST /agents/survey/chat", json!({"id": "t", "messages": messages})).await
    };
    let unfit = answer(|part| (part["state"], part["output"]) = ("output-available".into(), "old".into())).await;
    assert_eq!(unfit.status, 400);
    answer(|part| (part["state"], part["output"]) = ("output-available".into(), 30.into())).await;
    answer(|part| (part["state"], part["approval"]["approved"]) = ("approval-responded".into(), true.into())).await;

    let timer = stage.settled().await["suspension"]["id"].take();
    assert_eq!(
        stage.send("POST /threads/t/decisions", json!({"suspension": timer, "approved": true})).await.status,
        409
    );
    tokio::time::sleep(Duration::from_secs(70)).await;
    let result: Value = serde_json::from_str(stage.settled().await["response"].as_str().unwrap()).unwrap();
    assert_eq!(result, json!([30, true, "u1", {"tenant": "acme", "client": {"tenant": "other"}}]));
}

#[tokio::test(start_paused = true)]
async fn events_go_on_after_the_last_id() {
    let stage = Stage::new(|service| service);
    stage.say("m1", "one").await;
    let before = stage.get("/threads/t/events").await;
    stage.say("m2", "two").await;
    let last = before.text.lines().rev().find_map(|line| line.strip_prefix("id: ")).unwrap();
    let after = Got::from(stage.open(request("GET /threads/t/events").header("last-event-id", last), "").await).await;
    assert_eq!([before.events(), after.events()].concat(), stage.get("/threads/t/events").await.events());
    assert_eq!(stage.open(request("GET /threads/t/events").header("last-event-id", "999"), "").await.status(), 400);
}

#[tokio::test(start_paused = true)]
async fn a_thread_with_a_queued_message_is_running_and_a_closed_stream_stops_nothing() {
    let stage = Stage::new(|service| service);
    drop(stage.open(request("POST /agents/desk/chat"), chat("m1", "stall").to_string()).await);
    stage.send("POST /agents/desk/runs", json!({"message": "next", "thread_id": "t"})).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(stage.get("/threads/t").await.json(), json!({"thread_id": "t", "status": "running"}));
    assert_eq!(screen(&stage).await, ["stall", "next"]);
    stage.send("POST /threads/t/stop", Value::Null).await;
    assert_eq!(stage.settled().await["response"], "re: next");
}

#[tokio::test(start_paused = true)]
async fn an_edit_and_a_key_count_once_across_forks_and_a_reader_begins_again() {
    let stage = Stage::new(|service| service);
    let keyed =
        async || stage.send("POST /agents/desk/runs", json!({"message": "keyed", "thread_id": "t", "key": "k"})).await;
    stage.say("m1", "first").await;
    keyed().await;
    stage.settled().await;
    assert_eq!(edit(&stage, "m1", "second").await.status, edit(&stage, "m1", "second").await.status);
    keyed().await;
    stage.settled().await;
    assert_eq!(stage.model.calls().len(), 3);
    let stale = stage.open(request("GET /threads/t/events").header("last-event-id", "5"), "").await;
    assert_eq!(Got::from(stale).await.text, stage.get("/threads/t/events").await.text);
}

#[tokio::test(start_paused = true)]
async fn what_is_stored_does_not_pass_for_more_than_it_was() {
    let stage = Stage::new(|service| service);
    stage.say("m1", "refund").await;
    stage.say("m2", "cut").await;
    drop(stage.open(request("POST /agents/desk/chat"), chat("m3", "hang").to_string()).await);
    tokio::time::sleep(Duration::from_secs(1)).await;
    stage.send("POST /threads/t/stop", Value::Null).await;
    assert_eq!(stage.settled().await["status"], "suspended");
    let messages = stage.get("/agents/desk/chat/t").await.json();
    assert_eq!(messages[3]["metadata"]["status"], "partial");
    assert!(messages[5]["parts"][1]["errorText"].as_str().unwrap().contains("may have taken effect"));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_nothing_here_continues_is_said_to_be_so() {
    let stage = Stage::new(|service| service);
    let other = art_agent::Agent::builder(stage.model.clone(), art_core::ProviderConfig::new("test", "model"));
    let other = other.journal(stage.journal.clone()).build();
    let killed = tokio::time::timeout(Duration::from_secs(1), other.run("stall").thread("t").into_future());
    killed.await.unwrap_err();
    assert_eq!(stage.get("/threads/t").await.json()["status"], "interrupted");
    assert_eq!(stage.get("/agents/desk/chat/t/stream").await.status, 204);
    assert_eq!(stage.say("m2", "Hello?").await.status, 409);
    stage.send("POST /threads/t/stop", Value::Null).await;
    stage.settled().await;
    assert!(stage.say("m2", "Hello?").await.text.contains("re: Hello?"));
}

#[tokio::test(start_paused = true)]
async fn the_pages_that_an_answer_cites_are_its_sources() {
    let stage = Stage::new(|service| service);
    let source =
        stage.say("m1", "search").await.events().into_iter().find(|chunk| chunk["type"] == "source-url").unwrap();
    assert_eq!((&source["url"], &source["title"]), (&json!("https://a.example/"), &json!("A")));
    assert_eq!(stage.get("/agents/desk/chat/t").await.json()[1]["parts"].as_array().unwrap().last(), Some(&source));
}
