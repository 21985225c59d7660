use art_agent::RunEvent;
use art_core::{CancelToken, ErrorKind};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;

use crate::support::*;

/// What the callbacks and the `send` tool saw, in order. A finished turn ends in `$`.
async fn seen(replies: impl IntoIterator<Item = ScriptedReply>) -> Vec<String> {
    let (log, token) = (Effects::default(), CancelToken::new());
    let agent = builder(&ScriptedModel::new(replies)).tools(tools(&log)).build();
    let (texts, records, cancels) = (log.clone(), log.clone(), token.clone());
    let run = agent.run("Go.").cancel_token(token).on_text(move |text, done| {
        texts.add(format!("{text}{}", if done { "$" } else { "" }));
        if text == "stop" {
            cancels.cancel();
        }
    });
    let outcome = run.on_tool(move |record| records.add(format!("[{}]", record.tool_name))).await;
    let result = outcome.unwrap_or_else(|failure| failure.into_result());
    assert_eq!(log.all().iter().filter(|line| line.starts_with('[')).count(), result.tool_calls_made.len());
    log.all()
}

#[tokio::test]
async fn text_is_whole_and_visible_and_each_turn_is_done_once() {
    let first = call("send", "one").with_tool_call("missing", json!({})).with_tool_call("send", json!({"text": "two"}));
    let second = ScriptedReply::tokens(["<thi", "nk>no</think>", "A", " b"]);
    assert_eq!(
        seen([first, second]).await,
        ["", "$", "one", "[send]", "[missing]", "two", "[send]", "", "A", "A b", "A b$"]
    );
}

#[tokio::test]
async fn a_second_try_resets_the_text() {
    assert_eq!(seen([say("hal").then_cut(), say("whole")]).await, ["", "hal", "", "whole", "whole$"]);
}

#[tokio::test]
async fn failure_and_cancellation_end_the_turn() {
    assert_eq!(seen([fail(ErrorKind::Auth)]).await, ["", "$"]);
    assert_eq!(seen([say("stop").then_stall()]).await, ["", "stop", "stop$"]);
}

#[tokio::test]
async fn a_call_is_spelt_alike_in_json_when_it_starts_and_ends() {
    let mut events = builder(&ScriptedModel::new([call("send", "x"), say("done")])).build().run("Go.").events();
    let mut calls = Vec::new();
    while let Some(event) = events.next().await {
        let json = serde_json::to_value(event).unwrap();
        let read_back: RunEvent = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(serde_json::to_value(read_back).unwrap(), json);
        calls.extend(json["data"].get("tool_name").map(|name| (name.clone(), json["data"]["arguments"].clone())));
    }
    assert_eq!(calls, vec![("send".into(), serde_json::json!({"text": "x"})); 2]);
}

#[tokio::test(start_paused = true)]
async fn dropped_events_cancel_their_own_run_if_asked_to() {
    let (model, token) = (ScriptedModel::new([say("Hel").then_stall()]), CancelToken::new());
    let agent = builder(&model).build();
    let events = agent.run("Go.").thread("t").cancel_token(token.clone()).events().cancel_on_drop();
    drop(until(events, |event| matches!(event, RunEvent::Text(_))).await);
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;

    let status = agent.threads().journal().summary(&"t".into()).await.unwrap().unwrap().status;
    assert_eq!(status, art_core::journal::ThreadStatus::Stopped(art_agent::RunStatus::Cancelled));
    assert_eq!((model.open_streams(), token.is_cancelled()), (0, false));
}
