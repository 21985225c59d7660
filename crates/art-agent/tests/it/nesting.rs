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
async fn the_callers_policy_binds_the_helper() {
    let effects = Effects::default();
    let helper = builder(&ScriptedModel::new([call("send", "x"), say("could not")])).tools(tools(&effects)).build();
    boss_of(helper).run("Go.").tool_context(ToolContext::new().with_autonomous(true)).await.unwrap();
    assert!(effects.all().is_empty());
}
