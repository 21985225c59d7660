//! A Redis server, a mock model and real `art-worker` processes, all on loopback.

use std::{
    env, fs,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{model, redis::Redis};
use crate::{install, shell};

pub(super) const QUEUE: &str = "savant:queue:reasoning";

/// `[--jobs N] [--bin FOLDER]`
pub(super) struct Options {
    pub(super) jobs: Option<usize>,
    worker: PathBuf,
}

impl Options {
    /// Without `--bin`, this builds the release binary.
    pub(super) fn parse(arguments: &[String]) -> Result<Self> {
        let (mut jobs, mut folder) = (None, None);
        for pair in arguments.chunks(2) {
            match pair {
                [name, count] if name == "--jobs" => {
                    jobs = Some(count.parse().ok().filter(|&jobs| jobs > 0).context("--jobs needs a number above 0")?);
                }
                [name, path] if name == "--bin" => folder = Some(std::path::absolute(path)?),
                _ => bail!("unexpected argument `{}`; the arguments are [--jobs N] [--bin FOLDER]", pair[0]),
            }
        }
        if folder.is_none() {
            shell::run(&mut shell::cargo(["build", "--release", "-p", "art-cli", "--bin", "art-worker"]))?;
        }
        let folder = folder.unwrap_or_else(|| shell::cache().with_file_name("release"));
        let worker = folder.join(format!("art-worker{}", env::consts::EXE_SUFFIX));
        ensure!(worker.is_file(), "{} does not exist", worker.display());
        Ok(Self { jobs, worker })
    }
}

/// A child process, which dropping it kills.
pub(super) struct Process(Child);

impl Process {
    pub(super) fn id(&self) -> u32 {
        self.0.id()
    }

    pub(super) fn kill(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) struct Fleet {
    pub(super) redis: Redis,
    /// Redis's data and all logs. It stays unless the fleet is discarded, so a failure can be looked into.
    pub(super) folder: PathBuf,
    server: Process,
    server_command: Command,
    ports: (u16, u16),
    worker: PathBuf,
    began: Instant,
    time_limit: Duration,
}

impl Fleet {
    pub(super) fn start(
        name: &str,
        options: &Options,
        model_time: Duration,
        redis_arguments: &[&str],
        time_limit: Duration,
    ) -> Result<Self> {
        let folder = shell::cache().join(format!("{name}-{}", std::process::id()));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("art.toml"), "[providers.ollama]\nmax_parallel = 64\nsettings.num_ctx = 16384\n")?;
        let model_port = model::serve(model_time)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut server_command = Command::new(install::REDIS.provide()?);
        server_command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--save",
            "",
            "--logfile",
            "redis.log",
        ]);
        server_command.args(redis_arguments).current_dir(&folder).stdin(Stdio::null());
        let server = Process(server_command.spawn()?);
        let (redis, worker) = (Redis::connect(port)?, options.worker.clone());
        Ok(Self {
            redis,
            folder,
            server,
            server_command,
            ports: (port, model_port),
            worker,
            began: Instant::now(),
            time_limit,
        })
    }

    pub(super) fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// Kills Redis, and a second later starts it on the same data.
    pub(super) fn crash_redis(&mut self) -> Result<()> {
        self.server.kill();
        thread::sleep(Duration::from_secs(1));
        self.server = Process(self.server_command.spawn()?);
        self.redis = Redis::connect(self.ports.0)?;
        Ok(())
    }

    pub(super) fn worker(&self, arguments: &[&str]) -> Result<Process> {
        let log = fs::File::options().create(true).append(true).open(self.folder.join("workers.log"))?;
        let mut worker = Command::new(&self.worker);
        worker.args(arguments).current_dir(&self.folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        worker.env_clear().env("ART_HOME", &self.folder).env("REASONING_RESULT_TTL", "3600");
        worker.env("REDIS_URL", format!("redis://127.0.0.1:{}", self.ports.0));
        worker.env("OLLAMA_BASE_URL", format!("http://127.0.0.1:{}", self.ports.1));
        Ok(Process(worker.spawn()?))
    }

    pub(super) fn claims_of(&mut self, worker: &Process) -> Result<usize> {
        let claims = self.redis.texts(&["KEYS", &format!("savant:claims:*:{}#*:notes", worker.id())])?;
        claims.iter().map(|key| self.redis.number(&["HLEN", key])).sum()
    }

    /// Queues jobs as Savant's client does.
    pub(super) fn submit(&mut self, numbers: Range<usize>, bytes: usize) -> Result<()> {
        let payload = json!({"goal_text": "Say hello", "instructions": "x".repeat(bytes), "llm": {"provider": "ollama", "model": "m"}});
        for first in numbers.clone().step_by(200) {
            let batch = first..numbers.end.min(first + 200);
            for number in batch.clone() {
                let job = json!({"job_id": format!("j{number}"), "payload": payload}).to_string();
                self.redis.send(&["SETEX", &format!("savant:job:meta:j{number}"), "3600", &job]);
                self.redis.send(&["RPUSH", QUEUE, &job]);
            }
            (0..batch.len() * 2).try_for_each(|_| self.redis.receive().map(drop))?;
        }
        Ok(())
    }

    pub(super) fn wait_for(&mut self, what: &str, holds: impl Fn(&mut Redis) -> Result<bool>) -> Result<()> {
        while !holds(&mut self.redis)? {
            ensure!(
                self.age() < self.time_limit,
                "gave up waiting for {what}; the logs are in {}",
                self.folder.display()
            );
            thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    pub(super) fn wait_until_idle(&mut self) -> Result<()> {
        let places = ["EXISTS", QUEUE, "savant:queue:reasoning:taken", "savant:jobs:running"];
        self.wait_for("the last job", |redis| Ok(redis.number(&places)? == 0))
    }

    pub(super) fn discard(mut self) -> Result<()> {
        self.server.kill();
        Ok(fs::remove_dir_all(&self.folder)?)
    }
}

pub(super) fn result_key(number: usize) -> String {
    format!("savant:result:j{number}")
}
