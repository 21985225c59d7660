//! Jobs that wait for a busy provider.

use std::{ops::Range, time::Duration};

use art_core::ProviderConfig;
use art_queue::{Job, JobStatus};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;

use crate::fleet::{Fleet, Running, answer, answering, eventually, start};

const QUEUE: &str = "savant:queue:reasoning";

fn job(id: &str, provider: &str) -> String {
    json!({"job_id": id, "payload": {"goal_text": id, "llm": {"provider": provider, "model": "m"}}}).to_string()
}

fn local_jobs(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| job(&format!("local-{number}"), "ollama")).collect()
}

/// A worker whose Ollama is stuck on the first of `count` jobs.
async fn stuck_on_backlog(fleet: &Fleet, count: usize) -> Running {
    fleet.command::<()>("RPUSH", (QUEUE, local_jobs(0..count)));
    let model = ScriptedModel::from_fn(|_, options| match options.provider().provider_name() {
        "ollama" => ScriptedReply::stall(),
        _ => answer("remote"),
    });
    let worker = fleet.worker("w:1", &model).provider("ollama", 1).provider("lab", 2).drain_timeout(Duration::ZERO);
    let running = start(worker);
    assert_remote_job_passes(fleet).await;
    running
}

async fn assert_remote_job_passes(fleet: &Fleet) {
    let id = fleet.queue.submit(&Job::step("go").with_model(&ProviderConfig::new("lab", "m"))).await.unwrap();
    assert_eq!(fleet.result(&id).await.final_text.as_deref(), Some("remote"));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn any_number_of_them_stay_in_their_list_hold_up_no_others_and_are_read_once() {
    let fleet = Fleet::new();
    let _running = stuck_on_backlog(&fleet, 2000).await;
    let reads = fleet.calls_of("lindex");
    for _ in 0..5 {
        assert_remote_job_passes(&fleet).await;
    }
    assert!(fleet.calls_of("lindex") - reads < 50, "{reads}, then {}", fleet.calls_of("lindex"));
    assert_eq!(fleet.command::<Vec<String>>("LRANGE", (QUEUE, 0, -1)), local_jobs(1..2000));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn others_may_change_the_list_meanwhile() {
    let fleet = Fleet::new();
    let _running = stuck_on_backlog(&fleet, 6).await;
    // Savant's hub cancels `local-2` by building the list anew, and a client adds a job, so the length is the same.
    let rebuilt = [local_jobs(1..2), local_jobs(3..6), vec![job("remote", "lab")]].concat();
    let mut rebuild = redis::pipe();
    rebuild.atomic().del(QUEUE).rpush(QUEUE, rebuilt).sadd("savant:jobs:cancel:requested", "local-2");
    rebuild.exec(&mut redis::Client::open(fleet.redis.url()).unwrap()).unwrap();
    assert_eq!(fleet.result("remote").await.status, JobStatus::Ok);

    // Savant's own worker takes one, and our client cancels the last.
    fleet.command::<()>("LPOP", QUEUE);
    assert_remote_job_passes(&fleet).await;
    assert!(fleet.queue.cancel("local-5").await.unwrap());
    assert_remote_job_passes(&fleet).await;
    assert_eq!(fleet.command::<Vec<String>>("LRANGE", (QUEUE, 0, -1)), local_jobs(3..5));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn they_start_in_order_when_there_is_room() {
    let fleet = Fleet::new();
    let stuck = stuck_on_backlog(&fleet, 20).await;
    fleet.command::<()>("RPUSH", (QUEUE, (0..20).map(|n| job(&format!("lab-{n}"), "lab")).collect::<Vec<_>>()));
    eventually(|| stuck.worker.stats().completed == 21).await;
    stuck.drain().unwrap();

    let model = answering("yes");
    let _running = start(fleet.worker("w:2", &model).provider("ollama", 1));
    fleet.result("local-19").await;
    for (number, prompt) in model.prompts().iter().enumerate() {
        assert!(prompt[0].text().contains(&format!("Goal: local-{number}\n")), "{number}");
    }
    fleet.assert_nothing_is_left().await;
}
