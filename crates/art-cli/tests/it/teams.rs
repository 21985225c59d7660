//! Named agents, and runs with several waits.

use std::time::Duration;

use art_core::journal::{Entry, Journal, JournalExt, RunStatus, ThreadQuery, ThreadStatus, ThreadSummary};
use art_store_sqlite::SqliteJournal;
use serde_json::{Value, json};

#[cfg(target_os = "linux")]
use crate::terminal::Terminal;
use crate::{
    office::{Office, turn_of},
    sandbox::Outcome,
};

const RUN: &[&str] = &["run", "--agent", "lead", "--thread", "t", "Refund order 7."];

fn wait_of<'a>(result: &'a Value, agent: &str) -> &'a Value {
    result["suspensions"].as_array().unwrap().iter().find(|wait| wait["agent"] == agent).unwrap()
}

#[tokio::test]
async fn the_waits_of_grandchildren_are_listed_and_answered_one_by_one() {
    let office = Office::open().await;
    let art = async |arguments: &[&str]| office.sandbox.art(arguments).await;
    let suspended = art(RUN).await;
    let shown = art(&["threads", "show", "t", "--json"]).await.json(0);
    let [billing, shipping] = ["billing", "shipping"].map(|agent| wait_of(&shown, agent)["id"].as_str().unwrap());
    assert_eq!(suspended.code, 3);
    for expected in ["? billing: ", "$ echo shipping", "  [manager] → billing", &format!("t --approve --id {shipping}")]
    {
        assert!(suspended.stderr.contains(expected), "{expected}: {}", suspended.stderr);
    }

    let unclear = art(&["resume", "t", "--approve"]).await;
    assert!(unclear.code == 2 && unclear.stderr.contains(billing) && unclear.stderr.contains(shipping));
    assert_eq!(art(&["resume", "t", "--id", billing, "--answer", "no"]).await.code, 2);
    let child = wait_of(&shown, "billing")["child"].as_str().unwrap();
    let through_child = art(&["resume", child, "--approve"]).await;
    assert!(
        through_child.code == 1 && through_child.stderr.ends_with("through thread t\n"),
        "{}",
        through_child.stderr
    );

    let one_left = art(&["resume", "t", "--deny", "--id", billing, "--json"]).await.json(3);
    assert_eq!(one_left["suspensions"], json!([wait_of(&shown, "shipping")]));
    let done = art(&["resume", "t", "--yes"]).await;
    assert_eq!((done.code, done.stdout.as_str()), (0, "lead is done\n"));
    assert!(done.stderr.contains("    [shipping] → shell"), "{}", done.stderr);
    assert_eq!(office.effects(), ["manager", "shipping"]);
}

#[tokio::test]
async fn flags_are_the_picked_agents_but_the_address_is_the_teams_also_on_resume() {
    let office = Office::open().await;
    let (sandbox, address) = (&office.sandbox, office.sandbox.base_url.as_str());
    office.configure(&format!("{address}/elsewhere"));
    let flags = ["--system", "You manage.", "--tools", "shell,calculator", "--base-url", address];
    let run = [&["run", "--agent", "manager", "--thread", "t", "Go."], flags.as_slice()].concat();
    assert_eq!(sandbox.art(&run).await.code, 3);
    assert_eq!(sandbox.art(&["resume", "t", "--yes"]).await.code, 0);

    assert_eq!(office.paths().await, ["/chat/completions"]);
    for request in office.requests() {
        let (is_picked, text) = (request["model"] == "manager", request.to_string());
        assert_eq!((text.contains("You manage."), text.contains("calculator")), (is_picked, is_picked), "{text}");
    }
}

#[tokio::test]
async fn a_thread_stays_with_the_agent_that_it_was_handed_to() {
    let office = Office::open().await;
    let first = office.sandbox.art(&["run", "--agent", "front", "--thread", "t", "Refund."]).await;
    assert!(first.stderr.contains("handed off to billing"), "{}", first.stderr);
    assert_eq!(office.sandbox.art(&["run", "--thread", "t", "--json", "Thanks."]).await.json(0)["agent"], "billing");
    assert!(office.sandbox.art(&["threads", "show", "t"]).await.stdout.contains("[Handed off to billing]"));

    let unknown = office.sandbox.art(&["run", "--agent", "biling", "Hi."]).await;
    assert!(unknown.code == 2 && unknown.stderr.contains("nearest one is `billing`"), "{}", unknown.stderr);
}

#[tokio::test]
async fn replay_export_and_delete_take_in_the_children() {
    let office = Office::open().await;
    let art = async |arguments: &[&str]| office.sandbox.art(arguments).await;
    assert_eq!(art(&[RUN, &["--yes"]].concat()).await.code, 0);
    assert_eq!(art(&["replay", "t"]).await.stdout, "lead is done\n");
    assert_eq!(art(&["threads", "export", "t"]).await.stdout.matches("\n{\"thread\":").count(), 3);

    let journal = SqliteJournal::open(office.sandbox.home().join("journal.sqlite")).await.unwrap();
    let billing = threads(&journal).await.into_iter().find(|it| it.agent.as_deref() == Some("billing")).unwrap().id;
    let records = journal.read_all(&billing).await.unwrap();
    journal.delete(&billing).await.unwrap();
    journal.append(&billing, &records[..records.len() - 1]).await.unwrap();
    let diverged = art(&["replay", "t"]).await;
    assert!(diverged.code == 1 && diverged.stderr.contains(billing.as_str()), "{}", diverged.stderr);

    assert_eq!(art(&["threads", "delete", billing.as_str()]).await.code, 1);
    assert_eq!(art(&["threads", "delete", "t"]).await.code, 0);
    assert_eq!(threads(&journal).await, []);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_terminal_asks_about_one_call_at_a_time() {
    for resumes in [false, true] {
        let office = Office::open().await;
        if resumes {
            assert_eq!(office.sandbox.art(RUN).await.code, 3);
        }
        let mut terminal = Terminal::start(&office.sandbox, if resumes { &["resume", "t"] } else { RUN }, "");
        for _ in 0..3 {
            let page = terminal.page().await;
            assert_eq!(page.matches("$ echo").count(), 1, "{page}");
            terminal.press(if page.contains("? billing: ") { "n\r" } else { "y\r" });
        }
        assert_eq!(terminal.exit_code().await, 0);
        assert_eq!(office.effects(), ["manager", "shipping"]);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn ctrl_c_at_a_delegates_prompt_stops_the_whole_run() {
    let office = Office::open().await;
    let mut terminal = Terminal::start(&office.sandbox, RUN, "");
    terminal.page().await;
    terminal.press("\x03");
    assert_eq!(terminal.exit_code().await, 130);
    assert_eq!(office.sandbox.art(&["resume", "t", "--yes"]).await.code, 0);
    assert_eq!(office.effects(), ["billing", "manager", "shipping"]);
}

async fn threads(journal: &SqliteJournal) -> Vec<ThreadSummary> {
    journal.list(&ThreadQuery::page(0, 100)).await.unwrap()
}

async fn record_count(journal: &SqliteJournal) -> u64 {
    threads(journal).await.iter().map(|thread| thread.records).sum()
}

async fn stored_replies(journal: &SqliteJournal) -> Vec<(String, usize)> {
    let mut replies = Vec::new();
    for thread in threads(journal).await {
        let records = journal.read_all(&thread.id).await.unwrap();
        let count = records.iter().filter(|record| matches!(record.entry(), Entry::ModelReplied(_))).count();
        replies.push((thread.agent.unwrap(), count));
    }
    replies
}

/// Kills and resumes one run until it finishes, approving one wait at a time, and counts the kills.
async fn survive(random: &mut fastrand::Rng) -> usize {
    let office = Office::open().await;
    let journal = SqliteJournal::open(office.sandbox.home().join("journal.sqlite")).await.unwrap();
    let (mut kills, mut most_waits) = (0, 0);
    for _ in 0..300 {
        let status = journal.summary(&"t".into()).await.unwrap().map(|summary| summary.status);
        let waits = journal.suspensions(&"t".into()).await.unwrap_or_default();
        most_waits = most_waits.max(waits.len());
        let arguments = match status {
            None => RUN.to_vec(),
            Some(ThreadStatus::Stopped(RunStatus::Suspended)) => {
                vec!["resume", "t", "--approve", "--id", &waits[random.usize(..waits.len())].id]
            }
            Some(_) => vec!["resume", "t"],
        };
        let (replies, asked_before) = (stored_replies(&journal).await, office.requests().len());
        // Counted in records, so that the moments spread over the run on a machine of any speed.
        let deadly_count = record_count(&journal).await + random.u64(1..=12);
        let mut child = office.sandbox.command(&arguments).spawn().unwrap();
        while record_count(&journal).await < deadly_count && child.try_wait().unwrap().is_none() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        std::thread::sleep(Duration::from_micros(random.u64(..3_000)));
        let _ = child.start_kill();
        let outcome = Outcome::from(child.wait_with_output().await.unwrap());

        for request in &office.requests()[asked_before..] {
            let stored = replies.iter().find(|(agent, _)| request["model"] == **agent).map_or(0, |(_, count)| *count);
            assert!(turn_of(request) >= stored, "a stored reply was paid for again: {request}");
        }
        match outcome.code {
            -1 => kills += 1,
            3 => {}
            code => {
                assert_eq!((code, outcome.stdout.as_str()), (0, "lead is done\n"), "{}", outcome.stderr);
                assert_eq!(most_waits, 2);
                assert_nothing_is_lost_or_doubled(&office, &journal).await;
                return kills;
            }
        }
    }
    panic!("the run does not finish");
}

async fn assert_nothing_is_lost_or_doubled(office: &Office, journal: &SqliteJournal) {
    let (all, effects) = (threads(journal).await, office.effects());
    assert_eq!(all.len(), 4, "a task was given twice: {all:?}");
    for thread in all {
        assert_eq!(thread.status, ThreadStatus::Stopped(RunStatus::Success), "{}", thread.id);
        let records = journal.read_all(&thread.id).await.unwrap();
        let is_unknown = records.iter().any(
            |record| matches!(record.entry(), Entry::ToolFinished(end) if end.output.render().contains("unknown")),
        );
        let agent = thread.agent.unwrap();
        let times = effects.iter().filter(|effect| **effect == agent).count();
        assert!(times == 1 || times == 0 && (is_unknown || agent == "lead"), "{agent}'s effect ran {times} times");
    }
    let replayed = office.sandbox.art(&["replay", "t"]).await;
    assert_eq!(replayed.code, 0, "{}", replayed.stderr);
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_team_survives_sigkill_at_100_random_moments() {
    let (mut random, mut kills) = (fastrand::Rng::with_seed(17), 0);
    while kills < 100 {
        kills += survive(&mut random).await;
    }
}
