//! The systems that are compared, each with its client and a fresh store.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use art_testkit::{PostgresServer, RedisServer};
use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use tempfile::TempDir;
use workload::durable::{Cost, Job};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum System {
    ArtSqlite,
    ArtPostgres,
    ArtRedis,
    Dbos,
    LangGraph,
    LangGraphDelta,
}

/// Dropping it ends its server and deletes its files.
pub enum Store {
    File(TempDir),
    Postgres(PostgresServer),
    Redis(RedisServer),
}

impl System {
    pub const ALL: [Self; 6] =
        [Self::ArtSqlite, Self::ArtPostgres, Self::ArtRedis, Self::Dbos, Self::LangGraph, Self::LangGraphDelta];

    pub fn name(self) -> &'static str {
        match self {
            Self::ArtSqlite => "art-sqlite",
            Self::ArtPostgres => "art-postgres",
            Self::ArtRedis => "art-redis",
            Self::Dbos => "dbos",
            Self::LangGraph => "langgraph",
            Self::LangGraphDelta => "langgraph-delta",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|system| system.name() == name)
    }

    pub fn is_art(self) -> bool {
        matches!(self, Self::ArtSqlite | Self::ArtPostgres | Self::ArtRedis)
    }

    pub fn is_python(self) -> bool {
        matches!(self, Self::LangGraph | Self::LangGraphDelta)
    }

    pub fn fresh_store(self) -> Result<Store> {
        let is_in_memory = statfs(&env::temp_dir())?.filesystem_type() == TMPFS_MAGIC;
        ensure!(!is_in_memory, "the temporary folder is in memory, where a sync is free; set TMPDIR to one on a disk");
        let store = match self {
            Self::ArtSqlite | Self::LangGraph | Self::LangGraphDelta => Store::File(TempDir::new()?),
            Self::ArtRedis => Store::Redis(RedisServer::start_with(["--appendfsync", "always"])?),
            Self::ArtPostgres | Self::Dbos => Store::Postgres(PostgresServer::start()?),
        };
        // Or the first syncs would pay for what making the store has left unwritten.
        nix::unistd::sync();
        Ok(store)
    }

    /// Does the job in a new process.
    pub fn measure(self, job: &Job) -> Result<Cost> {
        let mut client = match self {
            Self::LangGraph => langgraph("messages")?,
            Self::LangGraphDelta => langgraph("delta")?,
            Self::Dbos => Command::new(env::current_exe()?.with_file_name("durable-dbos")),
            _ => Command::new(env::current_exe()?.with_file_name("durable-art")),
        };
        let output = client.arg(serde_json::to_string(job)?).stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("the client of {} cannot be started", self.name()))?;
        ensure!(output.status.success(), "the client of {} failed ({})", self.name(), output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

impl Store {
    pub fn location(&self) -> String {
        match self {
            Self::File(folder) => folder.path().join("threads.db").display().to_string(),
            Self::Postgres(server) => server.url(),
            Self::Redis(server) => server.url(),
        }
    }
}

fn langgraph(state: &str) -> Result<Command> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("langgraph");
    let mut client = Command::new(python_with(&sources.join("requirements.txt"))?);
    client.arg(sources.join("client.py")).arg(state).env("LANGSMITH_TRACING", "false");
    Ok(client)
}

/// The Python of a virtual environment beside this program, which is made anew when the requirements change.
fn python_with(requirements: &Path) -> Result<PathBuf> {
    let folder = env::current_exe()?.with_file_name("langgraph-venv");
    let (python, installed) = (folder.join("bin/python"), folder.join("requirements.txt"));
    if fs::read(&installed).ok() != Some(fs::read(requirements)?) {
        eprintln!("Installing LangGraph in {}", folder.display());
        let succeeds = |command: &mut Command| command.status().is_ok_and(|status| status.success());
        ensure!(
            succeeds(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder))
                && succeeds(Command::new(&python).args(["-m", "pip", "install", "--quiet", "-r"]).arg(requirements)),
            "LangGraph cannot be installed: it needs Python 3.11 or later, with venv; --clients can leave it out"
        );
        fs::copy(requirements, installed)?;
    }
    Ok(python)
}
