//! A real PostgreSQL server for one test.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use art_core::{Error, ErrorKind, Result};
use tempfile::TempDir;

use crate::ports::on_a_free_port;

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// PostgreSQL refuses to run as root, which hands it to this user and group.
const NOBODY: u32 = 65534;
/// Debian and Ubuntu keep a folder for each version here, off `PATH`.
const DEBIAN_VERSIONS: &str = "/usr/lib/postgresql";

/// The PostgreSQL on `PATH`, or Debian's, on a free loopback port and in a temporary folder. Dropping it ends it.
///
/// Its superuser `postgres` needs no password. Commits are synced, and survive a [`restart`](Self::restart).
///
/// ```no_run
/// let postgres = art_testkit::PostgresServer::start()?;
/// println!("{}", postgres.url());
/// # Ok::<(), art_core::Error>(())
/// ```
#[derive(Debug)]
pub struct PostgresServer {
    process: Option<Child>,
    port: u16,
    settings: Vec<String>,
    programs: PathBuf,
    user: Option<u32>,
    folder: TempDir,
}

impl PostgresServer {
    /// Starts a server, and blocks until it answers.
    pub fn start() -> Result<Self> {
        Self::start_with::<&str>([])
    }

    /// The same with further settings, such as `["max_connections=20"]`.
    pub fn start_with<S: Into<String>>(settings: impl IntoIterator<Item = S>) -> Result<Self> {
        let missing = || Error::new(ErrorKind::NotFound, "PostgreSQL's initdb is not on PATH; install PostgreSQL");
        let programs = find_programs().ok_or_else(missing)?;
        let folder = TempDir::with_prefix("art-postgres-").map_err(failure)?;
        let user = (folder.path().metadata().map_err(failure)?.uid() == 0).then_some(NOBODY);
        chown(&folder, user, user).map_err(failure)?;
        let settings = settings.into_iter().map(Into::into).collect();
        let mut server = Self { process: None, port: 0, settings, programs, user, folder };
        server.create_cluster().map_err(failure)?;
        on_a_free_port(|port| {
            server.port = port;
            server.restart()
        })?;
        Ok(server)
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `postgres://postgres@127.0.0.1:PORT/postgres`.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// Writes a file of its data folder, such as `pg_hba.conf` or `server.key`, for the next restart to find.
    pub fn write_file(&self, name: &str, contents: &str) -> Result<()> {
        let path = self.folder.path().join("data").join(name);
        fs::write(&path, contents).map_err(failure)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).map_err(failure)?;
        chown(&path, self.user, self.user).map_err(failure)
    }

    /// Ends the server at once, as a crash would. Its data stays.
    pub fn stop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        if matches!(process.try_wait(), Ok(None)) {
            // Unlike a kill, this signal also ends the server's children and frees its shared memory.
            let quit = self.command("pg_ctl").args(["kill", "QUIT", &process.id().to_string()]).status();
            if !quit.is_ok_and(|status| status.success()) {
                let _ = process.kill();
            }
            let _ = process.wait();
        }
    }

    /// Stops the server if it runs, and starts it again on the same port with the same data.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        self.process = Some(self.spawn().map_err(failure)?);
        self.wait_until_ready().inspect_err(|_| self.stop())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder).env("PGDATA", "data").env("LC_ALL", "C").stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    fn create_cluster(&self) -> io::Result<()> {
        let arguments = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"];
        let output = self.command("initdb").args(arguments).output().map_err(|error| {
            let whose = if self.user.is_some() { " as the user nobody" } else { "" };
            io::Error::other(format!("running initdb of {}{whose}: {error}", self.programs.display()))
        })?;
        if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr))) }
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("server.log")
    }

    fn spawn(&self) -> io::Result<Child> {
        let log = File::create(self.log())?;
        self.command("postgres")
            .args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-k", "", "-c", "logging_collector=off"])
            .args(self.settings.iter().flat_map(|setting| ["-c", setting]))
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let has_ended = self.process.as_mut().is_none_or(|process| !matches!(process.try_wait(), Ok(None)));
            let log = fs::read_to_string(self.log()).unwrap_or_default();
            if has_ended || Instant::now() > deadline {
                return Err(Error::new(ErrorKind::Connection, format!("PostgreSQL did not start:\n{log}")));
            }
            if log.contains("ready to accept connections") {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn find_programs() -> Option<PathBuf> {
    let versions = fs::read_dir(DEBIAN_VERSIONS).into_iter().flatten().flatten();
    let mut debian: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    debian.sort();
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = env::split_paths(&path).chain(debian.into_iter().rev());
    let initdb = folders.find_map(|folder| folder.join("initdb").canonicalize().ok())?;
    initdb.parent().map(Path::to_owned)
}

fn failure(error: io::Error) -> Error {
    Error::new(ErrorKind::Other, format!("PostgreSQL cannot be set up: {error}")).with_source(error)
}
