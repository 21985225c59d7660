use std::time::Duration;

use art_agent::{Agent, AgentTool, RunStatus};
use art_core::{CancelToken, ToolContext, Usage};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::ToolRegistry;
use serde_json::json;

use crate::support::*;

fn boss_of(helper: Agent) -> Agent {
    let delegate = ScriptedReply::tool_call("helper", json!({"task": "Do it."})).with_usage(Usage::new(1, 1));
    let model = ScriptedModel::new([delegate, say("done").with_usage(Usage::new(1, 1))]);
    builder(&model).tools(ToolRegistry::new().with(AgentTool::new("helper", "Helps.", helper)).unwrap()).build()
}

#[tokio::test]
async fn the_helpers_answer_and_usage_come_back() {
    let model = ScriptedModel::new([say("helped").with_usage(Usage::new(100, 10))]);
    let result = boss_of(builder(&model).build()).run("Go.").await.unwrap();
    assert_eq!((outputs(&result), result.usage), (vec!["helped".into()], Usage::new(102, 12)));
}

#[tokio::test(start_paused = true)]
async fn cancellation_reaches_the_helper_and_what_it_used_still_counts() {
    let model = ScriptedModel::new([calculate("1").with_usage(Usage::new(100, 10)), ScriptedReply::stall()]);
    let token = CancelToken::new();
    let run = tokio::spawn(boss_of(builder(&model).build()).run("Go.").cancel_token(token.clone()).into_future());
    tokio::time::sleep(Duration::from_secs(1)).await;
    token.cancel();
    let result = run.await.unwrap().unwrap();
    assert_eq!((result.status, result.usage, model.open_streams()), (RunStatus::Cancelled, Usage::new(101, 11), 0));
}

#[tokio::test]
async fn the_callers_policy_binds_the_helper_and_so_do_its_own_lists() {
    let effects = Effects::default();
    let helper = |own: ToolContext| {
        let model = ScriptedModel::new([call("send", "x"), say("could not")]);
        builder(&model).tools(tools(&effects)).tool_context(own.with_autonomous(false)).build()
    };
    boss_of(helper(ToolContext::new())).run("Go.").tool_context(|it| it.with_autonomous(true)).await.unwrap();
    let denying = helper(ToolContext::new().with_denied(["send"]));
    boss_of(denying).run("Go.").tool_context(|it| it.with_autonomous(false)).await.unwrap();
    assert!(effects.all().is_empty());
}

#[tokio::test]
async fn agents_nest_eight_deep() {
    for (depth, calls) in [(8, 1), (9, 0), (100, 0)] {
        let innermost = ScriptedModel::new([say("helped")]);
        let boss = (0..depth).fold(builder(&innermost).build(), |helper, _| boss_of(helper));
        assert_eq!((boss.run("Go.").await.unwrap().status, innermost.calls().len()), (RunStatus::Success, calls));
    }
}

#[tokio::test(start_paused = true)]
async fn a_helper_has_an_hour() {
    for (seconds, words) in [(3_599, "helped"), (1_000_000, "timed out after 3600s")] {
        let model =
            ScriptedModel::new([ScriptedReply::new().with_wait(Duration::from_secs(seconds)).with_text("helped")]);
        let shown = outputs(&boss_of(builder(&model).build()).run("Go.").await.unwrap());
        assert!(shown[0].contains(words), "{shown:?}");
    }
}
