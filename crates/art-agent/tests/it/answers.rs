//! Only a known, complete ending with an answer is a success.

use art_agent::{RunResult, RunSettings, RunStatus};
use art_core::{Error, ErrorKind, FinishReason, Schema};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;

use crate::support::*;

fn unfinished() -> FinishReason {
    FinishReason::Other("MALFORMED_FUNCTION_CALL".into())
}

/// Also checks that the script is used up, and that the thread replays.
async fn run(effects: &Effects, replies: impl IntoIterator<Item = ScriptedReply>) -> RunResult {
    let model = ScriptedModel::new(replies);
    let agent = builder(&model).tools(tools(effects)).build();
    let result = agent.run("Go.").thread("t").await.unwrap_or_else(|failure| failure.into_result());
    assert_eq!(model.remaining(), 0, "{result:#?}");
    assert_replays(&agent, "t", &result).await;
    result
}

#[tokio::test]
async fn an_unknown_ending_is_tried_again_and_then_partial() {
    let half = || say("The first ha").with_finish(unfinished());
    let mended = run(&Effects::default(), [half(), say("Whole.")]).await;
    assert_eq!((mended.status, mended.answer()), (RunStatus::Success, Some("Whole.")));
    let twice = run(&Effects::default(), [half(), half()]).await;
    assert_eq!((twice.status, twice.answer()), (RunStatus::Partial, Some("The first ha")));
    assert!(twice.reason.unwrap().contains("MALFORMED_FUNCTION_CALL"));
}

#[tokio::test]
async fn no_call_of_an_unfinished_reply_runs() {
    let ending = |finish| call("send", "x").with_finish(finish);
    let cases = [
        (vec![ending(FinishReason::Refusal)], RunStatus::Error),
        (vec![ending(FinishReason::ContentFilter).with_text("Sending.")], RunStatus::Partial),
        (vec![ending(unfinished()), say("I could not.")], RunStatus::Success),
        ((0..10).map(|_| ending(unfinished())).collect(), RunStatus::IterationLimit),
        (vec![ending(FinishReason::Length), say("I could not.")], RunStatus::Success),
        (vec![ending(FinishReason::Paused), say("I could not.")], RunStatus::Success),
    ];
    for (replies, status) in cases {
        let effects = Effects::default();
        let result = run(&effects, replies).await;
        assert_eq!((result.status, effects.all().len()), (status, 0));
        assert!(outputs(&result).iter().all(|output| output.contains("none of its calls was run")));
    }
}

#[tokio::test]
async fn an_empty_reply_after_tools_is_asked_about_once() {
    let beside = || calculate("1").with_text("The capital is Lima.");
    let cases = [
        (vec![beside(), say(""), say("Lima.")], RunStatus::Success, Some("Lima.")),
        (vec![beside(), say(""), say("")], RunStatus::Success, Some("The capital is Lima.")),
        (vec![calculate("1"), say(""), say("<think>hm</think>")], RunStatus::Partial, None),
        (vec![calculate("1"), say(""), calculate("2"), say("")], RunStatus::Partial, None),
        (vec![beside().with_finish(FinishReason::Length), say(""), say("")], RunStatus::Partial, None),
    ];
    for (replies, status, answer) in cases {
        let result = run(&Effects::default(), replies).await;
        assert_eq!((result.status, result.answer()), (status, answer));
    }
}

#[tokio::test]
async fn a_cut_typed_answer_is_no_answer_even_if_it_is_valid() {
    let model = ScriptedModel::new([say("123").with_finish(FinishReason::Length)]);
    let failure = agent(&model, RunSettings::default()).run("Go.").output(Schema::of::<u64>()).await.unwrap_err();
    assert!(failure.error().kind() == ErrorKind::InvalidOutput && failure.to_string().contains("token cap"));
}

#[tokio::test]
async fn a_connection_that_cannot_succeed_is_not_tried_again() {
    let refused = Error::new(ErrorKind::Connection, "unknown authority").with_transient(false);
    let model = ScriptedModel::new([refused.into(), say("never")]);
    result_of(builder(&model).build().run("Go.").events()).await;
    assert_eq!(model.remaining(), 1);
}

#[tokio::test]
async fn the_journal_holds_the_arguments_that_the_tool_got() {
    let twice_encoded = json!(json!({"text": "x"}).to_string());
    let result = run(&Effects::default(), [ScriptedReply::tool_call("send", twice_encoded), say("done")]).await;
    assert_eq!(
        (&result.tool_calls_made[0].arguments, outputs(&result)),
        (&json!({"text": "x"}), vec!["sent x".into()])
    );
}
