//! Several jobs on one thread.

use std::time::Duration;

use art_agent::Agent;
use art_core::{
    Approval, Message, ToolContext, ToolSpec,
    journal::{Decision, Entry, InboxMessage, Journal, JournalExt, Record, RunStatus, ThreadStatus},
};
use art_host::Host;
use art_queue::{JobState, JobStatus};
use serde_json::json;

use crate::{
    fleet::{LEASE, eventually, start},
    shop::{Shop, obedient, saying},
};

const QUEUE: &str = "savant:queue:runs";

fn job(id: &str, goal: &str) -> String {
    json!({"job_id": id, "thread_id": "t", "payload": {"goal_text": goal}}).to_string()
}

/// Begins a run on thread `t` as a worker of the first release did, or as any other program does.
fn outside_run(shop: &Shop, id: &str, message: &str) -> art_agent::Run {
    let agent = Agent::builder(obedient(), "ollama:phi3.5:latest".parse().unwrap()).journal(shop.journal());
    let agent = agent.tools(shop.tools()).tool_context(ToolContext::new().with_approver(Approval::Suspend));
    agent.build().run(message).thread("t").trace_id(id)
}

async fn interrupted_run(shop: &Shop, id: &str) {
    let mut events = outside_run(shop, id, "stall").events();
    while !matches!(events.next().await.unwrap(), art_agent::RunEvent::TurnStarted) {}
}

async fn endings(shop: &Shop) -> Vec<RunStatus> {
    let records = shop.journal().read_all(&"t".into()).await.unwrap();
    records
        .iter()
        .filter_map(|it| if let Entry::RunEnded(end) = it.entry() { Some(end.status) } else { None })
        .collect()
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn they_run_in_order_on_any_number_of_workers() {
    let (shop, model) = (Shop::new(|spec| spec), obedient());
    let _workers = ["w:1", "w:2", "w:3"].map(|id| start(shop.worker(id, &model)));
    let (messages, mut last) = ((0..20).map(|number| number.to_string()).collect::<Vec<_>>(), Vec::new());
    for message in &messages {
        last = vec![shop.submit_to("a", message).await, shop.submit_to("b", message).await];
    }
    for (id, thread) in last.iter().zip(["a", "b"]) {
        shop.fleet.result(id).await;
        assert_eq!(shop.questions(thread).await, messages);
    }
    shop.fleet.assert_nothing_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn those_that_wait_hold_no_place_and_poll_nothing() {
    let (shop, model) = (Shop::new(ToolSpec::needing_approval), obedient());
    let (queue, running) = (&shop.fleet.queue, start(shop.worker("w:1", &model).concurrency(1)));
    let (first, mut waiting) = (shop.submit_to("busy", "pay").await, Vec::new());
    for number in 0..30 {
        waiting.push(shop.submit_to("busy", &number.to_string()).await);
    }
    assert_eq!(shop.fleet.result(&shop.submit_to("other", "Hi.").await).await.status, JobStatus::Ok);

    let reads = shop.fleet.calls_of("hget");
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert!(shop.fleet.calls_of("hget") - reads < 5 && running.worker.stats().active == 0);
    let page = queue.jobs(JobState::Queued, 1, 2).await.unwrap();
    assert_eq!((page.total, page.jobs[1].goal.as_deref()), (30, Some("2")));
    assert_eq!(queue.job(&waiting[9]).await.unwrap().unwrap().summary.state, Some(JobState::Queued));

    queue.cancel(&waiting[0]).await.unwrap();
    queue.approve(&shop.journal(), &first, Decision::approve()).await.unwrap();
    shop.fleet.result(&waiting[29]).await;
    assert_eq!(shop.questions("busy").await[..3], ["pay", "1", "2"]);
    shop.fleet.assert_nothing_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn an_open_run_stays_its_jobs_when_its_worker_dies_or_stops() {
    for dies in [true, false] {
        let (shop, model) = (Shop::new(|spec| spec), obedient());
        let first = start(shop.worker("w:1", &model).lease(LEASE * 2).drain_timeout(Duration::ZERO));
        let interrupted = shop.submit_to("t", "stall").await;
        eventually(|| model.open_streams() == 1).await;
        let _heir = start(shop.worker("w:2", &saying("Done.")));
        let behind = shop.submit_to("t", "Next.").await;
        if dies {
            drop(first)
        } else {
            first.drain().unwrap()
        }
        for id in [&interrupted, &behind] {
            assert_eq!(shop.fleet.result(id).await.final_text.as_deref(), Some("Done."));
        }
        assert_eq!(endings(&shop).await, [RunStatus::Success; 2]);
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_that_is_out_of_attempts_ends_its_run() {
    let (shop, model) = (Shop::new(|spec| spec), obedient());
    let doomed = start(shop.worker("w:1", &model).lease(LEASE).max_attempts(1));
    let id = shop.submit_to("t", "stall").await;
    eventually(|| model.open_streams() == 1).await;
    drop(doomed);
    let _heir = start(shop.worker("w:2", &model).max_attempts(1));
    assert!(shop.fleet.result(&id).await.error.unwrap().contains("out of attempts"));
    assert_eq!(shop.status_of("t").await, ThreadStatus::Stopped(RunStatus::Error));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_canceled_job_makes_way_for_the_next() {
    let shop = Shop::new(ToolSpec::needing_approval);
    let _running = start(shop.worker("w:1", &obedient()));
    let (first, next) = (shop.submit_to("t", "pay").await, shop.submit_to("t", "Next.").await);
    shop.fleet.result(&first).await;
    shop.fleet.queue.cancel(&first).await.unwrap();
    assert_eq!(shop.fleet.result(&next).await.final_text.as_deref(), Some("Next."));
    assert_eq!((endings(&shop).await, shop.payments()), (vec![RunStatus::Cancelled, RunStatus::Success], 0));
    shop.fleet.assert_nothing_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_waits_for_a_run_that_is_not_the_queues() {
    let shop = Shop::new(ToolSpec::needing_approval);
    outside_run(&shop, "outside", "pay").await.unwrap();
    let running = start(shop.worker("w:1", &obedient()));
    let id = shop.submit_to("t", "Next.").await;
    eventually(|| shop.fleet.command::<u64>("ZCARD", "savant:jobs:waiting") == 1).await;
    assert_eq!(
        (shop.status_of("t").await, running.worker.stats().failed),
        (ThreadStatus::Stopped(RunStatus::Suspended), 0)
    );
    art_agent::Threads::new(shop.journal()).get("t").cancel_run(&"outside".into()).await.unwrap();
    assert_eq!(shop.fleet.result(&id).await.status, JobStatus::Ok);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_run_that_the_first_release_parked_keeps_its_thread_and_goes_on() {
    let shop = Shop::new(ToolSpec::needing_approval);
    outside_run(&shop, "old", "pay").await.unwrap();
    shop.fleet.command::<()>("HSET", ("savant:job:parked:old", "job", job("old", "pay"), "thread", "t"));
    shop.fleet.command::<()>("MSET", ("savant:run:parked:t", "old", "savant:result:old", r#"{"status":"suspended"}"#));
    shop.fleet.command::<()>("ZADD", ("savant:jobs:suspended", "inf", "old"));
    let _running = start(shop.worker("w:1", &obedient()));
    let next = shop.submit_to("t", "Next.").await;
    eventually(|| shop.fleet.command::<u64>("ZCARD", "savant:jobs:waiting") == 1).await;

    shop.fleet.queue.approve(&shop.journal(), "old", Decision::approve()).await.unwrap();
    shop.fleet.result(&next).await;
    assert_eq!((shop.fleet.result("old").await.status, shop.payments()), (JobStatus::Ok, 1));
    shop.fleet.assert_nothing_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_run_that_the_first_release_left_open_goes_first_unless_its_job_has_gone() {
    let queues = [vec![job("next", "Next."), job("old", "stall")], vec![job("next", "Next.")]];
    for (jobs, ending) in queues.into_iter().zip([RunStatus::Success, RunStatus::Cancelled]) {
        let shop = Shop::new(|spec| spec);
        interrupted_run(&shop, "old").await;
        shop.fleet.command::<()>("RPUSH", (QUEUE, jobs));
        let _running = start(shop.worker("w:1", &saying("Done.")));
        assert_eq!(shop.fleet.result("next").await.status, JobStatus::Ok);
        assert_eq!(endings(&shop).await, [ending, RunStatus::Success]);
        shop.fleet.assert_nothing_is_left().await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_line_moves_on_when_a_worker_of_the_first_release_takes_its_first_job() {
    let (shop, model) = (Shop::new(|spec| spec), obedient());
    let _running = start(shop.worker("w:1", &model).provider("ollama", 1));
    let blocker = shop.submit_to("other", "stall").await;
    shop.fleet.command::<()>("RPUSH", (QUEUE, job("first", "One."), job("second", "Two.")));
    eventually(|| shop.fleet.command::<u64>("ZCARD", "savant:jobs:waiting") == 1).await;
    assert_eq!(shop.fleet.command::<String>("LPOP", QUEUE), job("first", "One."));
    shop.fleet.command::<()>("ZADD", ("savant:lines", 0, "t"));
    shop.fleet.queue.cancel(&blocker).await.unwrap();
    assert_eq!(shop.fleet.result("second").await.status, JobStatus::Ok);
    shop.fleet.assert_nothing_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_waits_for_the_messages_in_its_threads_inbox() {
    let shop = Shop::new(|spec| spec);
    let message = InboxMessage::new("earlier".into(), "clerk", Message::user("First."));
    shop.journal().append(&"t".into(), &[Record::new(0, Entry::Received(message))]).await.unwrap();
    let clerk = || Agent::builder(obedient(), "lab:m".parse().unwrap()).name("clerk");
    let _running = start(shop.worker("w:1", &obedient()).agent(clerk()));
    let id = shop.submit_to("t", "Second.").await;
    eventually(|| shop.fleet.command::<u64>("ZCARD", "savant:jobs:waiting") == 1).await;

    let _host = Host::builder(shop.journal()).agent(clerk()).build().unwrap();
    let result = shop.fleet.result(&id).await;
    assert_eq!((result.status, shop.questions("t").await), (JobStatus::Ok, vec!["First.".into(), "Second.".into()]));
}
