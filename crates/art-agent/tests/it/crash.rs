//! Stops a run before and after every append in turn, and resumes it.

use art_agent::{Decision, RunResult, RunSettings, RunStatus};
use art_core::{
    Phase, Role, ToolContext,
    journal::{Entry, JournalExt},
};
use art_testkit::ScriptedModel;
use serde_json::json;

use crate::support::*;

/// Answers by its prompt alone. Each exchange sends two notes and calculates once, in two turns.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|prompt, options| {
        let step = options.origin().step.as_ref().map_or("loop", |step| &step.id);
        match (options.origin().phase(), prompt.iter().filter(|message| message.role() == Role::Tool).count()) {
            (Some(Phase::Planning), _) => {
                let tools = ["send", "calculator"];
                plan(
                    json!([{"id": "1", "task": "a", "tools": tools}, {"id": "2", "task": "b", "tools": tools, "needs": ["1"]}]),
                )
            }
            (Some(Phase::Synthesis), _) | (_, 3..) => say("done"),
            (_, 0) => call("send", &format!("{step}a")).with_tool_call("calculator", json!({"expression": "6 * 7"})),
            _ => call("send", &format!("{step}b")),
        }
    })
}

/// Runs to the end, approving every call, each time with a new agent. Also counts the crashes.
async fn complete(
    journal: &Stored,
    model: &ScriptedModel,
    effects: &Effects,
    settings: &RunSettings,
    policy: &ToolContext,
) -> (RunResult, usize) {
    let mut crashes = 0;
    for _ in 0..20 {
        journal.restart();
        let agent = builder(model).tools(tools(effects)).tool_context(policy.clone()).settings(|_| settings.clone());
        let agent = agent.journal(journal.clone()).build();
        let run = match agent.threads().get("t").suspension().await {
            Err(_) => agent.run("Go.").thread("t"),
            Ok(None) => agent.resume("t"),
            Ok(Some(open)) => agent.resume("t").decision(open.id, Decision::approve()),
        };
        match run.await {
            Ok(result) if result.status == RunStatus::Suspended => {}
            Ok(result) => return (result, crashes),
            Err(failure) => {
                assert_eq!(failure.error().message(), "crash");
                crashes += 1;
            }
        }
    }
    panic!("the run does not finish");
}

/// With approvals, and without them, when a call's start shares its append with the reply.
async fn crash_everywhere(settings: RunSettings, notes: &[&str], model_calls: usize) {
    crash_under(&suspending(), &settings, notes, model_calls).await;
    crash_under(&ToolContext::new().with_autonomous(false), &settings, notes, model_calls).await;
}

async fn crash_under(policy: &ToolContext, settings: &RunSettings, notes: &[&str], model_calls: usize) {
    for (fatal, stores_first) in (0..).flat_map(|append| [(append, false), (append, true)]) {
        let journal = Stored::crashing(fatal, stores_first);
        let (model, effects) = (model(), Effects::default());
        let (result, crashes) = complete(&journal, &model, &effects, settings, policy).await;
        let at = format!("append {fatal}, stored: {stores_first}");

        assert_eq!((result.status, result.response.as_deref()), (RunStatus::Success, Some("done")), "{at}");
        // A note is missing only if the model was told that its outcome is unknown, and none went twice.
        let unknown: Vec<_> =
            result.tool_calls_made.iter().filter(|it| it.output.render().contains("unknown")).collect();
        assert!(unknown.len() <= 1 && unknown.iter().all(|it| it.tool_name == "send"), "{at}");
        let was_sent = |note: &&&str| {
            effects.all().contains(&note.to_string()) || unknown.iter().all(|it| it.arguments["text"] != **note)
        };
        assert_eq!(effects.all(), notes.iter().filter(was_sent).copied().collect::<Vec<_>>(), "{at}");
        // The only call that is made again is one whose reply the crash kept from being stored.
        let records = journal.read_all(&"t".into()).await.unwrap();
        let count = |is: fn(&Entry) -> bool| records.iter().filter(|record| is(record.entry())).count();
        assert_eq!(count(|entry| matches!(entry, Entry::ModelReplied(_))), model_calls, "{at}");
        assert!(model.calls().len() <= model_calls + usize::from(!stores_first), "{at}");
        assert_eq!(art_agent::replay("t", &records).expect(&at).tool_calls_made, result.tool_calls_made, "{at}");
        if crashes == 0 {
            assert!(fatal > 2 * model_calls, "only {fatal} appends were tried");
            return;
        }
    }
}

#[tokio::test]
async fn the_loop_survives_a_crash_at_every_append() {
    crash_everywhere(RunSettings::default(), &["loopa", "loopb"], 3).await;
}

#[tokio::test]
async fn pes_survives_a_crash_at_every_append() {
    crash_everywhere(pes(), &["1a", "1b", "2a", "2b"], 8).await;
}
