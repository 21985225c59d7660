//! A team is scripted by model, and its export serves the same team and one with another model.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use art_agent::{Agent, AgentBuilder, Team};
use art_core::{ProviderConfig, ReasoningEngine, Steps, ToolExecutor, Usage};
use art_testkit::{Replayer, ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use serde_json::{Value, json};

fn agent(name: &str, engine: impl ReasoningEngine + 'static, tools: impl ToolExecutor + 'static) -> AgentBuilder {
    Agent::builder(engine, ProviderConfig::new("any", name)).name(name).tools(tools)
}

/// Its tool gives another result each time.
fn tickets() -> ToolRegistry {
    let next = AtomicU32::new(1);
    let draw = move |_: serde_json::Map<String, Value>| {
        std::future::ready(format!("ticket {}", next.fetch_add(1, Ordering::SeqCst)))
    };
    ToolRegistry::new().with(FnTool::new("draw", "Draws a ticket.", draw)).unwrap()
}

fn draw(arguments: &str) -> ScriptedReply {
    ScriptedReply::new().with_raw_tool_call("draw", arguments)
}

fn desk<T: ToolExecutor + 'static>(engine: impl ReasoningEngine + Clone + 'static, tools: impl Fn(&str) -> T) -> Agent {
    let member = |name| agent(name, engine.clone(), tools(name));
    let members = [member("lead").delegate("clerk").handoff("boss"), member("clerk"), member("boss")];
    Team::new(members.map(AgentBuilder::build)).unwrap().agent("lead").unwrap()
}

fn real_tools(name: &str) -> ToolRegistry {
    if name == "lead" { ToolRegistry::new() } else { tickets() }
}

async fn replayer_of(agent: &Agent) -> Replayer {
    Replayer::parse(&agent.threads().get("real").export_with_children().await.unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn equal_tasks_keep_their_own_outcomes_in_any_order() {
    let task = json!({"task": "Draw."});
    let (delay, twice) =
        (AtomicU32::new(2), ScriptedReply::tool_call("clerk", task.clone()).with_tool_call("clerk", task));
    // The first clerk is the slower one, which a replay does not repeat.
    let model = ScriptedModel::from_fn(move |prompt, _| match prompt.last().unwrap().tool_results().next() {
        Some(result) => result.content.lines().filter(|line| !line.starts_with('<')).collect::<String>().into(),
        None => draw("{}").with_wait(Duration::from_secs(delay.fetch_sub(1, Ordering::SeqCst).into())),
    });
    let real = desk(model.with_script_for("lead", [twice, "Both drew.".into()]), real_tools);
    real.run("Draw twice.").thread("real").await.unwrap();

    let replayer = replayer_of(&real).await;
    let result = desk(replayer.clone(), |_| replayer.tools()).run("Draw twice.").await.unwrap();
    replayer.finish().unwrap();
    assert_eq!(
        result.tool_calls_made.iter().map(|it| it.output.render()).collect::<Vec<_>>(),
        ["ticket 2", "ticket 1"]
    );
}

#[tokio::test]
async fn the_tools_serve_the_equal_calls_of_another_model() {
    let script = |boss: Vec<ScriptedReply>| {
        ScriptedModel::default()
            .with_script_for("lead", [ScriptedReply::tool_call("transfer_to_boss", json!({}))])
            .with_script_for("boss", boss)
    };
    let same = r#"{"a":1,"b":2}"#;
    let real = desk(script(vec![draw(same), draw(same), "Two.".into(), "Bye.".into()]), real_tools);
    for question in ["Draw twice.", "Thanks."] {
        real.run(question).thread("real").await.unwrap();
    }
    let childless = real.threads().get("real");
    assert_eq!(childless.export_with_children().await.unwrap(), childless.export().await.unwrap());
    let replayer = replayer_of(&real).await;
    assert_eq!(replayer.questions(), ["Draw twice.".into(), "Thanks.".into()]);

    let other = script(vec![draw(r#"{"a":9}"#), draw(r#"{ "b": 2, "a": 1 }"#), draw(same), draw(same), "Hm.".into()]);
    let result = desk(other.clone(), |name| replayer.tools().of_agent(if name == "clerk" { "lead" } else { name }));
    let result = result.run("Draw twice.").await.unwrap();
    let outputs: Vec<_> = result.tool_calls_made[1..].iter().map(|it| it.output.render()).collect();
    assert_eq!(outputs[1..3], ["ticket 1", "ticket 2"]);
    assert!(outputs[3].contains("the recording has no further output for draw"), "{outputs:?}");
    assert_eq!(replayer.finish().unwrap_err().message(), r#"the recording has no output for draw with {"a":9}"#);
    assert!(other.calls()[1].options.tools().find("draw").is_some());
    assert_eq!(other.remaining(), 0);
}

#[tokio::test]
async fn the_output_of_a_durable_tool_stands_for_its_children() {
    let model = ScriptedModel::new([ScriptedReply::tool_call("consult", json!({})), "Yes.".into()])
        .with_script_for("expert", [ScriptedReply::text("I think so.").with_usage(Usage::new(7, 3))]);
    let expert = agent("expert", model.clone(), ToolRegistry::new()).build();
    let consult = FnTool::durable("consult", "Asks an expert.", move |(): (), cx: Steps| {
        let run = cx.run("ask", &expert, "Is it so?");
        async { run.await.unwrap().response.unwrap() }
    });
    let real = agent("lead", model, ToolRegistry::new().with(consult).unwrap()).build();
    let recorded = real.run("Is it so?").thread("real").await.unwrap();

    let replayer = replayer_of(&real).await;
    let replayed = agent("lead", replayer.clone(), replayer.tools()).build().run("Is it so?").await.unwrap();
    replayer.finish().unwrap();
    assert_eq!(recorded.usage.input_tokens, Some(7));
    assert_eq!((replayed.response, replayed.usage), (recorded.response, recorded.usage));
}
