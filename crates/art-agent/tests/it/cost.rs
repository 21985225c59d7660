//! What runs cost, and the cap in dollars.

use std::time::Duration;

use art_agent::{Agent, AgentBuilder, AgentTool, Budget, Prices, RunResult, RunStatus, Team};
use art_core::{CancelToken, Cost, ErrorKind, Pricing, ProviderConfig, Steps, Usage};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::ToolRegistry;
use serde_json::{Value, json};

use crate::support::*;

/// A call of `cheap` costs $0.001, and one of `dear` $0.004.
fn priced(reply: impl Fn(&str) -> ScriptedReply + Send + Sync + 'static) -> ScriptedModel {
    ScriptedModel::from_fn(move |_, options| reply(options.provider().model_id()).with_usage(Usage::new(900, 100)))
        .with_pricing_for("cheap", Pricing::per_million(1.0, 1.0))
        .with_pricing_for("dear", Pricing::per_million(4.0, 4.0))
}

fn member(model: &ScriptedModel, name: &str) -> AgentBuilder {
    let agent = Agent::builder(model.clone(), ProviderConfig::new("test", name)).tools(tools(&Effects::default()));
    agent.name(name).settings(|it| it.with_max_iterations(50))
}

fn team(lead: AgentBuilder, other: AgentBuilder) -> Agent {
    Team::new([lead.build(), other.build()]).unwrap().agent("cheap").unwrap()
}

fn cap(usd: f64) -> Budget {
    Budget::new().with_usd(usd)
}

fn outcome(result: &RunResult) -> (RunStatus, Value) {
    (result.status, json!(result.usage.cost))
}

#[tokio::test]
async fn a_cap_counts_each_teammate_at_its_own_price() {
    for way in ["delegate", "handoff", "tool"] {
        let model = priced(move |name| match (name, way) {
            ("cheap", "handoff") => transfer("dear"),
            ("cheap", _) => delegate("dear"),
            _ => calculate("1"),
        });
        let (lead, dear) = (member(&model, "cheap"), member(&model, "dear"));
        let lead = match way {
            "delegate" => team(lead.delegate("dear"), dear),
            "handoff" => team(lead.handoff("dear"), dear),
            _ => lead.tools(ToolRegistry::new().with(AgentTool::new("dear", "", dear.build())).unwrap()).build(),
        };
        let result = lead.run("Go.").thread("t").budget(cap(0.01)).await.unwrap();
        assert_eq!(outcome(&result), (RunStatus::BudgetExceeded, json!({"usd": 0.013})), "{way}");
        assert_eq!(result.reason.as_deref(), Some("the run reached its budget of $0.01"));
        assert_replays(&lead, "t", &result).await;

        let result = lead.resume("t").budget(cap(0.02)).await.unwrap();
        let usd = if way == "tool" { 0.022 } else { 0.021 };
        assert_eq!(outcome(&result), (RunStatus::BudgetExceeded, json!({"usd": usd})), "{way}");
    }
}

#[tokio::test]
async fn one_pair_of_prices_still_counts_every_token_alike() {
    let model = priced(|name| if name == "cheap" { delegate("dear") } else { calculate("1") });
    let lead = team(member(&model, "cheap").delegate("dear"), member(&model, "dear"));
    let result = lead.run("Go.").budget(Budget::new().with_cost(0.01, Prices::per_million(1.0, 1.0))).await.unwrap();
    assert_eq!(outcome(&result), (RunStatus::BudgetExceeded, json!({"usd": 0.037})));
}

#[tokio::test(start_paused = true)]
async fn children_side_by_side_overshoot_by_one_call_each_at_most() {
    let model = priced(|_| calculate("1").with_wait(Duration::from_secs(1)));
    let flow = Agent::workflow("flow", |(), cx: Steps| async move {
        let child = cx.context().dependency::<Agent>()?;
        cx.each(5, 0..20, async |item, cx| Ok(cx.run(format!("{item}"), child, "Go.").await?.status)).await
    });
    let result = flow.dependency(member(&model, "dear").build()).build().run("").budget(cap(0.03)).await.unwrap();
    let (calls, cost) = (model.calls().len(), result.usage.cost.unwrap());
    assert_eq!(result.status, RunStatus::BudgetExceeded);
    assert!((8..=12).contains(&calls), "{calls} calls");
    assert_eq!((cost.known_usd / 0.004).round() as u64 + cost.unreported_calls, calls as u64, "{cost:?}");
}

#[tokio::test]
async fn under_a_cap_a_model_is_not_called_until_it_has_a_price() {
    let model = priced(|_| say("done")).with_script_for("cheap", [delegate("new"), say("done")].map(counted));
    let lead = team(member(&model, "cheap").delegate("new"), member(&model, "new"));
    let failure = lead.run("Go.").thread("t").budget(cap(1.0)).await.unwrap_err();
    assert_eq!((failure.error().kind(), model.calls().len()), (ErrorKind::InvalidConfig, 1));
    assert!(failure.error().message().contains("no price is known for test:new"), "{failure}");
    assert_replays(&lead, "t", failure.result()).await;

    model.with_pricing_for("new", Pricing::per_million(2.0, 2.0));
    let result = lead.resume("t").await.unwrap();
    assert_eq!(outcome(&result), (RunStatus::Success, json!({"usd": 0.004})));
    assert_replays(&lead, "t", &result).await;
}

fn counted(reply: ScriptedReply) -> ScriptedReply {
    reply.with_usage(Usage::new(900, 100))
}

#[tokio::test]
async fn without_a_cap_the_total_says_that_a_child_had_no_price() {
    let model = priced(|_| say("done")).with_script_for("cheap", [delegate("new"), say("done")].map(counted));
    let result = team(member(&model, "cheap").delegate("new"), member(&model, "new")).run("Go.").await.unwrap();
    assert_eq!(outcome(&result), (RunStatus::Success, json!({"at_least_usd": 0.002, "has_unpriced_calls": true})));
}

#[tokio::test]
async fn a_call_that_turns_out_to_have_no_price_stops_the_run_until_the_cap_is_set_anew() {
    let by_fallback = calculate("1").with_usage(Usage::new(9, 9).with_cost(Cost::unpriced()));
    let model = priced(|_| say("done")).with_script_for("cheap", [by_fallback, counted(say("done"))]);
    let agent = member(&model, "cheap").build();
    let stopped = agent.run("Go.").thread("t").budget(cap(1.0)).await.unwrap();
    assert!(stopped.reason.unwrap().contains("has no price"));
    let result = agent.resume("t").budget(cap(2.0)).await.unwrap();
    assert_eq!(outcome(&result), (RunStatus::Success, json!({"at_least_usd": 0.001, "has_unpriced_calls": true})));
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn usage_that_is_not_reported_is_estimated_for_the_cap_alone() {
    let model = ScriptedModel::from_fn(|_, _| calculate("1").with_usage(Usage::default()));
    let model = model.with_pricing_for("cheap", Pricing::per_million(1.0, 1.0));
    let result = member(&model, "cheap").build().run("Go.").budget(cap(0.002)).await.unwrap();
    assert_eq!(outcome(&result), (RunStatus::BudgetExceeded, Value::Null));
    assert!((2..15).contains(&model.calls().len()), "{} calls", model.calls().len());
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_cancelled_or_killed_leaves_a_gap_in_the_cost() {
    for is_killed in [false, true] {
        let script = [counted(calculate("1")), say("half").then_stall(), counted(say("done"))];
        let agent = member(&priced(|_| say("")).with_script_for("cheap", script), "cheap").build();
        let token = CancelToken::new();
        let run = tokio::spawn(agent.run("Go.").thread("t").cancel_token(token.clone()).into_future());
        tokio::time::sleep(Duration::from_secs(1)).await;
        if is_killed {
            run.abort();
        } else {
            token.cancel();
        }
        if let Ok(cancelled) = run.await {
            assert_eq!(outcome(&cancelled.unwrap()).1, json!({"at_least_usd": 0.001, "unreported_calls": 1}));
        }
        let result = agent.resume("t").await.unwrap();
        assert_eq!(outcome(&result), (RunStatus::Success, json!({"at_least_usd": 0.002, "unreported_calls": 1})));
        assert_replays(&agent, "t", &result).await;
    }
}

#[tokio::test]
async fn a_cap_that_is_not_a_number_is_refused_and_one_that_is_needs_format_2() {
    let model = priced(|_| calculate("1"));
    let agent = Agent::builder(model, ProviderConfig::new("test", "cheap")).tools(tools(&Effects::default())).build();
    agent.run("Go.").thread("t").budget(cap(0.001)).await.unwrap();
    assert_eq!(json!(agent.threads().get("t").records().await.unwrap()[0])["v"], 2);
    for run in [agent.run("Go."), agent.resume("t")] {
        assert_eq!(run.budget(cap(f64::NAN)).await.unwrap_err().error().kind(), ErrorKind::InvalidConfig);
    }
}
