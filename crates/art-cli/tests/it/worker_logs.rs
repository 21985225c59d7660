//! A worker whose output nobody reads.

use std::{
    io::{BufRead, BufReader, PipeReader},
    process::Stdio,
    time::Duration,
};

use art_queue::{Client, Job, JobStatus};
use art_testkit::RedisServer;
use redis::Commands;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    task::spawn_blocking,
    time::timeout,
};

const PATIENCE: Duration = Duration::from_secs(120);
/// Each job logs a line, and this is more than a pipe and the worker's queue of lines hold together.
const JOBS: usize = 11_000;

struct Worker {
    process: Child,
    redis: RedisServer,
    _home: TempDir,
}

impl Worker {
    /// Its standard output and error are one pipe.
    fn start() -> (Self, PipeReader) {
        let (redis, home) = (RedisServer::start().unwrap(), TempDir::new().unwrap());
        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_art-worker"));
        command.env_clear().current_dir(home.path()).env("ART_HOME", home.path()).env("REDIS_URL", redis.url());
        command.args(["--concurrency", "256"]).kill_on_drop(true);
        let process = command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        (Self { process, redis, _home: home }, reader)
    }

    /// Has it refuse malformed jobs, which needs no model, and waits until it has reached the end of them.
    async fn refuse(&self, jobs: usize) {
        let mut redis = redis::Client::open(self.redis.url()).unwrap();
        let malformed: Vec<_> = (0..jobs).map(|number| format!("malformed {number}")).collect();
        redis.rpush::<_, _, ()>("savant:queue:reasoning", malformed).unwrap();
        let queue = Client::new(&self.redis.url()).unwrap();
        let last = queue.submit(&Job::step("go").with_field("goal_text", 7)).await.unwrap();
        assert_eq!(queue.wait(&last, PATIENCE).await.unwrap().status, JobStatus::Error);
    }

    async fn stop(mut self) {
        kill_process(Pid::from_raw(self.process.id().unwrap() as i32).unwrap(), Signal::TERM).unwrap();
        assert!(timeout(PATIENCE, self.process.wait()).await.expect("the exit hangs").unwrap().success());
    }
}

fn lines(output: PipeReader) -> impl Iterator<Item = Value> {
    BufReader::new(output).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_blocked_pipe_stops_neither_the_work_nor_the_exit() {
    let (worker, _unread) = Worker::start();
    worker.refuse(JOBS).await;
    worker.stop().await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn dropped_lines_are_counted_and_the_last_ones_are_written() {
    let (worker, output) = Worker::start();
    worker.refuse(JOBS).await;
    let mut lines = lines(output);
    let find_report = spawn_blocking(move || (lines.find_map(|line| line["dropped_lines"].as_u64()), lines));
    let (dropped, rest) = timeout(PATIENCE, find_report).await.unwrap().unwrap();
    assert!((1..1100).contains(&dropped.unwrap()), "{dropped:?}");
    let last = spawn_blocking(move || rest.last().unwrap());
    worker.stop().await;
    assert_eq!(last.await.unwrap()["message"], "the worker has stopped");
}
