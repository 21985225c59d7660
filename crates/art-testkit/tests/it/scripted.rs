use std::time::Duration;

use art_core::{Error, ErrorKind, EventKind, FinishReason, Metadata, Prompt, Reply, Result, Usage};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::options;

async fn ask(model: &ScriptedModel, question: &str) -> Result<Reply> {
    model.call(&question.into(), &options()).await?.reply().await
}

#[tokio::test]
async fn replies_come_in_order_until_the_script_is_exhausted() {
    let call = ScriptedReply::new().with_thinking("Hm.").with_tool_call("add", json!({"a": 1}));
    let model = ScriptedModel::new([call.with_usage(Usage::new(3, 4)), ScriptedReply::tokens(["Do", "ne"])]);

    let first = ask(&model.clone(), "one").await.unwrap();
    assert_eq!(first.message.reasoning(), "Hm.");
    assert_eq!(first.message.tool_calls().next().unwrap().arguments(), r#"{"a":1}"#);
    assert_eq!(first.metadata, Metadata::new().with_usage(Usage::new(3, 4)).with_finish(FinishReason::ToolCalls));
    assert_eq!(ask(&model, "two").await.unwrap().text(), "Done");

    let error = ask(&model, "three").await.unwrap_err();
    assert_eq!(error.message(), "the script has no reply for call 3, whose prompt ends in \"three\"");
    assert_eq!(model.prompts(), ["one", "two", "three"].map(Prompt::from));
}

#[tokio::test]
async fn queued_replies_come_before_the_closure() {
    let model = ScriptedModel::from_fn(|prompt, _| prompt[0].text().to_uppercase().into());
    model.push(ScriptedReply::events([Metadata::new().with_finish(FinishReason::Length).into()]));
    assert_eq!(ask(&model, "a").await.unwrap().metadata.finish, Some(FinishReason::Length));
    assert_eq!(ask(&model, "b").await.unwrap().text(), "B");
}

#[tokio::test]
async fn failures_come_where_the_script_puts_them() {
    let busy = Error::new(ErrorKind::Overloaded, "busy");
    let half = ScriptedReply::text("Half");
    let model = ScriptedModel::new([busy.clone().into(), half.clone().then_fail(busy.clone()), half.then_cut()]);
    assert_eq!(model.call(&"go".into(), &options()).await.unwrap_err(), busy);
    let mut stream = model.call(&"go".into(), &options()).await.unwrap();
    assert_eq!(stream.next().await.unwrap().into_kind(), EventKind::text("Half"));
    assert_eq!(stream.reply().await.unwrap_err(), busy);
    assert_eq!(ask(&model, "go").await.unwrap_err().kind(), ErrorKind::Truncated);
}

#[tokio::test(start_paused = true)]
async fn waits_and_stalls_follow_the_paused_clock() {
    let (minute, start) = (Duration::from_secs(60), Instant::now());
    let model = ScriptedModel::new([ScriptedReply::new().with_wait(minute).with_text("Late").then_stall()]);
    let mut stream = model.call(&"go".into(), &options()).await.unwrap();
    stream.next().await.unwrap();
    assert_eq!(start.elapsed(), minute);
    assert!(timeout(minute * 60, stream.next()).await.is_err());
    assert_eq!(model.open_streams(), 1);
    drop(stream);
    assert_eq!(model.open_streams(), 0);
}
