//! The client alone, on keys as Savant's own worker and clients write them.

use art_core::{ErrorKind, journal::Timestamp};
use art_queue::{Client, Job, JobState, JobStatus};
use serde_json::json;

use crate::fleet::{Fleet, KEY};

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn savants_own_records_are_read_without_keys() {
    let fleet = Fleet::new();
    let job = json!({"job_id": "f", "created_at": "1970-01-01T00:00:09Z", "payload": {"llm": {"api_key": KEY}}});
    let error = format!("400 for url https://host.test/?key=other-key, with {KEY}");
    fleet.command::<()>("SET", ("savant:job:meta:f", job.to_string()));
    fleet.command::<()>("SET", ("savant:result:f", json!({"status": "error", "error": error}).to_string()));
    fleet
        .command::<()>("LPUSH", ("savant:jobs:failed", json!({"job_id": "f", "ts": 10.5, "error": error}).to_string()));
    fleet.command::<()>("RPUSH", ("savant:queue:reasoning", format!("{{\"api_key\": \"{KEY}")));

    let (detail, result) = (fleet.queue.job("f").await.unwrap().unwrap(), fleet.queue.result("f").await.unwrap());
    assert_eq!(detail.summary.state, Some(JobState::Failed));
    let times = [detail.summary.created_at, detail.summary.ended_at];
    assert_eq!(times, [9000, 10_500].map(|millis| Some(Timestamp::from_millis(millis))));
    let failed = fleet.queue.jobs(JobState::Failed, 0, 10).await.unwrap();
    let queued = fleet.queue.jobs(JobState::Queued, 0, 10).await.unwrap();
    assert_eq!((failed.jobs[0].id.as_deref(), queued.jobs.len()), (Some("f"), 1));
    let shown = format!("{detail:?} {result:?} {failed:?} {queued:?}");
    assert!(!shown.contains(KEY) && !shown.contains("other-key"), "{shown}");

    let again = fleet.queue.retry("f").await.unwrap();
    let queued: String = fleet.command("LINDEX", ("savant:queue:reasoning", -1));
    assert!(queued.contains(KEY) && queued.contains(&again) && queued.contains(r#""retry_of":"f""#), "{queued}");
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn workers_are_alive_for_a_minute() {
    let fleet = Fleet::new();
    let now = Timestamp::now().as_millis() / 1000;
    fleet.command::<()>("SADD", ("savant:workers:registry", "a:1", "b:2"));
    fleet.command::<()>("MSET", ("savant:workers:last_seen:a:1", now - 61, "savant:workers:heartbeat:b:2", now + 600));
    fleet.command::<()>("SADD", ("savant:jobs:running", "j"));
    fleet.command::<()>("SET", ("savant:job:worker:j", "b:2"));
    let workers = fleet.queue.workers().await.unwrap();
    let seen: Vec<_> = workers.iter().map(|worker| (worker.id.as_str(), worker.alive, worker.jobs.join(","))).collect();
    assert_eq!(seen, [("b:2", true, "j".into()), ("a:1", false, String::new())]);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn queued_jobs_are_paged_across_both_lists_under_their_prefix() {
    let fleet = Fleet::new();
    let queue = fleet.queue.clone().with_prefix("other");
    for job in [Job::run("3"), Job::step("1"), Job::step("2"), Job::run("4")] {
        queue.submit(&job).await.unwrap();
    }
    for (offset, limit, expected) in [(0, 1, "1"), (1, 2, "23"), (3, 9, "4"), (usize::MAX, 1, "")] {
        let page = queue.jobs(JobState::Queued, offset, limit).await.unwrap();
        let goals: String = page.jobs.into_iter().filter_map(|job| job.goal).collect();
        assert_eq!((goals.as_str(), page.total), (expected, 4));
    }
    assert_eq!(fleet.queue.depths().await.unwrap().of(JobState::Queued), 0);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_queued_job_is_canceled_without_a_worker() {
    let fleet = Fleet::new();
    fleet.push(&json!({"job_id": "no-meta"}));
    assert!(fleet.queue.cancel("no-meta").await.unwrap());
    assert_eq!(fleet.result("no-meta").await.status, JobStatus::Canceled);
    assert!(!fleet.queue.cancel("no-meta").await.unwrap());
    assert_eq!(fleet.queue.cancel("unknown").await.unwrap_err().kind(), ErrorKind::NotFound);
    fleet.assert_no_claim_is_left().await;
}

#[test]
fn a_password_is_never_shown() {
    let (good, bad) = (Client::new("rediss://u:hidden-word@localhost/1"), Client::new("redis://:hidden-word@:x"));
    assert!(good.is_ok() && bad.is_err());
    assert!(!format!("{good:?} {bad:?}").contains("hidden-word"));
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_page_has_500_jobs_at_most_and_is_read_in_pieces() {
    let fleet = Fleet::new();
    let jobs: Vec<_> = (0..600).map(|number| json!({"job_id": number.to_string()}).to_string()).collect();
    fleet.command::<()>("RPUSH", ("savant:queue:reasoning", &jobs[..125]));
    fleet.command::<()>("RPUSH", ("savant:queue:runs", &jobs[125..]));
    let page = fleet.queue.jobs(JobState::Queued, 7, usize::MAX).await.unwrap();
    assert!(page.jobs.into_iter().map(|job| job.id.unwrap()).eq((7..507).map(|number| number.to_string())));
    let stats: String = fleet.command("INFO", "commandstats");
    let reads = stats.split_once("cmdstat_lrange:calls=").unwrap().1.split(',').next().unwrap();
    assert!(reads.parse::<u32>().unwrap() >= 10, "{reads}");
}
