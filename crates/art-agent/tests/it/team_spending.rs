//! What a tree of runs spends, and the budget that caps it.

use std::{convert::Infallible, time::Duration};

use art_agent::{Agent, Budget, Decision, RunStatus, Team};
use art_core::{CancelToken, Result, Steps, ToolSpec, Usage};
use art_testkit::ScriptedModel;
use art_tools::{FnTool, ToolRegistry};
use serde_json::json;

use crate::support::*;

/// A workflow of ten children side by side, each of which calls `tool` once.
fn ten_children(tool: &'static str, effects: &Effects, cap: u64) -> Agent {
    let model = ScriptedModel::from_fn(move |prompt, _| if prompt.len() == 1 { call(tool, "x") } else { say("done") });
    let browser = ToolSpec::new("browser", "", json!({"type": "object"}));
    let child = builder(&model).tools(tools(effects)).caller_tool(browser).build();
    let flow = Agent::workflow("flow", |(), cx: Steps| async move {
        let child = cx.context().dependency::<Agent>()?;
        cx.each(10, 0..10, async |item, cx| Ok(cx.run(format!("{item}"), child, "Go.").await?.status)).await
    });
    let flow = flow.tool_context(art_core::ToolContext::new().with_autonomous(false)).dependency(child);
    flow.settings(|it| it.with_budget(Budget::new().with_tool_calls(cap))).journal(Stored::default()).build()
}

#[tokio::test]
async fn children_side_by_side_make_no_more_calls_than_the_budget_has() {
    for (cap, status) in [(1, RunStatus::BudgetExceeded), (3, RunStatus::BudgetExceeded), (10, RunStatus::Success)] {
        let effects = Effects::default();
        let result = ten_children("send", &effects, cap).run("").await.unwrap();
        assert_eq!((result.status, effects.all().len() as u64), (status, cap));
    }
}

#[tokio::test]
async fn a_call_that_waits_has_its_place_in_the_budget_and_needs_no_second() {
    for tool in ["ask", "browser"] {
        let over = ten_children(tool, &Effects::default(), 9).run("").await.unwrap();
        assert_eq!(over.status, RunStatus::BudgetExceeded, "{tool}");

        let agent = ten_children(tool, &Effects::default(), 10);
        let waiting = agent.run("").thread("t").await.unwrap().suspensions;
        let run = waiting.iter().fold(agent.resume("t"), |run, open| run.decision(&open.id, Decision::answer("yes")));
        assert_eq!(run.await.unwrap().status, RunStatus::Success, "{tool}");
    }
}

#[tokio::test]
async fn a_delegates_own_call_counts_once_however_often_it_is_entered() {
    for (cap, status) in [(1, RunStatus::BudgetExceeded), (2, RunStatus::Success)] {
        let lead = builder(&ScriptedModel::new([delegate("billing"), say("done")])).name("lead").delegate("billing");
        let lead = lead.tool_context(suspending()).settings(|it| it.with_budget(Budget::new().with_tool_calls(cap)));
        let billing = builder(&ScriptedModel::new([call("send", "x"), say("sent")])).name("billing");
        let lead = Team::new([lead.build(), billing.build()]).unwrap().agent("lead").unwrap();
        let mut result = lead.run("Go.").thread("t").await.unwrap();
        if let Some(open) = result.suspension {
            result = lead.resume("t").decision(open.id, Decision::approve()).await.unwrap();
        }
        assert_eq!(result.status, status);
        assert_replays(&lead, "t", &result).await;
    }
}

async fn spend(cx: &Steps, name: &str, time: Duration) -> Result<()> {
    cx.idempotent_step(name, async || {
        cx.context().report_usage(&Usage::new(100, 10));
        tokio::time::sleep(time).await;
        Ok::<_, Infallible>(())
    })
    .await
}

async fn spend_around_a_wait(cx: Steps) -> Result<&'static str> {
    spend(&cx, "before", Duration::ZERO).await?;
    cx.ask("sign-off", "?").await?;
    spend(&cx, "after", Duration::ZERO).await?;
    cx.context().report_usage(&Usage::new(1, 1));
    Ok("done")
}

#[tokio::test]
async fn what_a_durable_function_reports_counts_once() {
    let tool = FnTool::durable("work", "", |_: Note, cx| spend_around_a_wait(cx));
    let script = [call("work", ""), say("done")].map(|reply| reply.with_usage(Usage::new(0, 0)));
    let with_tool = builder(&ScriptedModel::new(script)).tools(ToolRegistry::new().with(tool).unwrap());
    for agent in [with_tool.build(), Agent::workflow("flow", |_: String, cx| spend_around_a_wait(cx)).build()] {
        let waiting = agent.run("Go.").thread("t").await.unwrap();
        assert_eq!(waiting.usage, Usage::new(100, 10));
        let result = agent.resume("t").decision(&waiting.suspensions[0].id, Decision::approve()).await.unwrap();
        assert_eq!(result.usage, Usage::new(201, 21));
        assert_replays(&agent, "t", &result).await;
    }
}

#[tokio::test(start_paused = true)]
async fn reported_usage_meets_the_budget_and_outlasts_a_cancellation() {
    let flow = Agent::workflow("flow", |(), cx: Steps| async move {
        for item in 0..10 {
            spend(&cx, &format!("{item}"), Duration::from_secs(2)).await?;
        }
        Ok(())
    });
    let agent = flow.settings(|it| it.with_budget(Budget::new().with_tokens(250))).build();
    let over = agent.run("").await.unwrap();
    assert_eq!((over.status, over.usage), (RunStatus::BudgetExceeded, Usage::new(300, 30)));

    let token = CancelToken::new();
    let run = tokio::spawn(agent.run("").cancel_token(token.clone()).into_future());
    tokio::time::sleep(Duration::from_secs(1)).await;
    token.cancel();
    assert_eq!(run.await.unwrap().unwrap().usage, Usage::new(100, 10));
}
