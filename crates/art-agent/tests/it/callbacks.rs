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
