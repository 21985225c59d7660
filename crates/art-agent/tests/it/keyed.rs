//! Runs with a key, and runs that go on with a higher limit.

use std::time::Duration;

use art_agent::{Agent, Budget, RunEvent, RunSettings, RunStatus, Team};
use art_core::{ErrorKind, Steps, Usage, journal::MemoryJournal};
use art_testkit::{ScriptedModel, ScriptedReply};

use crate::support::*;

#[tokio::test]
async fn a_key_continues_its_interrupted_run_which_no_other_key_abandons() {
    let model = ScriptedModel::new([ScriptedReply::stall(), say("first"), say("second")]);
    let agent = agent(&model, RunSettings::default());
    let run = |key: &str| agent.run("Go.").thread("t").key(key);
    let mut events = until(run("a").events(), |event| *event == RunEvent::TurnStarted).await;
    assert!(futures_util::poll!(Box::pin(events.next())).is_pending());
    drop(events);

    assert_eq!(run("b").await.unwrap_err().error().kind(), ErrorKind::ThreadBusy);
    for (key, answer) in [("a", "first"), ("a", "first"), ("b", "second"), ("a", "first")] {
        assert_eq!(run(key).await.unwrap().answer(), Some(answer));
    }
    assert_eq!(model.calls().len(), 3);
}

#[tokio::test]
async fn two_users_with_one_key_get_a_thread_each() {
    let agent = agent(&ScriptedModel::new([say("one"), say("two")]), RunSettings::default());
    for (user, answer) in [("u1", "one"), ("u2", "two"), ("u1", "one")] {
        assert_eq!(agent.run("Go.").key("k").user_id(user).await.unwrap().answer(), Some(answer));
    }
}

#[tokio::test]
async fn a_run_at_its_turn_limit_goes_on_only_with_a_higher_one() {
    let model = ScriptedModel::new([calculate("1"), calculate("2"), say("done")]);
    let agent = agent(&model, RunSettings::default().with_max_iterations(1));
    assert_eq!(agent.run("Go.").thread("t").await.unwrap().status, RunStatus::IterationLimit);
    assert_eq!(agent.resume("t").await.unwrap().status, RunStatus::IterationLimit);
    assert_eq!(agent.resume("t").max_iterations(2).await.unwrap().status, RunStatus::IterationLimit);
    let result = agent.resume("t").max_iterations(9).await.unwrap();
    assert_eq!((result.answer(), result.iterations), (Some("done"), 3));
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn a_child_that_its_parents_budget_stopped_goes_on_when_that_is_raised() {
    let costly = calculate("1").with_usage(Usage::new(100, 1));
    let model = ScriptedModel::new([delegate("aide"), costly, say("child done"), say("done")]);
    let team = Team::new([builder(&model).name("lead").delegate("aide").build(), builder(&model).name("aide").build()]);
    let lead = team.unwrap().agent("lead").unwrap();
    let stopped = lead.run("Go.").thread("t").budget(Budget::new().with_tokens(50)).await.unwrap();
    assert_eq!(stopped.status, RunStatus::BudgetExceeded);

    let result = lead.resume("t").budget(Budget::new().with_tokens(5000)).await.unwrap();
    assert_eq!((result.answer(), outputs(&result)), (Some("done"), vec!["child done".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_new_message_does_not_abandon_a_workflow_whose_timer_has_fired() {
    async fn nap(_: String, cx: Steps) -> art_core::Result<&'static str> {
        cx.sleep("nap", Duration::from_secs(60)).await.map(|()| "rested")
    }
    let agent = Agent::workflow("nap", nap).journal(MemoryJournal::new()).build();
    agent.run("first").thread("t").await.unwrap();
    tokio::time::sleep(Duration::from_secs(61)).await;
    agent.run("second").thread("t").await.unwrap_err();
    assert_eq!(agent.resume("t").await.unwrap().answer(), Some("rested"));
}
