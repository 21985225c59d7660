//! A thread's records serve as an offline test of the agent that wrote them.

use art_agent::{Agent, AgentKind, RunError, RunResult, RunSettings};
use art_core::{
    Error, ErrorKind, ProviderConfig, ReasoningEngine, ToolExecutor, Usage,
    journal::{JournalExt, MemoryJournal},
};
use art_testkit::{Replayer, ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use serde_json::json;

use crate::calculator;

fn agent(engine: impl ReasoningEngine + 'static, tools: impl ToolExecutor + 'static, settings: RunSettings) -> Setup {
    let journal = MemoryJournal::new();
    let builder = Agent::builder(engine, ProviderConfig::new("any", "model")).journal(journal.clone());
    Setup { agent: builder.tools(tools).settings(|_| settings).build(), journal }
}

struct Setup {
    agent: Agent,
    journal: MemoryJournal,
}

impl Setup {
    async fn ask(&self, question: &str) -> Result<RunResult, RunError> {
        self.agent.run(question).thread("thread").await
    }

    async fn export(&self) -> String {
        let records = self.journal.read_all(&"thread".into()).await.unwrap();
        records.iter().map(|record| record.to_json().unwrap() + "\n").collect()
    }
}

fn settings(kind: AgentKind) -> RunSettings {
    let mut settings = RunSettings::default().with_agent(kind).with_system_prompt("Be brief.");
    settings.stream = Some(true);
    settings
}

fn sum(expression: &str) -> ScriptedReply {
    ScriptedReply::tool_call("calculator", json!({"expression": expression})).with_usage(Usage::new(10, 5))
}

fn script(kind: AgentKind) -> Vec<ScriptedReply> {
    let steps = json!([
        {"id": "1", "needs": [], "task": "Multiply", "tools": ["calculator"]},
        {"id": "2", "needs": ["1"], "task": "Compare", "tools": []},
    ]);
    let plan = json!({"intent": "A product", "plan": "Multiply, then compare", "steps": steps, "title": "Product"});
    let cut = ScriptedReply::text("Let me").then_fail(Error::new(ErrorKind::Truncated, "cut"));
    match kind {
        AgentKind::Pes => {
            vec![plan.to_string().into(), sum("6 * 7"), "42".into(), "Above 40.".into(), "Yes: 42.".into()]
        }
        _ => vec![cut, sum("6 * 7").with_text("<think>Easy.</think>"), sum("1 +"), "Yes: 42.".into()],
    }
}

async fn record(kind: AgentKind) -> (RunResult, String) {
    let real = agent(ScriptedModel::new(script(kind)), calculator(), settings(kind));
    (real.ask("Is 6 * 7 above 40?").await.unwrap(), real.export().await)
}

#[tokio::test]
async fn both_agents_replay_without_a_model_or_a_tool() {
    for kind in [AgentKind::Loop, AgentKind::Pes] {
        let (real, export) = record(kind).await;
        let replayer = Replayer::parse(&export).unwrap();
        let replayed = agent(replayer.clone(), replayer.tools(), settings(kind)).ask("Is 6 * 7 above 40?").await;
        replayer.finish().unwrap();

        let gist = |it: RunResult| (it.status, it.response, it.tool_calls_made, it.thinking_blocks, it.usage);
        assert_eq!(real.tool_calls_made[0].output.render(), "42");
        assert_eq!(gist(replayed.unwrap()), gist(real));
    }
}

#[tokio::test]
async fn a_changed_system_prompt_shows_as_a_difference() {
    for kind in [AgentKind::Loop, AgentKind::Pes] {
        let replayer = Replayer::parse(&record(kind).await.1).unwrap();
        let changed = agent(replayer.clone(), replayer.tools(), settings(kind).with_system_prompt("Be kind."));
        assert!(changed.ask("Is 6 * 7 above 40?").await.is_err());

        let error = replayer.finish().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Diverged);
        assert!(error.message().contains("\n-Be brief.\n+Be kind.\n"), "{error}");
    }
}

#[tokio::test]
async fn a_changed_tool_shows_as_a_difference() {
    let replayer = Replayer::parse(&record(AgentKind::Loop).await.1).unwrap();
    let reworded = FnTool::new("calculator", "Does sums.", async |()| ());
    let tools = replayer.tools().offering(&ToolRegistry::new().with(reworded).unwrap());

    let error = agent(replayer, tools, settings(AgentKind::Loop)).ask("Is 6 * 7 above 40?").await.unwrap_err();
    assert!(error.error().message().contains("\n+Does sums.\n"), "{error}");
}

#[tokio::test]
async fn the_runs_of_one_thread_replay_in_turn() {
    let real =
        agent(ScriptedModel::new([sum("2 + 2"), "4".into(), "Five.".into()]), calculator(), RunSettings::default());
    real.ask("2 + 2?").await.unwrap();
    real.ask("And one more?").await.unwrap();

    let replayer = Replayer::parse(&real.export().await).unwrap();
    let again = agent(replayer.clone(), replayer.tools(), RunSettings::default());
    again.ask("2 + 2?").await.unwrap();
    assert_eq!(replayer.finish().unwrap_err().message(), "1 of the 3 recorded calls were never made");
    assert_eq!(again.ask("And one more?").await.unwrap().response.as_deref(), Some("Five."));
    replayer.finish().unwrap();
}
