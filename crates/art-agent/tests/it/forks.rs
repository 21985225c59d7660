//! Forking and deleting threads.

use art_agent::{Agent, RunSettings, RunStatus, Team};
use art_core::{
    ErrorKind, ProviderConfig,
    journal::{Entry, Record},
};
use art_testkit::ScriptedModel;

use crate::support::*;

fn seq_of(records: &[Record], is_it: fn(&Entry) -> bool) -> u64 {
    records.iter().rfind(|record| is_it(record.entry())).unwrap().seq
}

#[tokio::test]
async fn a_fork_goes_its_own_way_and_one_before_a_run_edits_its_message() {
    let model = ScriptedModel::from_fn(|prompt, _| say(&all_text(prompt).replace('\n', " ").to_uppercase()));
    let agent = agent(&model, RunSettings::default());
    let ask = async |thread: &str, text: &str| agent.run(text).thread(thread).await.unwrap().response.unwrap();
    ask("t", "a").await;
    ask("t", "b").await;
    let (original, before) = (agent.threads().get("t"), agent.threads().get("t").records().await.unwrap());

    original.fork("whole", None).await.unwrap();
    original.fork_before("edited", before.len() as u64 - 1).await.unwrap();
    original.fork_before("blank", 0).await.unwrap();
    assert_eq!(ask("whole", "c").await, "A A B A A B C");
    assert_eq!(ask("edited", "x").await, "A A X");
    assert_eq!(ask("blank", "y").await, "Y");
    assert_eq!(original.records().await.unwrap(), before);
    assert_eq!(original.fork("whole", None).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(original.fork("far", Some(99)).await.unwrap_err().message().contains("no record 99"));
}

#[tokio::test]
async fn an_open_call_is_refused_and_a_settled_point_inside_a_run_goes_on_with_another_model() {
    let model = ScriptedModel::new([calculate("1+1"), say("two"), say("2")]);
    let agent = agent(&model, RunSettings::default());
    agent.run("Add.").thread("t").await.unwrap();
    let thread = agent.threads().get("t");
    let records = thread.records().await.unwrap();
    let started = seq_of(&records, |entry| matches!(entry, Entry::ToolStarted(_)));
    let finished = seq_of(&records, |entry| matches!(entry, Entry::ToolFinished(_)));

    let refusal = thread.fork("u", Some(started)).await.unwrap_err();
    assert!(refusal.message().ends_with(&format!("{} and {finished}", started - 2)), "{refusal}");
    thread.fork("u", Some(finished)).await.unwrap();
    let result = agent.resume("u").model(ProviderConfig::new("test", "other")).await.unwrap();
    assert_eq!((result.answer(), result.tool_calls_made.len()), (Some("2"), 1));
    assert_eq!(model.calls()[2].options.provider().model_id(), "other");
    assert_replays(&agent, "u", &result).await;
}

fn lead(model: &ScriptedModel) -> Agent {
    let team = Team::new([builder(model).name("lead").delegate("aide").build(), builder(model).name("aide").build()]);
    team.unwrap().agent("lead").unwrap()
}

#[tokio::test]
async fn deleting_takes_a_threads_own_children_and_not_those_of_its_original() {
    let agent = lead(&ScriptedModel::new([delegate("aide"), say("a"), say("b")]));
    assert_eq!(agent.run("Go.").thread("t").await.unwrap().status, RunStatus::Success);
    let copy = agent.threads().get("t").fork("u", None).await.unwrap();

    assert!(copy.delete().await.unwrap());
    assert_eq!(statuses_of_threads(&agent).await.len(), 2);
    assert!(agent.threads().get("t").delete().await.unwrap());
    assert!(statuses_of_threads(&agent).await.is_empty());
    assert!(!copy.delete().await.unwrap());
}
