//! What a host does by itself: it continues runs, fires timers and drains.

use std::time::Duration;

use art_agent::{Agent, Decision, RunStatus};
use art_core::{ErrorKind, Steps, journal::MemoryJournal};
use art_host::Host;
use art_store_sqlite::SqliteJournal;
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn another_host_continues_the_runs_of_one_that_dies_and_no_others() {
    let world = World::new();
    let (first, second) = (world.host(), world.host());
    first.start("desk", "delegate slowly a b c d e f").thread("t").await.unwrap();
    sleep(SECOND * 7 / 2).await;
    assert_eq!((first.running(), second.running()), (1, 0));

    kill(first).await;
    assert_eq!(world.status("t").await, "interrupted");
    assert_eq!(settle(&second, "t").await.answer(), Some("done"));
    assert_eq!(world.model.calls().len(), 4);
}

#[tokio::test]
async fn a_new_host_continues_what_a_file_holds() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || SqliteJournal::open(folder.path().join("art.db")).await.unwrap();
    let before = World::with(open().await, ScriptedModel::new([ScriptedReply::stall()]));
    let host = before.host();
    host.start("desk", "one").thread("t").await.unwrap();
    host.start("desk", "two").thread("t").await.unwrap();
    kill(host).await;

    let host = World::with(open().await, ScriptedModel::from_fn(|prompt, _| obey(prompt))).host();
    settle(&host, "t").await;
    assert_eq!(conversation(&host, "t").await, ["one", "re: one", "two", "re: two"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_keeps_killing_its_host_fails_and_its_thread_goes_on() {
    let model = ScriptedModel::from_fn(|prompt, _| match &*prompt.last().unwrap().text() {
        "next" => ScriptedReply::text("fine"),
        _ => ScriptedReply::tool_call("hang", json!({})),
    });
    let world = World::with(MemoryJournal::new(), model);
    let mut host = world.host();
    host.start("desk", "Go.").thread("t").key("deadly").await.unwrap();
    host.start("desk", "next").thread("t").await.unwrap();
    for _ in 0..5 {
        sleep(2 * SECOND).await;
        kill(host).await;
        host = world.host();
    }
    assert_eq!(settle(&host, "t").await.answer(), Some("fine"));
    assert_eq!(world.effects().len(), 5);
    let result = host.start("desk", "Go.").thread("t").key("deadly").await.unwrap().result().await.unwrap();
    assert!(result.error.unwrap().message().contains("interrupted 5 times"));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_gets_on_between_deaths_is_never_given_up() {
    let model = ScriptedModel::from_fn(|prompt, _| match prompt.len() {
        ..18 => ScriptedReply::new().with_wait(2 * SECOND).with_tool_call("refund", json!({})),
        _ => ScriptedReply::text("done"),
    });
    let world = World::with(MemoryJournal::new(), model);
    let approving = art_core::ToolContext::new().with_approver(art_core::Approval::AllowOnce);
    let desk = || world.agent("desk").tool_context(approving.clone()).settings(|it| it.with_max_iterations(50));
    let start_host = || Host::builder(world.journal.clone()).agent(desk()).max_attempts(2).build().unwrap();
    let mut host = start_host();
    host.start("desk", "Go.").thread("t").await.unwrap();
    for _ in 0..6 {
        sleep(3 * SECOND).await;
        kill(host).await;
        host = start_host();
    }
    assert_eq!(settle(&host, "t").await.answer(), Some("done"));
}

#[tokio::test(start_paused = true)]
async fn a_host_leaves_runs_whose_agent_it_lacks_or_that_another_program_owns() {
    let world = World::new();
    let first = world.host();
    first.start("billing", "slowly a b").thread("lacked").await.unwrap();
    let owned = first.team().agent("desk").unwrap().run("slowly a b").thread("owned").host_data(json!({"job": 1}));
    first.launch(owned).await.unwrap();
    kill(first).await;

    let without_billing = || Host::builder(world.journal.clone()).agent(world.agent("desk"));
    let _second = without_billing().build().unwrap();
    sleep(60 * SECOND).await;
    assert_eq!([world.status("lacked").await, world.status("owned").await], ["interrupted"; 2]);

    let third = without_billing().adopt(|data, run| (data["job"] == 1).then_some(run)).build().unwrap();
    assert_eq!(settle(&third, "owned").await.answer(), Some("a b"));
}

#[tokio::test(start_paused = true)]
async fn timers_signals_and_decisions_move_a_workflow_on() {
    async fn order(_: String, cx: Steps) -> art_core::Result<Value> {
        cx.sleep("cooling off", DAY).await?;
        let paid: Option<Value> = cx.signal("paid", None).await?;
        let signed = cx.ask("sign-off", "Ship it?").await?.approved;
        Ok(json!([paid, signed]))
    }
    let world = World::new();
    let start_host = || world.builder().agent(Agent::workflow("order", order)).sweep_interval(600 * SECOND).build();
    let host = start_host().unwrap();
    host.start("order", "7").thread("t").await.unwrap().result().await.unwrap();
    assert_eq!(host.running(), 0);
    kill(host).await;

    let host = start_host().unwrap();
    sleep(DAY + 1200 * SECOND).await;
    let waiting = host.signal("t", "paid", json!(40)).await.unwrap();
    let question = loop {
        sleep(SECOND).await;
        if let Some(open) = host.threads().get("t").suspension().await.unwrap() {
            break open;
        }
    };
    drop(waiting);
    let result = host.decide("t", &question.id, Decision::approve()).await.unwrap().result().await.unwrap();
    assert_eq!(result.answer(), Some("[40,true]"));
}

#[tokio::test]
async fn a_deadline_that_passed_while_no_host_ran_is_a_no() {
    let world = World::new();
    let hasty = || world.agent("hasty").settings(|it| it.with_suspension_timeout(Duration::from_millis(1)));
    // The process that suspended it goes, and with it its watch on the deadline.
    let (journal, agent) = (world.journal.clone(), hasty());
    let gone = std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(
            async {
                let agent = agent.tool_context(art_core::ToolContext::new().with_approver(art_core::Approval::Suspend));
                agent.journal(journal).build().run("call refund").thread("t").await.unwrap();
            },
        );
    });
    gone.join().unwrap();

    let host = world.builder().agent(hasty()).sweep_interval(Duration::from_millis(5)).build().unwrap();
    while world.status("t").await != "success" {
        all(host.follow("t", 0)).await;
        tokio::task::yield_now().await;
    }
    assert!(world.effects().is_empty());
}

#[tokio::test(start_paused = true)]
async fn of_two_answers_on_two_hosts_one_counts() {
    let world = World::new();
    let (first, second) = (world.host(), world.host());
    let run = first.start("desk", "delegate call refund").thread("t").await.unwrap();
    let id = run.result().await.unwrap().suspensions.remove(0).id;
    let answers =
        tokio::join!(first.decide("t", &id, Decision::approve()), second.decide("t", &id, Decision::approve()));
    assert!(answers.0.is_ok() != answers.1.is_ok());
    assert_eq!(answers.0.or(answers.1).unwrap().result().await.unwrap().answer(), Some("done"));
    assert_eq!(world.effects(), ["refund"]);
}

#[tokio::test(start_paused = true)]
async fn stop_cancels_a_run_here_elsewhere_or_suspended() {
    let world = World::new();
    let (own, other) = (world.host(), world.host());
    for (thread, message, stopper) in
        [("a", "call hang", &own), ("b", "delegate call hang", &other), ("c", "delegate call refund", &other)]
    {
        own.start("desk", message).thread(thread).await.unwrap();
        sleep(SECOND).await;
        let result = stopper.stop(thread).await.unwrap().unwrap().result().await.unwrap();
        assert_eq!(result.status, RunStatus::Cancelled, "{thread}");
        assert!(stopper.stop(thread).await.unwrap().is_none());
    }
    let threads = world.journal.list(&art_core::journal::ThreadQuery::page(0, 10)).await.unwrap();
    assert_eq!(threads.iter().map(|thread| thread.status.to_string()).collect::<Vec<_>>(), ["cancelled"; 5]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_lets_runs_end_or_reach_a_model_call_and_loses_nothing() {
    let world = World::new();
    let host = world.host();
    let short = host.start("desk", "slowly a b").thread("short").await.unwrap();
    let long = host.start("desk", "call work").thread("long").await.unwrap();
    let began = Instant::now();
    host.shutdown(16 * SECOND).await;
    assert_eq!(began.elapsed().as_secs(), 10);
    assert_eq!(short.result().await.unwrap().answer(), Some("a b"));
    assert_eq!(long.result().await.unwrap_err().kind(), ErrorKind::Interrupted);
    host.start("desk", "late").thread("late").await.unwrap();

    let next = world.host();
    let long = settle(&next, "long").await;
    assert!(long.answer() == Some("done") && long.tool_calls_made[0].output.is_success());
    assert_eq!(settle(&next, "late").await.answer(), Some("re: late"));
    assert_eq!(world.effects(), ["work"]);
}

#[tokio::test(start_paused = true)]
async fn a_childs_claim_that_outlives_its_parents_is_waited_out() {
    let world = World::new();
    let host = world.host();
    host.start("desk", "delegate slowly a b c").thread("t").await.unwrap();
    sleep(SECOND).await;
    kill(host).await;
    let children = art_core::journal::ThreadFilter::default().with_parent("t");
    let child = world.journal.select(&children, &art_core::journal::ThreadQuery::page(0, 1)).await.unwrap().remove(0);
    let lease = world.journal.claim(&child.id).await.unwrap();

    let host = world.host();
    sleep(15 * SECOND).await;
    lease.release().await;
    assert_eq!(settle(&host, "t").await.answer(), Some("done"));
}

#[tokio::test(start_paused = true)]
async fn deploys_do_not_count_as_crashes() {
    let world = World::new();
    let mut host = world.host();
    host.start("desk", "slowly a b c d e f").thread("t").await.unwrap();
    for _ in 0..8 {
        sleep(SECOND).await;
        host.shutdown(SECOND).await;
        host = world.host();
    }
    assert_eq!(settle(&host, "t").await.answer(), Some("a b c d e f"));
    art_agent::replay("t", &host.threads().get("t").records().await.unwrap()).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_drain_stops_a_delegate_before_its_next_model_call() {
    let world = World::new();
    let host = world.host();
    host.start("desk", "delegate call work").thread("t").await.unwrap();
    host.shutdown(16 * SECOND).await;
    assert_eq!(world.model.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn hosts_with_other_data_leave_each_others_runs_and_messages() {
    let world = World::new();
    let host_in = |place: &'static str| world.builder().host_data(move |_| place.into()).build().unwrap();
    let (first, _elsewhere) = (host_in("a"), host_in("b"));
    first.start("desk", "slowly a b").thread("open").await.unwrap();
    kill(first.clone()).await;
    first.start("desk", "queued").thread("queued").await.unwrap();
    sleep(10 * SECOND).await;
    assert_eq!([world.status("open").await, world.status("queued").await], ["interrupted", "idle"]);
    let next = host_in("a");
    assert_eq!(settle(&next, "open").await.answer(), Some("a b"));
    assert_eq!(settle(&next, "queued").await.answer(), Some("re: queued"));
}
