use art_core::journal::{MemoryJournal, Timestamp};
use art_hub::Hub;
use art_queue::{Client, Job};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;
use serde_json::{Value, json};

use crate::support::{Site, Story, column};

const KEY: &str = "plainletterskey";

struct Fleet {
    redis: RedisServer,
    queue: Client,
    site: Site,
}

impl Fleet {
    async fn start() -> Self {
        let redis = RedisServer::start().unwrap();
        let (queue, site) = (Client::new(&redis.url()).unwrap(), site_on(&redis.url()).await);
        Self { redis, queue, site }
    }

    /// Writes what Savant's own worker and clients would.
    fn write(&self, command: &str, key: &str, value: impl ToString) {
        let mut connection = redis::Client::open(self.redis.url()).unwrap().get_connection().unwrap();
        redis::cmd(command).arg(format!("savant:{key}")).arg(value.to_string()).exec(&mut connection).unwrap();
    }
}

async fn site_on(url: &str) -> Site {
    let local = MemoryJournal::new();
    Story::asking("Hello").save(&local, "t").await;
    let hub = Hub::new().with_journal("local", local).with_queue(Client::new(url).unwrap());
    Site::of(hub.with_queue_journal("redis", RedisJournal::new(url).unwrap())).await
}

fn savant_job(id: &str, goal: &str) -> Value {
    json!({"job_id": id, "payload": {"goal_text": goal, "llm": {"provider": "google", "model": "m", "api_key": KEY}}})
}

#[tokio::test]
async fn without_redis_the_pages_say_so() {
    let site = Site::of(Hub::new()).await;
    for path in ["/jobs", "/workers"] {
        assert!(site.page(path).await.contains("started without Redis"));
        let json = site.get(&format!("/api{path}")).await;
        assert!(json.status == 503 && json.body.contains("started without Redis"));
    }
    assert!(site.page("/threads").await.contains("No threads yet"));
}

#[tokio::test]
async fn with_redis_down_local_threads_work_and_the_rest_say_why_not() {
    let hangs_up = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = site_on(&format!("redis://user:{KEY}@{}", hangs_up.local_addr().unwrap())).await;
    tokio::spawn(async move { while hangs_up.accept().await.is_ok() {} });

    assert!(site.page("/threads/local/t").await.contains("Hello"));
    for path in ["/jobs", "/workers", "/threads/redis"] {
        let page = site.page(path).await;
        assert!(
            page.contains("cannot be read") && page.contains("Redis at 127.0.0.1") && !page.contains(KEY),
            "{page}"
        );
        assert_eq!(site.get(&format!("/api{path}")).await.status, 503);
    }
    let metrics = site.page("/metrics").await;
    for line in ["art_queue_up 0", r#"art_journal_up{journal="redis"} 0"#, r#"art_journal_up{journal="local"} 1"#] {
        assert!(metrics.contains(line), "{metrics}");
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn what_savant_writes_is_shown() {
    let fleet = Fleet::start().await;
    let now = Timestamp::now().as_millis() / 1000;
    for (worker, seen) in [("box:1", now), ("box:0", now - 600)] {
        fleet.write("SADD", "workers:registry", worker);
        fleet.write("SET", &format!("workers:last_seen:{worker}"), seen);
    }
    fleet.write("SADD", "jobs:running", "busy");
    fleet.write("SET", "job:worker:busy", "box:1");
    fleet.write("SET", "job:meta:done", savant_job("done", "<marquee>Hi</marquee>"));
    fleet.write("LPUSH", "jobs:completed", json!({"job_id": "done", "ts": now, "status": "ok", "worker_id": "box:1"}));
    fleet.write(
        "SET",
        "result:done",
        json!({"status": "ok", "llm_input": "Goal: greet", "llm_output": "ACTION: finish"}),
    );

    let workers = &fleet.site.json("/workers").await["workers"];
    assert_eq!((column(workers, "alive"), column(workers, "jobs")), (json!([true, false]), json!([["busy"], []])));
    assert!(fleet.site.page("/workers").await.contains(r#"href="/jobs/busy""#));
    assert_eq!(column(&fleet.site.json("/jobs").await["jobs"], "state"), json!(["running", "completed"]));
    let job = fleet.site.page("/jobs/done").await;
    assert!(job.contains("\nGoal: greet</pre>") && job.contains("\nACTION: finish</pre>"), "{job}");
    for page in [job, fleet.site.page("/jobs").await] {
        assert!(!page.contains("<marquee") && page.contains("&#60;marquee&#62;Hi"));
    }
    let metrics = fleet.site.page("/metrics").await;
    assert!(
        metrics.contains(r#"art_queue_jobs{state="running"} 1"#) && metrics.contains(r#"art_workers{state="dead"} 1"#)
    );
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn keys_never_show() {
    let fleet = Fleet::start().await;
    let whole = savant_job("echo", &format!("My key is {KEY}"));
    let callback = format!("https://user:{KEY}@hooks.example/done?token={KEY}");
    let queued = [
        whole.to_string(),
        whole.to_string().trim_end_matches('}').to_owned(),
        json!(whole.to_string()).to_string(),
        json!({"job_id": "nested", "payload": savant_job("", "")["payload"].to_string()}).to_string(),
        json!({"job_id": "url", "callback_url": callback, "payload": {"llm": {"access_token": KEY}}}).to_string(),
    ];
    queued.iter().for_each(|job| fleet.write("RPUSH", "queue:reasoning", job));
    let error = format!("400 for url: https://models.example/m:generateContent?key={KEY}");
    fleet.write("LPUSH", "jobs:failed", json!({"job_id": "failed", "error": error}));
    fleet.write("SET", "result:failed", json!({"status": "error", "error": error}));

    assert_eq!(fleet.site.json("/jobs").await["jobs"].as_array().unwrap().len(), 6);
    for path in ["/jobs", "/jobs?state=queued", "/jobs/echo", "/jobs/nested", "/jobs/url", "/jobs/failed"] {
        for page in [fleet.site.page(path).await, fleet.site.json(path).await.to_string()] {
            assert!(!page.contains(KEY), "{path}: {page}");
        }
    }
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_is_canceled_and_then_retried() {
    let Fleet { queue, site, redis: _redis } = Fleet::start().await;
    let id = queue.submit(&Job::step("Name a prime.")).await.unwrap();
    let act = async |action: &str| site.post(&format!("/api/jobs/{id}/{action}"), json!({})).await;

    assert_eq!(act("retry").await.status, 409);
    assert_eq!(act("cancel").await.status, 200);
    assert_eq!(act("cancel").await.status, 409);
    assert_eq!(site.json(&format!("/jobs/{id}")).await["summary"]["state"], "canceled");
    let retried: Value = serde_json::from_str(&act("retry").await.body).unwrap();
    let again = site.json(&format!("/jobs/{}", retried["id"].as_str().unwrap())).await;
    assert_eq!((&again["summary"]["state"], &again["job"]["retry_of"]), (&json!("queued"), &json!(id)));
    assert_eq!(site.post("/api/jobs/unknown/cancel", json!({})).await.status, 404);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_long_queue_is_paged_and_outlives_a_restart_of_redis() {
    let mut fleet = Fleet::start().await;
    for number in 0..60 {
        fleet.queue.submit(&Job::step(number.to_string())).await.unwrap();
    }
    fleet.site.page("/jobs").await;
    fleet.redis.restart().unwrap();

    assert_eq!(fleet.site.json("/jobs").await["jobs"].as_array().unwrap().len(), 8);
    assert!(fleet.site.page("/jobs?state=queued").await.contains("?state=queued&#38;from=50"));
    let rest = fleet.site.json("/jobs?state=queued&from=50").await;
    assert_eq!(column(&rest["jobs"], "goal"), (50..60).map(|number| number.to_string()).collect::<Value>());
}
