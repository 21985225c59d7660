//! A fleet whose Redis is replaced under Sentinel.

use std::{
    collections::HashMap,
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use art_core::{
    CancelToken, ErrorKind, Tool, ToolContext, ToolOutput, ToolSpec, async_trait,
    journal::{Journal, ThreadQuery},
};
use art_queue::{Client, Job, JobStatus, Worker};
use art_store_redis::RedisJournal;
use art_testkit::{RedisServer, ScriptedModel, ScriptedReply};
use art_tools::ToolRegistry;
use redis::{FromRedisValue, RedisResult};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fleet::{PATIENCE, answering, eventually, start};

const PASSWORD: &str = "data-word";
const SENTINEL_PASSWORD: &str = "watch-word";
const RUNS: usize = 3;

fn ask<T: FromRedisValue>(port: u16, password: &str, words: &[&str]) -> RedisResult<T> {
    let mut client = redis::Client::open(format!("redis://:{password}@127.0.0.1:{port}"))?;
    redis::cmd(words[0]).arg(&words[1..]).query(&mut client)
}

fn tell(server: &RedisServer, words: &[&str]) {
    ask(server.port(), PASSWORD, words).unwrap()
}

fn server() -> RedisServer {
    RedisServer::start_with(["--requirepass", PASSWORD, "--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0"])
        .unwrap()
}

struct Sentinel {
    process: Child,
    port: u16,
    _folder: TempDir,
}

impl Sentinel {
    /// Watches `primary` as `jobs`, and believes that there have been `failovers` so far.
    async fn start(primary: &RedisServer, failovers: u32) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let settings = format!(
            "bind 127.0.0.1\nport {port}\nlogfile log\nrequirepass {SENTINEL_PASSWORD}\n\
             sentinel monitor jobs 127.0.0.1 {} 1\nsentinel auth-pass jobs {PASSWORD}\n\
             sentinel config-epoch jobs {failovers}\nsentinel down-after-milliseconds jobs 2000\n\
             sentinel failover-timeout jobs 5000\n",
            primary.port()
        );
        fs::write(folder.path().join("sentinel.conf"), settings).unwrap();
        let log = folder.path().join("log");
        let mut command = Command::new("redis-server");
        command.args(["sentinel.conf", "--sentinel"]).current_dir(folder.path()).stdin(Stdio::null());
        let sentinel = Self { process: command.spawn().unwrap(), port, _folder: folder };
        // The log shows that the listener is ours before anything is sent to it.
        eventually(|| fs::read_to_string(&log).is_ok_and(|log| log.contains("+monitor"))).await;
        sentinel
    }

    fn ask<T: FromRedisValue>(&self, question: &str) -> RedisResult<T> {
        ask(self.port, SENTINEL_PASSWORD, &["SENTINEL", question, "jobs"])
    }

    fn knows_a_replica(&self) -> bool {
        let replicas: Vec<HashMap<String, String>> = self.ask("REPLICAS").unwrap();
        replicas.iter().any(|replica| replica["flags"] == "slave" && replica["master-link-status"] == "ok")
    }

    fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        self.stop();
    }
}

fn url(sentinels: &[&Sentinel]) -> String {
    let hosts: Vec<_> = sentinels.iter().map(|sentinel| format!("127.0.0.1:{}", sentinel.port)).collect();
    format!("redis+sentinel://:{PASSWORD}@{}/jobs/2?sentinel_password={SENTINEL_PASSWORD}", hosts.join(","))
}

async fn replicate(primary: &RedisServer, replica: &RedisServer) {
    let mark = art_core::TraceId::generate().to_string();
    tell(primary, &["SET", "mark", &mark]);
    eventually(|| ask::<String>(replica.port(), PASSWORD, &["GET", "mark"]).is_ok_and(|seen| seen == mark)).await;
}

/// Pays at once, but returns only when it is let go.
#[derive(Clone)]
struct Pay {
    spec: ToolSpec,
    payments: Arc<AtomicUsize>,
    let_go: CancelToken,
}

#[async_trait]
impl Tool for Pay {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, _: Value, _: &ToolContext) -> ToolOutput {
        self.payments.fetch_add(1, SeqCst);
        self.let_go.cancelled().await;
        ToolOutput::text("paid")
    }
}

/// Loses the primary while runs are inside their tool, so that each has a result to store and no Redis to take it.
async fn assert_the_fleet_survives(lose: impl AsyncFnOnce(&mut RedisServer, &Sentinel, &CancelToken)) {
    let (mut primary, replica) = (server(), server());
    tell(&replica, &["REPLICAOF", "127.0.0.1", &primary.port().to_string()]);
    replicate(&primary, &replica).await;
    let sentinel = Sentinel::start(&primary, 0).await;
    eventually(|| sentinel.knows_a_replica()).await;

    let url = url(&[&sentinel]);
    let (queue, journal) = (Client::new(&url).unwrap(), RedisJournal::new(&url).unwrap());
    let spec = ToolSpec::new("pay", "Pays the bill.", json!({"type": "object"}));
    let pay = Pay { spec, payments: Arc::default(), let_go: CancelToken::new() };
    let model = ScriptedModel::from_fn(|prompt, options| match prompt.last().unwrap().role() {
        art_core::Role::Tool => ScriptedReply::text("It is paid."),
        _ if options.tools().is_empty() => crate::fleet::answer("yes"),
        _ => ScriptedReply::tool_call("pay", json!({})),
    });
    let _workers = ["first:1", "second:2"].map(|id| {
        let worker = Worker::builder(Client::new(&url).unwrap(), model.clone()).id(id).concurrency(2);
        let tools = ToolRegistry::new().with(pay.clone()).unwrap();
        start(worker.journal(RedisJournal::new(&url).unwrap()).tools(tools, ToolContext::new()))
    });
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        runs.push(queue.submit(&Job::run("Pay the bill.")).await.unwrap());
    }
    eventually(|| pay.payments.load(SeqCst) == RUNS).await;
    replicate(&primary, &replica).await;

    lose(&mut primary, &sentinel, &pay.let_go).await;
    let result_keys: Vec<_> = runs.iter().map(|id| format!("savant:result:{id}")).collect();
    let mut promoted = redis::Client::open(format!("redis://:{PASSWORD}@127.0.0.1:{}/2", replica.port())).unwrap();
    eventually(|| redis::cmd("EXISTS").arg(&result_keys).query(&mut promoted) == Ok(RUNS)).await;

    let step = queue.submit(&Job::step("go")).await.unwrap();
    runs.push(queue.submit(&Job::run("Pay another.")).await.unwrap());
    assert_eq!(queue.wait(&step, PATIENCE).await.unwrap().status, JobStatus::Ok);
    for id in &runs {
        let result = queue.wait(id, PATIENCE).await.unwrap();
        assert_eq!(result.final_text.as_deref(), Some("It is paid."));
        assert_eq!(result.rest["run"]["tool_calls_made"][0]["output"], "paid");
    }
    assert_eq!(pay.payments.load(SeqCst), runs.len());
    assert_eq!(model.calls().len(), 2 * runs.len() + 1);
    assert_eq!(journal.list(&ThreadQuery::page(0, 10)).await.unwrap().len(), runs.len());
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_workers_go_on_when_the_primary_is_killed() {
    assert_the_fleet_survives(async |primary, _, let_go| {
        primary.stop();
        let_go.cancel();
    })
    .await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_workers_go_on_when_the_primary_hangs() {
    assert_the_fleet_survives(async |primary, _, let_go| {
        tell(primary, &["CLIENT", "PAUSE", "600000"]);
        let_go.cancel();
    })
    .await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_workers_go_on_when_the_primary_is_demoted() {
    assert_the_fleet_survives(async |primary, sentinel, let_go| {
        let info = |section| ask::<String>(primary.port(), PASSWORD, &["INFO", section]).unwrap();
        tell(primary, &["FAILOVER"]);
        eventually(|| info("replication").contains("role:slave")).await;
        let_go.cancel();
        eventually(|| info("errorstats").contains("READONLY")).await;
        sentinel.ask::<()>("FAILOVER").unwrap();
    })
    .await;
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn the_newest_answer_counts_and_the_primary_outlives_its_sentinels() {
    let (old, new) = (server(), server());
    let (mut dead, mut stale) = (Sentinel::start(&old, 9).await, Sentinel::start(&old, 1).await);
    let mut current = Sentinel::start(&new, 2).await;
    dead.stop();
    let queue = Client::new(&url(&[&dead, &stale, &current, &stale])).unwrap();
    let id = queue.submit(&Job::step("go")).await.unwrap();
    stale.stop();
    current.stop();

    let _worker = start(Worker::builder(queue.clone(), answering("yes")));
    assert_eq!(queue.wait(&id, PATIENCE).await.unwrap().status, JobStatus::Ok);
    assert!(!ask::<String>(old.port(), PASSWORD, &["INFO", "keyspace"]).unwrap().contains("db2"));
    assert!(Client::new(&url(&[&dead])).unwrap().ping().await.unwrap_err().is_transient());
}

#[tokio::test]
#[ignore = "needs redis-server; run `cargo xtask test`"]
async fn a_wrong_name_or_password_is_said_and_no_password_is_shown() {
    let primary = server();
    let sentinel = Sentinel::start(&primary, 0).await;
    for (right, wrong, kind, cause) in [
        ("/jobs", "/other", ErrorKind::InvalidConfig, "No such master"),
        (SENTINEL_PASSWORD, "wrong-word", ErrorKind::Auth, "sentinel_password"),
        (PASSWORD, "wrong-word", ErrorKind::Auth, "refused the login"),
    ] {
        let url = url(&[&sentinel]).replace(right, wrong);
        let (queue, journal) = (Client::new(&url).unwrap(), RedisJournal::new(&url).unwrap());
        let error = queue.ping().await.unwrap_err();
        assert_eq!((error.kind(), error.is_transient()), (kind, false), "{error}");
        assert!(error.message().contains(cause), "{error}");
        assert!(!format!("{error:?} {queue:?} {journal:?}").contains("-word"));
    }
}
