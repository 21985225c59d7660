use std::time::Duration;

use art_agent::{Budget, Prices, RunSettings, RunStatus};
use art_core::Usage;
use art_testkit::{ScriptedModel, ScriptedReply};

use crate::support::*;

/// The reason, the model calls and the tool calls of an endless loop under `budget`.
async fn spend(budget: Budget, reply: fn() -> ScriptedReply) -> (String, usize, usize) {
    let model = ScriptedModel::from_fn(move |_, _| reply());
    let result =
        agent(&model, RunSettings::default().with_max_iterations(50).with_budget(budget)).run("Go.").await.unwrap();
    assert_eq!(result.status, RunStatus::BudgetExceeded);
    let cap = result.reason.unwrap().replace("the run reached its budget of ", "");
    (cap, model.calls().len(), result.tool_calls_made.len())
}

#[tokio::test(start_paused = true)]
async fn each_cap_stops_the_run_and_is_named() {
    let reply = || calculate("1").with_usage(Usage::new(90, 10)).with_wait(Duration::from_secs(4));
    assert_eq!(spend(Budget::new().with_tokens(250), reply).await, ("250 tokens".into(), 3, 2));
    assert_eq!(spend(Budget::new().with_tool_calls(2), reply).await, ("2 tool calls".into(), 3, 2));
    assert_eq!(spend(Budget::new().with_time(Duration::from_secs(6)), reply).await, ("6s of time".into(), 2, 1));
    let prices = Prices::per_million(1000.0, 1000.0);
    assert_eq!(spend(Budget::new().with_cost(0.35, prices), reply).await, ("0.35 in cost".into(), 4, 3));
}

#[tokio::test]
async fn unknown_usage_is_estimated() {
    let (_, calls, _) = spend(Budget::new().with_tokens(2000), || calculate("1").with_usage(Usage::default())).await;
    assert!((2..15).contains(&calls), "{calls} calls");
}
