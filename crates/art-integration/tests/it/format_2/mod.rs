//! Threads of the second stored format open, replay and resume.

mod shop;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use art_agent::{Agent, Decision, RunResult, Threads};
use art_core::journal::{Journal, JournalExt, MemoryJournal, Record, RunStatus, SuspensionKind, ThreadQuery};
use art_store_sqlite::SqliteJournal;
use art_testkit::Replayer;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use self::shop::Effects;

/// Each top thread, the agent that began it, how many waits it has open, and its answer when they are over.
const THREADS: [(&str, &str, usize, &str); 4] = [
    ("team", "lead", 2, "Done: Done: refund 7; Done: resend 7"),
    ("handoff", "triage", 1, "Done: Oslo"),
    ("workflow", "publish", 1, "Looks good in \"print\""),
    ("hooks", "guarded", 1, "Done: refund 8 (checked)"),
];

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/format-2")
}

fn export_in(folder: &Path, thread: &str) -> String {
    fs::read_to_string(folder.join(format!("{thread}.jsonl"))).unwrap()
}

/// Each line as this release reads it, so that a new optional field makes no difference.
fn records_in(export: &str) -> Vec<Result<Record, &str>> {
    export.lines().map(|line| Record::from_json(line).map_err(|_| line)).collect()
}

async fn answer_every_wait(agent: &Agent, thread: &str) -> RunResult {
    let mut run = agent.resume(thread);
    for wait in agent.threads().get(thread).suspensions().await.unwrap() {
        let decision =
            if wait.kind == SuspensionKind::ToolResult { Decision::answer("Oslo") } else { Decision::approve() };
        run = run.decision(wait.id, decision);
    }
    run.await.unwrap()
}

async fn assert_every_thread_replays(journal: &SqliteJournal, status: RunStatus) {
    let threads = journal.list(&ThreadQuery::page(0, 100)).await.unwrap();
    assert_eq!(threads.len(), THREADS.len() + 3);
    for thread in threads {
        let replayed = art_agent::replay(&thread.id, &journal.read_all(&thread.id).await.unwrap());
        let expected = if thread.id.as_str().ends_with("/review") { RunStatus::Success } else { status };
        assert_eq!(replayed.unwrap_or_else(|error| panic!("{}: {error}", thread.id)).status, expected, "{}", thread.id);
    }
}

async fn open_replay_and_resume(folder: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    let copy = scratch.path().join("journal.sqlite");
    fs::copy(folder.join("journal.sqlite"), &copy).unwrap();
    let journal = SqliteJournal::open(copy).await.unwrap();
    assert_every_thread_replays(&journal, RunStatus::Suspended).await;

    let (model, effects) = (shop::model(), Effects::default());
    let team = shop::team(journal.clone(), model.clone(), |agent| shop::tools_of(agent, &effects), &effects);
    for (thread, agent, waits, answer) in THREADS {
        let agent = team.agent(agent).unwrap();
        let export = agent.threads().get(thread).export_with_children().await.unwrap();
        assert_eq!(records_in(&export), records_in(&export_in(folder, thread)));
        assert_eq!(journal.suspensions(&thread.into()).await.unwrap().len(), waits, "{thread}");
        assert_eq!(answer_every_wait(&agent, thread).await.answer(), Some(answer));
    }
    assert_eq!(effects.sorted(), ["print", "refund 7", "refund 8", "resend 7"]);
    assert_eq!(model.calls().len(), 5, "only the last reply of each waiting agent is new");
    assert_every_thread_replays(&journal, RunStatus::Success).await;
}

#[tokio::test]
async fn the_fixture_opens_replays_and_resumes() {
    open_replay_and_resume(&fixture()).await;
}

async fn write_threads(folder: &Path) {
    let (journal, effects) = (SqliteJournal::open(folder.join("journal.sqlite")).await.unwrap(), Effects::default());
    shop::begin(&shop::team(journal.clone(), shop::model(), |agent| shop::tools_of(agent, &effects), &effects)).await;
    for (thread, ..) in THREADS {
        let export = Threads::new(journal.clone()).get(thread).export_with_children().await.unwrap();
        fs::write(folder.join(format!("{thread}.jsonl")), export).unwrap();
    }
}

/// `ART_FIXTURE_DIR` keeps the files, which is how the fixture was made.
#[test]
fn so_does_what_this_release_writes() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = std::env::var_os("ART_FIXTURE_DIR").map_or(scratch.path().into(), PathBuf::from);
    // The file can be copied only when the first runtime has gone, and with it every task that holds the journal.
    Runtime::new().unwrap().block_on(write_threads(&folder));
    Runtime::new().unwrap().block_on(open_replay_and_resume(&folder));
}

#[test]
fn the_fixture_has_every_new_kind_of_record() {
    let exports = THREADS.map(|(thread, ..)| export_in(&fixture(), thread)).concat();
    let kind = |line| Some(serde_json::from_str::<Value>(line).unwrap()["entry"]["type"].as_str()?.to_owned());
    let kinds: BTreeSet<_> = exports.lines().filter_map(kind).collect();
    let new = "run_suspended handed_off step_started step_finished child_spent signalled substituted arguments_changed";
    for kind in new.split(' ') {
        assert!(kinds.contains(kind), "{kind} is not among {kinds:?}");
    }
    assert!(exports.contains("An attachment was left out"));
}

#[tokio::test]
async fn a_replayer_stands_in_for_every_agent_of_these_threads() {
    let effects = Effects::default();
    let real = shop::team(MemoryJournal::new(), shop::model(), |agent| shop::tools_of(agent, &effects), &effects);
    shop::begin(&real).await;
    for (thread, name, _, answer) in THREADS {
        let agent = real.agent(name).unwrap();
        answer_every_wait(&agent, thread).await;
        let export = agent.threads().get(thread).export_with_children().await.unwrap();

        let replayer = Replayer::parse(&export).unwrap();
        let team = shop::team(MemoryJournal::new(), replayer.clone(), |_| replayer.tools(), &effects);
        let agent = team.agent(name).unwrap();
        let mut outcomes = Vec::new();
        for question in replayer.questions() {
            outcomes.push(agent.run(question.clone()).thread("again").await);
        }
        let mut result = outcomes.pop().unwrap().unwrap();
        if thread == "workflow" {
            agent.threads().get("again").signal("channel", json!("print")).await.unwrap();
        }
        if result.status == RunStatus::Suspended {
            result = answer_every_wait(&agent, "again").await;
        }
        replayer.finish().unwrap();
        assert_eq!(result.answer(), Some(answer));
    }
}
