//! A turn on a long thread reads what is new, and does what it would have done after reading everything.

use art_agent::{Agent, RunSettings, RunStatus};
use art_core::{
    ErrorKind, Phase, Role,
    journal::{AgentState, Journal, JournalExt},
};
use art_testkit::ScriptedModel;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::support::*;

/// Takes as many steps as the question says. Other questions make it fail, or ask a person.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|prompt, options| {
        let is_summary = options.origin().call_context.as_ref().is_some_and(|it| it.as_str() == "COMPACTION");
        let last = last_text(prompt);
        let result = prompt.last().and_then(|it| it.tool_results().next()).map(|it| format!("{it:?}"));
        let left = result.as_deref().and_then(|it| it.split("left ").nth(1)?.split(' ').next()?.parse().ok());
        match (options.origin().phase(), last.parse::<u32>().ok().or(left)) {
            _ if is_summary => say("Notes were sent."),
            (Some(Phase::Planning), _) => plan(json!([{"id": "1", "task": "a"}])),
            (None, Some(steps @ 1..)) => call("send", &format!("left {} {}", steps - 1, "x".repeat(200))),
            _ if last == "fail" => fail(ErrorKind::InvalidRequest),
            _ if last == "ask" => call("ask", "Sure?"),
            _ => say("done"),
        }
    })
}

fn settings() -> RunSettings {
    RunSettings::default().with_max_iterations(None).with_context_window(3_000)
}

fn agent_on(journal: &Stored, settings: RunSettings) -> Agent {
    builder(&model()).settings(|_| settings).journal(journal.clone()).build()
}

async fn take_turns(agent: &Agent, turns: usize, steps: &str) {
    for turn in 0..turns {
        agent.run(steps).thread("t").user_id("u").key(format!("turn-{turn}")).await.unwrap();
    }
}

async fn records_read_by_a_turn(agent: &Agent, journal: &Stored) -> usize {
    journal.take_records_read();
    agent.run("0").thread("t").user_id("u").key("one more").only_own_thread().await.unwrap();
    journal.take_records_read()
}

#[tokio::test]
async fn one_more_turn_reads_only_what_is_new() {
    for (settings, turns, steps) in [(settings(), 60, "5"), (settings(), 1, "300"), (pes(), 100, "0")] {
        let journal = Stored::default();
        let agent = agent_on(&journal, settings);
        take_turns(&agent, turns, steps).await;

        assert!(journal.read_all(&"t".into()).await.unwrap().len() > 1_000);
        assert!(records_read_by_a_turn(&agent, &journal).await < 150, "{turns} turns of {steps} steps");
        assert!(journal.snapshot(&"t".into()).await.unwrap().unwrap().len() < 30_000);
    }
}

#[tokio::test]
async fn keys_owners_and_results_outlast_a_snapshot() {
    let journal = Stored::default();
    let agent = agent_on(&journal, settings());
    take_turns(&agent, 3, "110").await;
    let (thread, appends) = (agent.threads().get("t"), journal.appends());

    for key in ["turn-0", "turn-2"] {
        assert_eq!(agent.run("1").thread("t").key(key).await.unwrap().tool_calls_made.len(), 110);
        assert!(thread.has_key(&key.into()).await.unwrap());
    }
    assert!(!thread.has_key(&"turn-3".into()).await.unwrap());
    assert_eq!(agent.resume("t").await.unwrap().tool_calls_made.len(), 110);
    let intruder = agent.run("1").thread("t").user_id("other").only_own_thread().await.unwrap_err();
    assert_eq!(intruder.error().kind(), ErrorKind::NotFound);
    assert_eq!(journal.appends(), appends);
}

#[tokio::test]
async fn config_and_state_outlast_a_snapshot() {
    let journal = Stored::default();
    let agent = agent_on(&journal, settings());
    let (thread, mut state) = (agent.threads().get("t"), AgentState::default());
    state.data = json!({"count": 1});
    thread.set_state(state.clone()).await.unwrap();
    thread.set_tool_enabled("hang", false).await.unwrap();
    take_turns(&agent, 1, "110").await;
    journal.take_records_read();

    assert_eq!(thread.state().await.unwrap(), state);
    assert_eq!(thread.config().await.unwrap().disabled_tools, ["hang"]);
    assert!(journal.take_records_read() < 10);
}

#[tokio::test]
async fn a_higher_history_limit_brings_back_what_a_snapshot_left_out() {
    let (journal, model) = (Stored::default(), model());
    take_turns(&agent_on(&journal, RunSettings::default().with_history_limit(4)), 60, "0").await;

    builder(&model).journal(journal.clone()).build().run("0").thread("t").await.unwrap();

    assert_eq!(model.prompts()[0].iter().filter(|message| message.role() == Role::User).count(), 61);
}

#[tokio::test]
async fn a_snapshot_that_is_damaged_or_another_threads_is_passed_over() {
    let other = Stored::default();
    take_turns(&agent_on(&other, settings()), 1, "120").await;
    let foreign = other.snapshot(&"t".into()).await.unwrap().unwrap();
    for snapshot in [&foreign, &foreign[..foreign.len() / 2], "{}", ""] {
        let journal = Stored::default();
        let agent = agent_on(&journal, settings());
        take_turns(&agent, 2, "110").await;
        journal.save_snapshot(&"t".into(), snapshot).await.unwrap();

        let result = agent.run("1").thread("t").await.unwrap();
        assert_replays(&agent, "t", &result).await;
    }
}

/// The kind of agent, its history limit, and the question.
fn any_turn() -> impl Strategy<Value = (bool, usize, &'static str)> {
    let limit = prop_oneof![Just(0), Just(6), Just(6), Just(40)];
    (proptest::bool::weighted(0.2), limit, proptest::sample::select(&["0", "1", "8", "8", "110", "fail", "ask"][..]))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..ProptestConfig::default() })]

    /// A replay folds every record, and holds each stored prompt against the one that it would send.
    #[test]
    fn runs_from_snapshots_replay_from_the_whole_thread(turns in vec(any_turn(), 25)) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let journal = Stored::default();
            for (is_pes, limit, question) in turns {
                let settings = if is_pes { pes() } else { settings() };
                let agent = agent_on(&journal, settings.with_history_limit(limit));
                let result = agent.run(question).thread("t").await.unwrap_or_else(|failure| failure.into_result());
                if result.status == RunStatus::Suspended {
                    agent.threads().get("t").cancel_run(&result.trace_id.unwrap()).await.unwrap();
                }
            }
            let agent = agent_on(&journal, settings());
            let result = agent.run("0").thread("t").await.unwrap();
            assert!(journal.snapshot(&"t".into()).await.unwrap().is_some());
            assert_replays(&agent, "t", &result).await;
        });
    }
}
