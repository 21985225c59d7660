//! A PostgreSQL server in a temporary folder, driven through its own programs.

use std::{
    env, fs,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};

use crate::{install, shell};

pub(super) struct Postgres {
    pub(super) url: String,
    programs: PathBuf,
    data: PathBuf,
    port: u16,
}

impl Postgres {
    pub(super) fn start() -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let server = Self {
            url: format!("postgres://postgres@127.0.0.1:{port}/postgres"),
            programs: install::postgres_programs()?,
            data: env::temp_dir().join(format!("art-soak-postgres-{}", std::process::id())),
            port,
        };
        server.control(&["initdb", "-o", "--username=postgres --auth=trust --encoding=UTF8 --no-sync"])?;
        server.launch()?;
        Ok(server)
    }

    /// Ends it without a checkpoint, and a second later starts it on the same data.
    pub(super) fn crash(&self) -> Result<()> {
        self.control(&["stop", "--mode=immediate"])?;
        thread::sleep(Duration::from_secs(1));
        self.launch()
    }

    /// The number of rows that `FROM rows` gives.
    pub(super) fn count(&self, rows: &str) -> Result<usize> {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args(["--no-psqlrc", "-At", "-c", &format!("SELECT count(*) FROM {rows}"), &self.url]);
        shell::output(&mut psql)?.trim().parse().context("psql printed no number")
    }

    fn launch(&self) -> Result<()> {
        let (log, options) = (self.data.join("server.log"), format!("-h 127.0.0.1 -p {} -k ''", self.port));
        self.control(&["start", "--log", &log.to_string_lossy(), "-o", &options])
    }

    fn control(&self, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join("pg_ctl"));
        command.args(arguments).env("PGDATA", &self.data).env("LC_ALL", "C");
        command.current_dir(env::temp_dir()).stdin(Stdio::null());
        // PostgreSQL refuses to run as root.
        #[cfg(unix)]
        if install::is_root() {
            use std::os::unix::process::CommandExt;
            const NOBODY: u32 = 65534;
            command.uid(NOBODY).gid(NOBODY);
        }
        shell::output(&mut command).map(drop)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.control(&["stop", "--mode=immediate"]).is_ok() {
            let _ = fs::remove_dir_all(&self.data);
        }
    }
}
