use std::time::Duration;

use art_agent::{Agent, Decision, Filter, ObservationKind, RunSettings, RunStatus};
use art_core::{
    ErrorKind,
    journal::{ItemStatus, JournalExt, MemoryJournal},
};
use art_testkit::ScriptedModel;
use serde_json::json;

use crate::support::*;

struct Suspended {
    /// Another agent on the same journal, as after a restart.
    agent: Agent,
    id: String,
    effects: Effects,
    model: ScriptedModel,
}

async fn suspend(tool: &str, settings: RunSettings) -> Suspended {
    let (journal, effects) = (MemoryJournal::new(), Effects::default());
    let model =
        ScriptedModel::new([call(tool, "x").with_tool_call("calculator", json!({"expression": "7"})), say("done")]);
    let agent = || builder(&model).tools(tools(&effects)).journal(journal.clone()).tool_context(suspending());
    let result = agent().settings(|_| settings).build().run("Go.").thread("t").await.unwrap();
    assert_eq!((result.status, result.tool_calls_made.len(), effects.all().len()), (RunStatus::Suspended, 0, 0));
    let agent = agent().build();
    assert_eq!(agent.threads().get("t").suspension().await.unwrap(), result.suspension);
    Suspended { agent, id: result.suspension.unwrap().id, effects, model }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_racing_approvals_one_wins_and_the_call_runs_once() {
    let Suspended { agent, id, effects, .. } = suspend("send", RunSettings::default()).await;
    let racers = (0..8).map(|_| tokio::spawn(agent.resume("t").decision(&id, Decision::approve()).into_future()));
    let won: Vec<_> =
        futures_util::future::join_all(racers).await.into_iter().filter_map(|it| it.unwrap().ok()).collect();
    assert_eq!(won.iter().map(outputs).collect::<Vec<_>>(), [["sent x", "7"]]);
    assert_eq!(effects.all(), ["x"]);
}

#[tokio::test]
async fn a_wrong_id_a_new_run_and_a_bare_resume_leave_the_suspension_open() {
    let Suspended { agent, id, .. } = suspend("send", RunSettings::default()).await;
    let wrong = agent.resume("t").decision("other", Decision::approve()).await.unwrap_err();
    assert_eq!(wrong.error().kind(), ErrorKind::InvalidState);
    assert_eq!(agent.run("More.").thread("t").await.unwrap_err().error().kind(), ErrorKind::InvalidState);
    assert_eq!(agent.resume("t").await.unwrap().suspension.unwrap().id, id);
}

#[tokio::test]
async fn a_rejection_is_marked_and_tells_the_model_not_to_retry() {
    let Suspended { agent, id, effects, model } = suspend("send", RunSettings::default()).await;
    let result = agent.resume("t").decision(id, Decision::deny().with_reason("Too rude.")).await.unwrap();
    assert_eq!(json!(result.tool_calls_made[0])["status"], "rejected");
    assert!(all_text(&model.prompts()[1]).contains("Too rude. Do not try this call again."));
    assert!(effects.all().is_empty());
}

#[tokio::test]
async fn a_decision_stored_by_somebody_else_can_change_the_arguments() {
    let Suspended { agent, id, effects, model } = suspend("send", RunSettings::default()).await;
    let decision = Decision::approve().with_arguments(json!({"text": "y"}));
    agent.threads().journal().resolve(&"t".into(), &id, decision).await.unwrap();
    let result = agent.resume("t").await.unwrap();
    assert_eq!((effects.all(), &result.tool_calls_made[0].arguments), (vec!["y".into()], &json!({"text": "y"})));
    assert!(all_text(&model.prompts()[1]).contains("changed the arguments"));
}

#[tokio::test]
async fn the_answer_to_a_tools_question_becomes_its_result() {
    let Suspended { agent, id, .. } = suspend("ask", RunSettings::default()).await;
    let result = agent.resume("t").decision(id, Decision::approve().with_reason("Blue.")).await.unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&outputs(&result)[0]).unwrap(),
        json!({"approved": true, "reason": "Blue."})
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_fires_and_is_a_no() {
    let mut settings = RunSettings::default();
    settings.suspension_timeout = Some(Duration::from_secs(600));
    let Suspended { agent, id, effects, .. } = suspend("send", settings).await;
    tokio::time::sleep(Duration::from_secs(601)).await;
    let timeouts = agent.threads().get("t").observations(Filter::only([ObservationKind::SuspensionTimeout])).await;
    assert_eq!(timeouts.unwrap().len(), 1);
    agent.resume("t").decision(id, Decision::approve()).await.unwrap_err();
    assert!(outputs(&agent.resume("t").await.unwrap())[0].contains("Nobody answered in time"));
    assert!(effects.all().is_empty());
}

#[tokio::test]
async fn an_approval_after_the_limit_is_a_no_even_if_no_process_kept_watch() {
    let mut settings = RunSettings::default();
    settings.suspension_timeout = Some(Duration::ZERO);
    let Suspended { agent, id, effects, .. } = suspend("send", settings).await;
    let _ = agent.resume("t").decision(id, Decision::approve()).await;
    assert_eq!((agent.resume("t").await.unwrap().status, effects.all().len()), (RunStatus::Success, 0));
}

#[tokio::test]
async fn a_run_without_thread_or_journal_is_kept_only_if_it_is_suspended() {
    let agent =
        builder(&ScriptedModel::new([say("hi"), call("send", "x"), say("done")])).tool_context(suspending()).build();
    let finished = agent.run("Go.").await.unwrap();
    assert_eq!(agent.resume(finished.thread_id).await.unwrap_err().error().kind(), ErrorKind::NotFound);
    let waiting = agent.run("Go.").await.unwrap();
    let resumed = agent.resume(waiting.thread_id).decision(waiting.suspension.unwrap().id, Decision::approve());
    assert_eq!(resumed.await.unwrap().response.unwrap(), "done");
}

#[tokio::test]
async fn pes_waits_without_synthesis_and_keeps_the_question() {
    let steps = plan(json!([{"id": "1", "task": "Ask.", "tools": ["ask"]}]));
    let model =
        ScriptedModel::new([steps, call("ask", "Which?"), call("ask", "Sure?"), say("Blue."), say("It is blue.")]);
    let agent = agent(&model, pes());
    let waiting = agent.run("Pick a colour.").thread("t").await.unwrap();
    assert_eq!((waiting.plan.unwrap().items[0].status, model.remaining()), (ItemStatus::Waiting, 3));

    let result = agent.resume("t").decision(waiting.suspension.unwrap().id, Decision::approve()).await.unwrap();

    assert_eq!(result.status, RunStatus::Success);
    assert!(outputs(&result)[1].contains("already answered"));
    assert!(all_text(&model.prompts()[4]).contains("Pick a colour."));
}
