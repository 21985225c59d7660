//! A Redis server, a mock model and real `art-worker` processes, all on loopback.

use std::{
    collections::HashMap,
    env, fs,
    io::Write,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::redis::Redis;
use crate::{install, shell};

pub(super) const QUEUE: &str = "savant:queue:reasoning";

/// `[--jobs N] [--bin FOLDER]`
pub(super) struct Options {
    pub(super) jobs: Option<usize>,
    pub(super) binaries: PathBuf,
}

impl Options {
    /// Without `--bin`, this builds the release binaries.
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
            shell::run(&mut shell::cargo(["build", "--release", "-p", "art-cli", "--bins"]))?;
        }
        let binaries = folder.unwrap_or_else(|| shell::cache().with_file_name("release"));
        for name in ["art", "art-worker"] {
            let binary = binaries.join(name).with_extension(env::consts::EXE_EXTENSION);
            ensure!(binary.is_file(), "{} does not exist", binary.display());
        }
        Ok(Self { jobs, binaries })
    }
}

/// Starts ART's programs on a fleet's Redis and model.
#[derive(Clone)]
pub(super) struct Programs {
    /// Redis's data and all logs. It stays unless the fleet is discarded, so a failure can be looked into.
    pub(super) folder: PathBuf,
    pub(super) redis_port: u16,
    model_port: u16,
    binaries: PathBuf,
}

impl Programs {
    pub(super) fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.binaries.join(name));
        command.current_dir(&self.folder).stdin(Stdio::null());
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("ART_HOME", &self.folder).env("REASONING_RESULT_TTL", "3600");
        command.env("REDIS_URL", format!("redis://127.0.0.1:{}", self.redis_port));
        command.env("OLLAMA_BASE_URL", format!("http://127.0.0.1:{}", self.model_port));
        command
    }
}

/// A result that ended a job, and where it stands in the append-only file.
pub(super) struct Ending {
    pub(super) place: usize,
    pub(super) result: Value,
}

/// A child process, which dropping it kills.
pub(super) struct Process(pub(super) Child);

impl Process {
    pub(super) fn id(&self) -> u32 {
        self.0.id()
    }

    pub(super) fn kill(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }

    /// Sends SIGTERM, and waits for a clean exit.
    pub(super) fn drain(mut self) -> Result<()> {
        let signal = Command::new("sh").args(["-c", "kill -TERM $0", &self.id().to_string()]).status()?;
        ensure!(signal.success(), "a worker could not be sent SIGTERM");
        let status = self.0.wait()?;
        ensure!(status.success(), "a worker that was told to stop ended with {status}");
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) struct Fleet {
    pub(super) redis: Redis,
    pub(super) programs: Programs,
    server: Process,
    server_command: Command,
    began: Instant,
    time_limit: Duration,
}

impl Fleet {
    pub(super) fn start(
        name: &str,
        options: &Options,
        model_port: u16,
        redis_arguments: &[&str],
        time_limit: Duration,
    ) -> Result<Self> {
        let folder = shell::cache().join(format!("{name}-{}", std::process::id()));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("art.toml"), "[providers.ollama]\nmax_parallel = 64\nsettings.num_ctx = 16384\n")?;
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
        let programs = Programs { folder, redis_port: port, model_port, binaries: options.binaries.clone() };
        Ok(Self { redis: Redis::connect(port)?, programs, server, server_command, began: Instant::now(), time_limit })
    }

    pub(super) fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// Kills Redis, and a second later starts it on the same data.
    pub(super) fn crash_redis(&mut self) -> Result<()> {
        self.server.kill();
        thread::sleep(Duration::from_secs(1));
        self.server = Process(self.server_command.spawn()?);
        self.redis = Redis::connect(self.programs.redis_port)?;
        Ok(())
    }

    /// Adds to the workers' `art.toml`.
    pub(super) fn configure(&self, tables: &str) -> Result<()> {
        let mut file = fs::File::options().create(true).append(true).open(self.programs.folder.join("art.toml"))?;
        Ok(file.write_all(tables.as_bytes())?)
    }

    pub(super) fn worker(&self, arguments: &[&str]) -> Result<Process> {
        let log = fs::File::options().create(true).append(true).open(self.programs.folder.join("workers.log"))?;
        Ok(Process(self.programs.command("art-worker").args(arguments).stdout(log.try_clone()?).stderr(log).spawn()?))
    }

    pub(super) fn wait_until_registered(&mut self, worker: &Process) -> Result<()> {
        let pattern = format!("savant:workers:heartbeat:*:{}", worker.id());
        self.wait_for("a worker to register", |redis| Ok(!redis.texts(&["KEYS", &pattern])?.is_empty()))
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
                self.programs.folder.display()
            );
            thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    pub(super) fn wait_until_idle(&mut self) -> Result<()> {
        let places = ["EXISTS", QUEUE, "savant:queue:reasoning:taken", "savant:jobs:running"];
        self.wait_for("the last job", |redis| Ok(redis.number(&places)? == 0))
    }

    /// Every result but a suspension that was ever stored, by its key.
    pub(super) fn endings(&self) -> Result<HashMap<String, Vec<Ending>>> {
        let log = fs::read(self.programs.folder.join("appendonlydir/appendonly.aof.1.incr.aof"))?;
        let mut endings = HashMap::<_, Vec<_>>::new();
        for (place, command) in String::from_utf8_lossy(&log).split("\r\nSET\r\n").skip(1).enumerate() {
            // Each argument has a line with its length before it.
            let mut arguments = command.lines().skip(1).step_by(2);
            let Some(key) = arguments.next().filter(|key| key.starts_with("savant:result:")) else { continue };
            let result: Value = serde_json::from_str(arguments.next().unwrap_or_default())?;
            if result["status"] != "suspended" {
                endings.entry(key.to_owned()).or_default().push(Ending { place, result });
            }
        }
        Ok(endings)
    }

    /// The claim on a callback outlasts its delivery, so this waits a little.
    pub(super) fn check_nothing_is_left(&mut self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(10);
        let of_workers = ["claims:*:jobs", "claims:*:notes", "job:worker:*", "queue:*"];
        for pattern in of_workers.into_iter().chain(["line*", "job:open:*", "job:parked:*", "jobs:waiting"]) {
            while let Some(left) = self.redis.texts(&["KEYS", &format!("savant:{pattern}")])?.pop() {
                ensure!(Instant::now() < deadline, "the key {left} is left");
                thread::sleep(Duration::from_millis(100));
            }
        }
        Ok(())
    }

    pub(super) fn discard(mut self) -> Result<()> {
        self.server.kill();
        Ok(fs::remove_dir_all(&self.programs.folder)?)
    }
}

pub(super) fn result_key(number: usize) -> String {
    format!("savant:result:j{number}")
}

pub(super) fn only_ending(endings: &HashMap<String, Vec<Ending>>, number: usize) -> Result<&Ending> {
    match endings.get(&result_key(number)).map(Vec::as_slice).unwrap_or_default() {
        [only] => Ok(only),
        others => bail!("job {number} ended {} times", others.len()),
    }
}
