//! `art jobs` and `art-worker` on one Redis.

use std::process::Stdio;

use art_core::journal::{Entry, JournalExt};
use art_store_redis::RedisJournal;
use art_testkit::RedisServer;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::sandbox::{Outcome, Sandbox};

fn jobs(sandbox: &Sandbox, redis: &RedisServer, arguments: &[&str]) -> Child {
    sandbox.command(&[&["--json", "jobs"], arguments].concat()).env("REDIS_URL", redis.url()).spawn().unwrap()
}

async fn outcome(process: Child) -> Outcome {
    process.wait_with_output().await.unwrap().into()
}

async fn submit(sandbox: &Sandbox, redis: &RedisServer, arguments: &[&str]) -> String {
    let queued = outcome(jobs(sandbox, redis, &[&["submit"], arguments].concat())).await;
    queued.json(0)["job_id"].as_str().unwrap().to_owned()
}

fn worker(sandbox: &Sandbox, redis: &RedisServer) -> Child {
    let art = sandbox.command(&[]);
    let variables = art.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
    let mut worker = Command::new(env!("CARGO_BIN_EXE_art-worker"));
    worker.env_clear().envs(variables).env("REDIS_URL", redis.url()).env("ACME_KEY", "key-of-acme");
    worker.current_dir(sandbox.work()).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap()
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_job_names_an_agent_and_carries_a_user_context_schema_and_credential() {
    let (sandbox, _provider) = Sandbox::scripted([r#"{"sum": "7"}"#, r#"{"sum": 7}"#]).await;
    let redis = RedisServer::start().unwrap();
    let config = "[agents.clerk]\n[queue.credentials.acme]\nopenai-compatible = 'ACME_KEY'";
    std::fs::write(sandbox.home().join("art.toml"), config).unwrap();
    let schema = json!({"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]});
    std::fs::write(sandbox.work().join("sum.json"), schema.to_string()).unwrap();
    let _worker = worker(&sandbox, &redis);

    let flags = r#"--agent clerk --user ada --context {"tenant":4} --schema sum.json --credential acme Add."#;
    let id = submit(&sandbox, &redis, &flags.split(' ').collect::<Vec<_>>()).await;
    let result = outcome(jobs(&sandbox, &redis, &["result", &id, "--timeout", "60"])).await.json(0);
    let answer: serde_json::Value = serde_json::from_str(result["final_text"].as_str().unwrap()).unwrap();
    assert_eq!((answer, &result["run"]["agent"]), (json!({"sum": 7}), &json!("clerk")));
    let records = RedisJournal::new(&redis.url()).unwrap().read_all(&id.into()).await.unwrap();
    let Entry::RunStarted(start) = records[0].entry() else { panic!("{records:?}") };
    assert_eq!((start.user_id.as_deref(), start.credential.as_deref()), (Some("ada"), Some("acme")));
    assert_eq!(start.context, json!({"tenant": 4}));

    let refused = outcome(jobs(&sandbox, &redis, &["submit", "--agent", "step", "--user", "ada", "Go."])).await;
    assert!(refused.json(2).to_string().contains("--user is for whole runs"), "{}", refused.stdout);
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn waiting_and_following_outlast_redis_and_cancelling_needs_no_worker() {
    let (sandbox, mut redis) = (Sandbox::new("http://127.0.0.1:1"), RedisServer::start().unwrap());
    let id = submit(&sandbox, &redis, &["Hello."]).await;
    redis.stop();
    let mut watchers = [jobs(&sandbox, &redis, &["result", &id, "--wait"]), jobs(&sandbox, &redis, &["follow", &id])];
    for watcher in &mut watchers {
        let warning = BufReader::new(watcher.stderr.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
        assert!(warning.contains("waiting for it"), "{warning}");
    }
    redis.restart().unwrap();
    outcome(jobs(&sandbox, &redis, &["cancel", &id])).await.json(0);
    for watcher in watchers {
        assert_eq!(outcome(watcher).await.json(4)["status"], "canceled");
    }
}
