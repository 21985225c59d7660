//! Starting runs, and the cap on them.

use art_agent::{Agent, Budget, RunStatus};
use art_core::{ErrorKind, Message, Steps, journal::JournalExt};
use art_host::Host;
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_run_is_stored_at_once_and_goes_on_unread() {
    let world = World::new();
    let host = world.host();
    drop(host.start("desk", "call work").thread("t").await.unwrap());
    assert_eq!(world.status("t").await, "running");

    sleep(11 * SECOND).await;
    assert_eq!(world.status("t").await, "success");
    let records = world.journal.read_all(&"t".into()).await.unwrap();
    assert!(!records.iter().any(|record| record.to_json().unwrap().contains("received")));
}

#[tokio::test(start_paused = true)]
async fn a_key_counts_once_on_any_host_at_any_time() {
    let world = World::new();
    let hosts = [world.host(), world.host()];
    let send = async |host: &Host, thread: Option<&str>| {
        let start = host.start("desk", "call work").key("order-7");
        let start = if let Some(thread) = thread { start.thread(thread) } else { start };
        start.await.unwrap().result().await.unwrap()
    };
    for thread in [Some("t"), None] {
        let results = join_all(hosts.iter().cycle().take(6).map(|host| send(host, thread))).await;
        assert!(results.iter().all(|result| *result == results[0] && result.answer() == Some("done")));
        hosts[0].start("desk", "later").thread(&results[0].thread_id).await.unwrap().result().await.unwrap();
        assert_eq!(send(&hosts[1], thread).await, results[0]);
    }
    assert_eq!(world.effects(), ["work", "work"]);
}

#[tokio::test(start_paused = true)]
async fn runs_past_the_cap_wait_in_the_journal_and_a_suspended_one_takes_no_place() {
    let world = World::new();
    let host = world.builder().max_runs(2).build().unwrap();
    for thread in ["a", "b"] {
        let result = host.start("desk", "call refund").thread(thread).await.unwrap().result().await.unwrap();
        assert_eq!(result.status, RunStatus::Suspended);
    }
    let began = Instant::now();
    let mut runs = Vec::new();
    for _ in 0..5 {
        runs.push(host.start("desk", "call work").await.unwrap());
    }
    assert_eq!((began.elapsed().as_secs(), host.running()), (0, 2));
    for run in runs {
        assert_eq!(run.result().await.unwrap().answer(), Some("done"));
    }
    assert_eq!(began.elapsed().as_secs(), 30);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_run_is_refused_and_stores_nothing() {
    let world = World::new();
    let host = world.host();
    let refused = [
        (host.start("dsek", "Hi").thread("t"), ErrorKind::NotFound, "desk"),
        (host.start("desk", Message::assistant("Hi")).thread("t"), ErrorKind::InvalidRequest, "user message"),
        (host.start("desk", "Hi").thread("t").key(" "), ErrorKind::InvalidRequest, "empty"),
        (host.start("desk", "Hi").thread("t").credential("acme"), ErrorKind::InvalidConfig, "acme"),
    ];
    for (start, kind, words) in refused {
        let error = start.await.unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    }
    assert_eq!(world.journal.summary(&"t".into()).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_queued_message_keeps_its_user_and_context() {
    async fn tell(_: String, cx: Steps) -> art_core::Result<serde_json::Value> {
        cx.sleep("pause", SECOND).await?;
        Ok(json!([cx.context().user(), cx.context().run_context()]))
    }
    let host = World::new().builder().agent(Agent::workflow("tell", tell)).build().unwrap();
    host.start("tell", "first").thread("t").user_id("u1").await.unwrap();
    host.start("tell", "second").thread("t").user_id("u1").context(json!({"tenant": "acme"})).await.unwrap();
    sleep(10 * SECOND).await;
    assert_eq!(settle(&host, "t").await.answer(), Some(r#"["u1",{"tenant":"acme"}]"#));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_stopped_at_a_limit_goes_on_with_a_higher_one() {
    let world = World::new();
    let host = world.host();
    let desk = host.team().agent("desk").unwrap();
    let tight = desk.run("call work").thread("t").budget(Budget::default().with_tool_calls(0));
    let stopped = host.launch(tight).await.unwrap().result().await.unwrap();
    assert_eq!((stopped.status, world.effects().len()), (RunStatus::BudgetExceeded, 0));

    let resumed = host.resume("t", |run| run.budget(Budget::default().with_tool_calls(1))).await.unwrap();
    assert_eq!(resumed.result().await.unwrap().answer(), Some("done"));
}
