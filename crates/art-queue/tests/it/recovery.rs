//! Workers that die, freeze or stop, and a Redis that restarts.

use std::{
    sync::{Mutex, mpsc},
    time::Duration,
};

use art_queue::{Job, JobStatus};
use art_testkit::ScriptedModel;

use crate::fleet::{Fleet, LEASE, answer, answering, eventually, stalling, start};

/// A model that blocks its worker's only thread, heartbeat included, until the sender is dropped.
fn freezing() -> (ScriptedModel, mpsc::Sender<()>) {
    let (thaw, frozen) = mpsc::channel();
    let frozen = Mutex::new(frozen);
    let model = ScriptedModel::from_fn(move |_, _| {
        let _ = frozen.lock().unwrap().recv();
        answer("thawed")
    });
    (model, thaw)
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_dead_workers_jobs_go_to_another_even_of_the_same_name() {
    let (fleet, stuck) = (Fleet::new(), stalling());
    let mut ids = Vec::new();
    for _ in 0..5 {
        ids.push(fleet.queue.submit(&Job::step("go")).await.unwrap());
    }
    let doomed = start(fleet.worker("pod:1", &stuck).lease(LEASE).concurrency(3));
    eventually(|| stuck.calls().len() == 3).await;
    assert_eq!(fleet.queue.depths().await.unwrap().queued_steps, 2);
    drop(doomed);
    let _heir = start(fleet.worker("pod:1", &answering("yes")));
    for id in &ids {
        assert_eq!(fleet.result(id).await.status, JobStatus::Ok);
    }
    fleet.assert_no_claim_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_worker_that_lost_its_claim_cannot_write() {
    let fleet = Fleet::new();
    let (model, thaw) = freezing();
    // In this order, a failing test thaws the worker before it waits for it.
    let (sleeper, thaw) = (start(fleet.worker("slow:1", &model).lease(LEASE)), thaw);
    let id = fleet.queue.submit(&Job::step("go")).await.unwrap();
    eventually(|| fleet.command("SISMEMBER", ("savant:jobs:running", &id))).await;
    let _heir = start(fleet.worker("quick:2", &answering("heir")));
    let first = fleet.result(&id).await;
    assert_eq!(first.final_text.as_deref(), Some("heir"));
    assert!(!fleet.queue.workers().await.unwrap().iter().find(|worker| worker.id == "slow:1").unwrap().alive);
    drop(thaw);
    eventually(|| sleeper.worker.stats().lost == 1).await;
    assert_eq!((fleet.result(&id).await, fleet.queue.depths().await.unwrap().completed), (first, 1));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_that_keeps_killing_workers_fails_and_its_neighbour_does_not() {
    let fleet = Fleet::new();
    let ids =
        [fleet.queue.submit(&Job::step("one")).await.unwrap(), fleet.queue.submit(&Job::step("two")).await.unwrap()];
    for calls in [2, 1] {
        let stuck = stalling();
        let doomed = start(fleet.worker("w:1", &stuck).lease(LEASE).max_attempts(2));
        eventually(|| stuck.calls().len() == calls && doomed.worker.stats().active == 2).await;
    }
    let _survivor = start(fleet.worker("w:2", &answering("yes")).max_attempts(2));
    let mut errors = [fleet.result(&ids[0]).await.error, fleet.result(&ids[1]).await.error];
    errors.sort();
    assert_eq!(errors, [None, Some("the job is out of attempts: 2 workers died while they had it".into())]);
    fleet.assert_no_claim_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_result_waits_for_redis_to_come_back() {
    let mut fleet = Fleet::new();
    let (model, thaw) = freezing();
    let (running, thaw) = (start(fleet.worker("w:1", &model).lease(LEASE * 120)), thaw);
    let id = fleet.queue.submit(&Job::step("go")).await.unwrap();
    eventually(|| running.worker.stats().active == 1).await;
    fleet.command::<()>("DEL", "savant:workers:registry");
    fleet.redis.stop();
    drop(thaw);
    tokio::time::sleep(Duration::from_millis(200)).await;
    fleet.redis.restart().unwrap();
    assert_eq!((fleet.result(&id).await.status, model.calls().len()), (JobStatus::Ok, 1));
    eventually(|| fleet.command("SISMEMBER", ("savant:workers:registry", "w:1"))).await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_claim_that_its_worker_does_not_know_of_is_given_back() {
    let fleet = Fleet::new();
    let _running = start(fleet.worker("w:1", &answering("yes")));
    fleet.result(&fleet.queue.submit(&Job::step("go")).await.unwrap()).await;
    // What a Redis that restarted from older data would hold: the claim of a job that the worker is done with.
    let (holder,): (String,) = fleet.command("ZRANGE", ("savant:workers:leases", 0, 0));
    let note = r#"{"id": "old", "queue": "reasoning", "digest": "d"}"#;
    fleet.command::<()>("HSET", (format!("savant:claims:{holder}:jobs"), 0, r#"{"job_id": "old"}"#));
    fleet.command::<()>("HSET", (format!("savant:claims:{holder}:notes"), 0, note));
    assert_eq!(fleet.result("old").await.status, JobStatus::Ok);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn stopping_finishes_what_it_can_and_gives_back_the_rest() {
    let fleet = Fleet::new();
    let slow = art_testkit::ScriptedReply::new().with_wait(Duration::from_millis(300)).with_text("done");
    for (reply, drain, left) in [(slow, LEASE * 60, 0), (art_testkit::ScriptedReply::stall(), Duration::ZERO, 1)] {
        let model = ScriptedModel::new([reply]);
        let running = start(fleet.worker("w:1", &model).drain_timeout(drain));
        fleet.queue.submit(&Job::step("go")).await.unwrap();
        eventually(|| model.calls().len() == 1).await;
        running.drain().unwrap();
        let depths = fleet.queue.depths().await.unwrap();
        assert_eq!((depths.completed, depths.queued_steps, depths.running), (1, left, 0));
        assert_eq!(fleet.queue.workers().await.unwrap(), []);
    }
}
