//! A reply or a tool's end shares its append with the next move.

use art_agent::{Agent, RunEvent, RunSettings, RunStatus, Threads};
use art_core::{
    Approval, ApprovalRequest, Approver, CancelToken, ErrorKind, Role, ToolContext, async_trait,
    journal::{Entry, Journal, JournalExt, Record},
};
use art_testkit::ScriptedModel;
use art_tools::FnTool;
use serde_json::json;

use crate::support::*;

/// Calls `tool` in each of `steps` turns.
fn stepping(tool: &'static str, steps: usize) -> ScriptedModel {
    ScriptedModel::from_fn(move |prompt, _| match prompt.iter().filter(|it| it.role() == Role::Tool).count() {
        made if made < steps => call(tool, &made.to_string()),
        _ => say("done"),
    })
}

fn agent_on(journal: &Stored, model: &ScriptedModel) -> Agent {
    builder(model).settings(|_| RunSettings::default().with_max_iterations(None)).journal(journal.clone()).build()
}

async fn count(journal: &Stored, is_it: fn(&Entry) -> bool) -> usize {
    journal.read_all(&"t".into()).await.unwrap().iter().map(Record::entry).filter(|entry| is_it(entry)).count()
}

/// Reads a run, and checks at each event that the journal has its record.
async fn read_checking(agent: &Agent, journal: &Stored) -> art_agent::RunResult {
    let (mut events, mut ended) = (agent.run("Go.").thread("t").detailed_events(), 0);
    loop {
        match events.next().await.unwrap() {
            RunEvent::ToolFinished(_) => ended += 1,
            RunEvent::Position(position) => {
                let records = journal.read(&"t".into(), 0, position as usize).await.unwrap();
                assert_eq!(records.len() as u64, position);
                assert_eq!(records.iter().filter(|it| matches!(it.entry(), Entry::ToolFinished(_))).count(), ended);
            }
            RunEvent::Finished(result) => return *result,
            _ => {}
        }
        assert!(ended <= count(journal, |entry| matches!(entry, Entry::ToolFinished(_))).await);
    }
}

#[tokio::test]
async fn a_step_takes_two_appends() {
    let (journal, model) = (Stored::default(), stepping("send", 20));
    agent_on(&journal, &model).run("Go.").thread("t").await.unwrap();
    assert_eq!(journal.appends(), 2 * 20 + 3);

    let journal = Stored::default();
    assert_eq!(read_checking(&agent_on(&journal, &model), &journal).await.status, RunStatus::Success);
    assert_eq!(journal.appends(), 2 * 20 + 3);
}

#[tokio::test]
async fn what_could_not_be_stored_is_not_shown() {
    for fatal in 0..7 {
        let journal = Stored::crashing(fatal, false);
        let result = read_checking(&agent_on(&journal, &stepping("send", 2)), &journal).await;
        assert_eq!(result.error.unwrap().kind(), ErrorKind::Storage);
        assert_eq!(result.tool_calls_made.len(), count(&journal, |it| matches!(it, Entry::ToolFinished(_))).await);
    }
}

#[tokio::test]
async fn a_writer_who_comes_between_costs_the_run_nothing() {
    let (journal, model) = (Stored::default(), stepping("configure", 3));
    let thread = Threads::new(journal.clone()).get("t");
    let configure = FnTool::new("configure", "Writes beside the run.", move |Note { text }| {
        let thread = thread.clone();
        async move { thread.set_tool_enabled(&text, false).await.map(|()| "ok").unwrap() }
    });
    let tools = tools(&Effects::default()).with(configure).unwrap();
    let agent = builder(&model).tools(tools).journal(journal.clone()).build();

    let result = read_checking(&agent, &journal).await;

    assert_eq!((outputs(&result), result.model_calls), (vec!["ok".to_owned(); 3], 4));
    assert_eq!(agent.threads().get("t").config().await.unwrap().disabled_tools, ["0", "1", "2"]);
    assert_stores_its_prompts(&agent, "t", &model).await;
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn a_reply_is_stored_before_anybody_is_asked_about_its_call() {
    struct Looking(Stored);

    #[async_trait]
    impl Approver for Looking {
        async fn decide(&self, _: &ApprovalRequest, _: &ToolContext) -> Approval {
            match count(&self.0, |entry| matches!(entry, Entry::ModelReplied(_))).await {
                1 => Approval::AllowOnce,
                _ => Approval::Deny(None),
            }
        }
    }

    let journal = Stored::default();
    let run = agent_on(&journal, &stepping("send", 1)).run("Go.").thread("t");
    let result = run.tool_context(|_| ToolContext::new().with_approver(Looking(journal.clone()))).await.unwrap();
    assert_eq!(outputs(&result), ["sent 0"]);
}

#[tokio::test]
async fn a_run_that_its_reader_drops_between_calls_has_no_unknown_outcome() {
    let moments: [fn(&RunEvent) -> bool; 2] =
        [|event| *event == RunEvent::TurnEnded, |event| matches!(event, RunEvent::ToolFinished(_))];
    for moment in moments {
        let model = ScriptedModel::new([call("send", "a").with_tool_call("send", json!({"text": "b"})), say("done")]);
        let agent = agent_on(&Stored::default(), &model);
        drop(until(agent.run("Go.").thread("t").events(), moment).await);
        assert_eq!(outputs(&agent.resume("t").await.unwrap()), ["sent a", "sent b"]);
    }
}

#[tokio::test]
async fn cancelling_at_a_tools_end_calls_no_model_again() {
    let (model, cancel) = (stepping("send", 2), CancelToken::new());
    let run = agent_on(&Stored::default(), &model).run("Go.").cancel_token(cancel.clone());
    let result = run.on_tool(move |_| cancel.cancel()).await.unwrap();
    assert_eq!((result.status, model.calls().len()), (RunStatus::Cancelled, 1));
}
