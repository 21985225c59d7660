//! A Redis server with workers on it.

use std::{thread, time::Duration};

use art_core::{CancelToken, Result};
use art_queue::{Client, JobResult, Worker, WorkerBuilder};
use art_testkit::{RedisServer, ScriptedModel, ScriptedReply};
use redis::{FromRedisValue, ToRedisArgs};
use serde_json::Value;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const LEASE: Duration = Duration::from_secs(1);
pub(crate) const KEY: &str = "sk-synthetic-0123456789";

pub(crate) struct Fleet {
    pub(crate) redis: RedisServer,
    pub(crate) queue: Client,
}

impl Fleet {
    pub(crate) fn new() -> Self {
        let redis = RedisServer::start().unwrap();
        Self { queue: Client::new(&redis.url()).unwrap(), redis }
    }

    pub(crate) fn worker(&self, id: &str, model: &ScriptedModel) -> WorkerBuilder {
        Worker::builder(self.queue.clone(), model.clone()).id(id)
    }

    pub(crate) fn command<T: FromRedisValue>(&self, name: &str, arguments: impl ToRedisArgs) -> T {
        redis::cmd(name).arg(arguments).query(&mut redis::Client::open(self.redis.url()).unwrap()).unwrap()
    }

    pub(crate) fn push(&self, job: &Value) {
        self.command("RPUSH", ("savant:queue:reasoning", job.to_string()))
    }

    pub(crate) async fn result(&self, id: &str) -> JobResult {
        self.queue.wait(id, PATIENCE).await.unwrap()
    }

    pub(crate) async fn assert_no_claim_is_left(&self) {
        let held = |pattern: &str| self.command::<Vec<String>>("KEYS", format!("savant:{pattern}")).len();
        let patterns = ["claims:*:jobs", "claims:*:notes", "jobs:running", "job:worker:*", "staged:*", "queue:*"];
        eventually(|| patterns.into_iter().all(|pattern| held(pattern) == 0)).await;
    }

    /// For when every job has ended.
    pub(crate) async fn assert_nothing_is_left(&self) {
        self.assert_no_claim_is_left().await;
        let left = |pattern: &str| self.command::<Vec<String>>("KEYS", format!("savant:{pattern}")).len();
        let of_jobs = ["job:open:*", "job:parked:*", "jobs:waiting", "jobs:rechecks", "jobs:cancel:requested"];
        let others = ["line*", "runs:unclosed", "backlog:*:labels", "backlog:*:counts", "backlog:*:seal"];
        eventually(|| of_jobs.into_iter().chain(others).all(|pattern| left(pattern) == 0)).await;
    }

    /// How often Redis has run a command, in scripts too.
    pub(crate) fn calls_of(&self, command: &str) -> u64 {
        let stats: String = self.command("INFO", "commandstats");
        let calls = stats.split_once(&format!("cmdstat_{command}:calls=")).and_then(|(_, rest)| rest.split(',').next());
        calls.map_or(0, |calls| calls.parse().unwrap())
    }
}

/// A worker on a runtime of its own. Dropping it ends that runtime, with no chance to tidy up, as a kill would.
pub(crate) struct Running {
    pub(crate) worker: Worker,
    stop: CancelToken,
    kill: CancelToken,
    thread: Option<thread::JoinHandle<Result<()>>>,
}

pub(crate) fn start(builder: WorkerBuilder) -> Running {
    let (worker, stop, kill) = (builder.build().unwrap(), CancelToken::new(), CancelToken::new());
    let moved = (worker.clone(), stop.clone(), kill.clone());
    let thread = thread::spawn(move || {
        let (worker, stop, kill) = moved;
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            tokio::select! {
                () = kill.cancelled() => Ok(()),
                outcome = worker.run(&stop) => outcome,
            }
        })
    });
    Running { worker, stop, kill, thread: Some(thread) }
}

impl Running {
    pub(crate) fn drain(mut self) -> Result<()> {
        self.stop.cancel();
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill.cancel();
        self.thread.take().map(thread::JoinHandle::join);
    }
}

pub(crate) fn answer(text: &str) -> ScriptedReply {
    ScriptedReply::text(format!("ACTION: finish\nRESULT: {text}\nREASONING: known"))
}

pub(crate) fn answering(text: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |_, _| answer(text))
}

pub(crate) fn stalling() -> ScriptedModel {
    ScriptedModel::from_fn(|_, _| ScriptedReply::stall())
}

pub(crate) async fn eventually(mut holds: impl FnMut() -> bool) {
    until(async || holds()).await;
}

pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("the condition never held");
}

pub(crate) async fn endpoint() -> MockServer {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(ResponseTemplate::new(200)).mount(&server).await;
    server
}

/// The path and body of each request, once there are `count`.
pub(crate) async fn bodies(server: &MockServer, count: usize) -> Vec<(String, Value)> {
    until(async || server.received_requests().await.unwrap().len() >= count).await;
    let requests = server.received_requests().await.unwrap();
    requests.iter().map(|request| (request.url.path().into(), request.body_json().unwrap())).collect()
}
