//! Messages for a thread that is busy or waits.

use art_agent::{Decision, RunStatus};
use art_core::{ErrorKind, journal::MemoryJournal};
use art_host::Delivery;
use art_testkit::{ScriptedModel, ScriptedReply};
use tokio::time::sleep;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn queued_messages_get_their_runs_in_order_from_any_host() {
    let world = World::new();
    let hosts = [world.host(), world.host()];
    hosts[0].start("desk", "slowly a b").thread("t").await.unwrap();
    let mut runs = Vec::new();
    for (host, text) in hosts.iter().cycle().zip(["one", "two", "three"]) {
        runs.push((text, host.start("desk", text).thread("t").await.unwrap()));
    }
    for (text, run) in runs.into_iter().rev() {
        assert_eq!(run.result().await.unwrap().answer().unwrap(), format!("re: {text}"));
    }
    let expected = ["slowly a b", "a b", "one", "re: one", "two", "re: two", "three", "re: three"];
    assert_eq!(conversation(&hosts[0], "t").await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_steering_message_reaches_the_next_turn_or_else_gets_a_run() {
    let world = World::new();
    let host = world.host();
    for (thread, first) in [("tool", "call work"), ("last", "slowly a b")] {
        host.start("desk", first).thread(thread).await.unwrap();
        sleep(SECOND).await;
        let steer = host.start("desk", "in blue").thread(thread).delivery(Delivery::Steer).await.unwrap();
        assert_eq!(steer.result().await.unwrap().answer(), Some("re: in blue"));
    }
    assert_eq!(conversation(&host, "tool").await, ["call work", "in blue", "re: in blue"]);
    assert_eq!(conversation(&host, "last").await, ["slowly a b", "a b", "in blue", "re: in blue"]);
    let records = host.threads().get("tool").records().await.unwrap();
    assert_eq!(art_agent::replay("tool", &records).unwrap().answer(), Some("re: in blue"));
}

#[tokio::test(start_paused = true)]
async fn a_handle_steers_its_own_run_while_that_is_open() {
    let world = World::new();
    let host = art_host::Host::builder(world.journal.clone()).build().unwrap();
    let agent = world.agent("desk").journal(world.journal.clone()).build();
    let run = host.launch(agent.run("call work").thread("t")).await.unwrap();
    let same_run = host.handle("t", run.id());
    sleep(SECOND).await;

    assert_eq!(host.handle("t", "another").steer("in red").await.unwrap(), None);
    assert_eq!(run.steer(" ").await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    assert!(run.steer("in blue").await.unwrap().is_some());

    assert_eq!(run.result().await.unwrap().answer(), Some("re: in blue"));
    assert_eq!(same_run.steer("in green").await.unwrap(), None);
    assert_eq!(conversation(&host, "t").await, ["call work", "in blue", "re: in blue"]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupting_message_cancels_the_run_and_goes_before_the_queue() {
    let world = World::new();
    let (host, other) = (world.host(), world.host());
    for (thread, first, sender) in [("a", "call hang", &host), ("b", "call hang", &other), ("c", "call refund", &host)]
    {
        let run = host.start("desk", first).thread(thread).await.unwrap();
        host.start("desk", "queued").thread(thread).await.unwrap();
        sleep(SECOND).await;
        sender.start("desk", "urgent").thread(thread).delivery(Delivery::Interrupt).await.unwrap();
        settle(&host, thread).await;
        assert_eq!(run.result().await.unwrap().status, RunStatus::Cancelled);
        assert_eq!(conversation(&host, thread).await, [first, "urgent", "re: urgent", "queued", "re: queued"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_customer_goes_on_talking_while_a_refund_waits() {
    let world = World::new();
    let host = world.host();
    let refund = host.start("desk", "delegate call refund").thread("t").await.unwrap().result().await.unwrap();
    let talk = async |text| {
        let run = host.start("desk", text).thread("t").delivery(Delivery::Aside).await.unwrap();
        run.result().await.unwrap()
    };
    assert_eq!(talk("Any news?").await.answer(), Some("re: Any news?"));
    assert!(!talk("call refund").await.tool_calls_made[0].output.is_success());
    assert!(host.inbox("t").await.unwrap().is_empty());
    assert!(world.model.prompts().last().unwrap().iter().any(|message| message.text() == "re: Any news?"));
    assert_eq!((world.status("t").await.as_str(), world.effects().len()), ("suspended", 0));

    let decided = host.decide("t", &refund.suspensions[0].id, Decision::approve()).await.unwrap();
    assert_eq!(decided.result().await.unwrap().status, RunStatus::Success);
    assert_eq!(world.effects(), ["refund"]);
    assert!(world.model.prompts().last().unwrap().iter().any(|message| message.text().contains("Any news?")));
    assert_eq!(conversation(&host, "t").await[..3], ["delegate call refund", "Any news?", "re: Any news?"]);

    assert!(host.threads().get("t").delete().await.unwrap());
    assert!(world.journal.list(&art_core::journal::ThreadQuery::page(0, 10)).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_full_inbox_refuses_and_a_withdrawn_or_unusable_message_holds_up_nothing() {
    let world = World::new();
    let host = world.builder().max_inbox(3).build().unwrap();
    host.start("desk", "call work").thread("t").await.unwrap();
    let withdrawn = host.start("desk", "never mind").thread("t").await.unwrap();
    let keyless = host.start("desk", "on a key").thread("t").credential("gone").await.unwrap();
    host.start("desk", "kept").thread("t").await.unwrap();
    assert_eq!(host.start("desk", "more").thread("t").await.unwrap_err().kind(), ErrorKind::RateLimited);
    assert!(host.withdraw("t", withdrawn.id()).await.unwrap());

    assert!(withdrawn.result().await.unwrap_err().message().contains("withdrawn"));
    assert!(keyless.result().await.unwrap_err().message().contains("gone"));
    settle(&host, "t").await;
    assert_eq!(conversation(&host, "t").await, ["call work", "done", "kept", "re: kept"]);
}

#[tokio::test(start_paused = true)]
async fn stop_ends_an_aside_on_any_host_and_the_refund_waits_on() {
    let world = World::new();
    let (host, other) = (world.host(), world.host());
    host.start("desk", "call refund").thread("t").await.unwrap().result().await.unwrap();
    for stopper in [&host, &other] {
        host.start("desk", "call hang").thread("t").delivery(Delivery::Aside).await.unwrap();
        sleep(SECOND / 2).await;
        let stopped = stopper.stop("t").await.unwrap().unwrap().result().await.unwrap();
        assert_eq!((stopped.status, world.status("t").await.as_str()), (RunStatus::Cancelled, "suspended"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_does_not_wait_for_an_aside_and_a_withdrawn_one_stops() {
    let world = World::new();
    let host = world.host();
    let refund = host.start("desk", "call refund").thread("t").await.unwrap().result().await.unwrap();
    let aside = host.start("desk", "call hang").thread("t").delivery(Delivery::Aside).await.unwrap();
    sleep(SECOND).await;
    let decided = host.decide("t", &refund.suspensions[0].id, Decision::approve()).await.unwrap();
    assert_eq!(decided.result().await.unwrap().answer(), Some("done"));
    assert_eq!(host.running(), 1);
    host.withdraw("t", aside.id()).await.unwrap();
    sleep(SECOND).await;
    assert_eq!(host.running(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_aside_goes_to_the_agent_that_the_thread_was_handed_to() {
    let script = ["transfer_to_billing", "refund"].map(|tool| ScriptedReply::tool_call(tool, serde_json::json!({})));
    let world = World::with(MemoryJournal::new(), ScriptedModel::new(script));
    world.model.push("Soon.");
    let host = world.builder().agent(world.agent("front").handoff("billing")).build().unwrap();
    host.start("front", "Refund.").thread("t").await.unwrap().result().await.unwrap();
    let aside = host.start("front", "When?").thread("t").delivery(Delivery::Aside).await.unwrap();
    assert_eq!(aside.result().await.unwrap().agent.as_deref(), Some("billing"));
}
