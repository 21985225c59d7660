//! Single steps on a worker that stays alive.

use std::time::Duration;

use art_core::{Error, ErrorKind, ProviderConfig};
use art_queue::{Job, JobState, JobStatus};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::{Value, json};
use wiremock::{Mock, ResponseTemplate};

use crate::fleet::{Fleet, KEY, answer, answering, bodies, endpoint, eventually, stalling, start};

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_result_serves_clients_that_block_and_clients_that_poll() {
    let fleet = Fleet::new();
    let mut blocking = redis::Client::open(fleet.redis.url()).unwrap();
    let blocked = std::thread::spawn(move || {
        redis::cmd("BLPOP").arg(("savant:result:a", 60)).query::<(String, String)>(&mut blocking).unwrap().1
    });
    eventually(|| fleet.command::<String>("INFO", "clients").contains("blocked_clients:1")).await;
    let running = start(fleet.worker("w:1", &answering("yes")));
    fleet.push(&json!({"job_id": "a", "payload": {"goal_text": "Well?"}}));
    let popped = blocked.join().unwrap();
    assert_eq!(popped, fleet.command::<String>("GET", "savant:result:a"));
    let result: Value = serde_json::from_str(&popped).unwrap();
    let expected = json!({"status": "ok", "job_id": "a", "worker_id": "w:1", "finish": true, "final_text": "yes", "tool_name": null});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(result.get(field), Some(value), "{field}");
    }
    assert!((1..=300).contains(&fleet.command::<i64>("TTL", "savant:result:a")));
    assert_eq!(fleet.queue.job("a").await.unwrap().unwrap().summary.state, Some(JobState::Completed));
    eventually(|| running.worker.stats().completed == 1).await;
    fleet.assert_no_claim_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn bad_jobs_fail_with_their_cause_and_without_their_key() {
    let fleet = Fleet::new();
    let model =
        ScriptedModel::from_fn(|_, _| ScriptedReply::error(Error::new(ErrorKind::Auth, format!("bad key {KEY}"))));
    let _running = start(fleet.worker("w:1", &model).max_job_bytes(1000).callback_hosts(["127.0.0.1"]));
    let llm = json!({"provider": "ollama", "api_key": KEY});
    let jobs = [
        ("cut", format!(r#"{{"job_id": "cut", "payload": {{"llm": {llm}"#), "not valid JSON"),
        ("type", json!({"job_id": "type", "payload": {"llm": KEY}}).to_string(), "`llm` must be an object"),
        ("big", json!({"a": "x".repeat(9000), "job_id": "big"}).to_string(), "takes 1000 at most"),
        ("host", json!({"job_id": "host", "callback_url": fleet.redis.url().replace("redis://127.0.0.1", "http://localhost")}).to_string(), "callback hosts"),
        ("auth", json!({"job_id": "auth", "payload": {"llm": llm}}).to_string(), "bad key [removed]"),
    ];
    fleet.command::<()>("RPUSH", ("savant:queue:reasoning", b"\xff\xfe", "[]", "null"));
    for (id, job, cause) in &jobs {
        fleet.command::<()>("RPUSH", ("savant:queue:reasoning", job));
        assert_eq!(fleet.result(id).await.status, JobStatus::Error);
        let stored: String = fleet.command("GET", format!("savant:result:{id}"));
        assert!(stored.contains(cause) && !stored.contains(KEY), "{stored}");
    }
    let log: Vec<String> = fleet.command("LRANGE", ("savant:jobs:failed", 0, -1));
    assert!(log.len() == 8 && !log.concat().contains(KEY), "{log:?}");
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_blackboard_and_the_callback_hear_of_an_answer() {
    let (fleet, hub) = (Fleet::new(), endpoint().await);
    Mock::given(wiremock::matchers::path("/done"))
        .respond_with(ResponseTemplate::new(503))
        .up_to_n_times(1)
        .with_priority(1)
        .mount(&hub)
        .await;
    let _running = start(fleet.worker("w:1", &answering("yes")).savant_hub(hub.uri()));
    let payload = json!({"blackboard_session_id": "b", "correlation_id": "c", "persona": {"name": "clerk"}});
    fleet.push(&json!({"job_id": "a", "callback_url": format!("{}/done", hub.uri()), "payload": payload}));
    let heard = bodies(&hub, 3).await;
    let event = json!({
        "session_id": "b", "type": "result_emitted", "actor_id": "clerk", "actor_type": "agent", "visibility": "public",
        "payload": {"text": "yes", "job_id": "a", "correlation_id": "c"},
    });
    assert_eq!(heard[0], ("/blackboard/events".into(), json!({"event": event})));
    let stored: Value = serde_json::from_str(&fleet.command::<String>("GET", "savant:result:a")).unwrap();
    assert_eq!((&heard[1].1, &heard[2].1, &stored["correlation_id"]), (&stored, &stored, &json!("c")));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn cancelling_ends_the_call_clears_the_flag_and_calls_back() {
    let (fleet, hub, model) = (Fleet::new(), endpoint().await, stalling());
    let job = Job::step("wait").with_callback(hub.uri());
    let early = fleet.queue.submit(&job).await.unwrap();
    assert!(fleet.queue.cancel(&early).await.unwrap());
    let _running = start(fleet.worker("w:1", &model));
    let late = fleet.queue.submit(&job).await.unwrap();
    eventually(|| model.open_streams() == 1).await;
    assert!(fleet.queue.cancel(&late).await.unwrap());
    for (id, worker) in [(&early, None), (&late, Some(&json!("w:1")))] {
        let result = fleet.result(id).await;
        assert_eq!((result.status, result.rest.get("worker_id")), (JobStatus::Canceled, worker));
    }
    assert!(bodies(&hub, 2).await.iter().all(|(_, body)| body["status"] == "canceled"));
    let flags: u64 = fleet.command("SCARD", "savant:jobs:cancel:requested");
    assert_eq!((model.calls().len(), model.open_streams(), flags), (1, 0, 0));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn jobs_for_a_busy_local_model_stay_in_the_queue() {
    let fleet = Fleet::new();
    let model = ScriptedModel::from_fn(|_, options| match options.provider().provider_name() {
        "ollama" => ScriptedReply::stall(),
        _ => answer("remote"),
    });
    for goal in ["first", "second", "third"] {
        fleet.queue.submit(&Job::step(goal)).await.unwrap();
    }
    let _running = start(fleet.worker("w:1", &model).provider("ollama", 1).provider("lab", 16));
    let behind = fleet.queue.submit(&Job::step("fourth").with_model(&ProviderConfig::new("lab", "m"))).await.unwrap();
    assert_eq!(fleet.result(&behind).await.final_text.as_deref(), Some("remote"));
    let queued = fleet.queue.jobs(JobState::Queued, 0, 10).await.unwrap().jobs;
    assert_eq!(queued.into_iter().filter_map(|job| job.goal).collect::<Vec<_>>(), ["second", "third"]);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_delivered_again_is_done_once() {
    let (fleet, model) = (Fleet::new(), answering("yes"));
    let job = json!({"job_id": "a", "payload": {}});
    fleet.push(&job);
    fleet.push(&job);
    let _running = start(fleet.worker("w:1", &model));
    fleet.result("a").await;
    fleet.push(&job);
    fleet.assert_no_claim_is_left().await;
    assert_eq!((model.calls().len(), fleet.queue.depths().await.unwrap().completed), (1, 1));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_silent_model_times_out() {
    let fleet = Fleet::new();
    let _running = start(fleet.worker("w:1", &stalling()).step_timeout(Duration::from_millis(10)));
    let id = fleet.queue.submit(&Job::step("wait")).await.unwrap();
    assert_eq!(fleet.result(&id).await.rest["error_kind"], "timeout");
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn results_that_are_stored_together_reach_their_own_jobs() {
    let fleet = Fleet::new();
    let model = ScriptedModel::from_fn(|prompt, _| {
        let text = prompt[0].text();
        let goal = text.lines().find_map(|line| line.strip_prefix("Goal: ")).unwrap();
        ScriptedReply::new().with_wait(Duration::from_millis(goal.parse::<u64>().unwrap() % 20)).with_text(goal)
    });
    let mut ids = Vec::new();
    for number in 0..200 {
        ids.push(fleet.queue.submit(&Job::step(number.to_string())).await.unwrap());
    }
    let _running = start(fleet.worker("w:1", &model).concurrency(100));
    for (number, id) in ids.iter().enumerate() {
        assert_eq!(fleet.result(id).await.final_text, Some(number.to_string()));
    }
    assert_eq!(fleet.queue.depths().await.unwrap().completed, 100);
    fleet.assert_no_claim_is_left().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn of_a_huge_job_redis_reads_only_the_start() {
    let fleet = Fleet::new();
    let _running = start(fleet.worker("w:1", &answering("yes")));
    for (id, mebibytes, thread) in [("large", 5, Some("t")), ("huge", 17, None)] {
        let job = format!(r#"{{"job_id": "{id}", "a": "{}", "thread_id": "t"}}"#, "x".repeat(mebibytes << 20));
        fleet.command::<()>("RPUSH", ("savant:queue:reasoning", job));
        assert_eq!(fleet.result(id).await.rest["error_kind"], "too_large");
        let stored: Value =
            serde_json::from_str(&fleet.command::<String>("GET", format!("savant:result:{id}"))).unwrap();
        assert_eq!(stored["thread_id"].as_str(), thread);
    }
    fleet.assert_no_claim_is_left().await;
}
