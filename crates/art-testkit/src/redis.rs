//! A real Redis server for one test.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use art_core::{Error, ErrorKind, Result};
use tempfile::TempDir;

use crate::ports::on_a_free_port;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const LOG: &str = "server.log";

/// The `redis-server` on `PATH`, on a free loopback port and in a temporary folder. Dropping it ends it.
///
/// It keeps an append-only file, so whatever it has acknowledged survives a [`restart`](Self::restart).
///
/// ```no_run
/// let redis = art_testkit::RedisServer::start()?;
/// println!("{}", redis.url());
/// # Ok::<(), art_core::Error>(())
/// ```
#[derive(Debug)]
pub struct RedisServer {
    process: Option<Child>,
    port: u16,
    arguments: Vec<String>,
    folder: TempDir,
}

impl RedisServer {
    /// Starts a server, and blocks until it answers.
    pub fn start() -> Result<Self> {
        Self::start_with::<&str>([])
    }

    /// The same with further arguments, such as `["--requirepass", "secret"]`. They beat the defaults.
    pub fn start_with<S: Into<String>>(arguments: impl IntoIterator<Item = S>) -> Result<Self> {
        let folder = TempDir::with_prefix("art-redis-").map_err(failure)?;
        let arguments = arguments.into_iter().map(Into::into).collect();
        let mut server = Self { process: None, port: 0, arguments, folder };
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

    /// `redis://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Kills the server, as a crash would. Its data stays.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Both fail only if it has ended already.
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills the server if it runs, and starts it again on the same port with the same data.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        self.process = Some(self.spawn().map_err(failure)?);
        self.wait_until_ready().inspect_err(|_| self.stop())
    }

    fn spawn(&self) -> io::Result<Child> {
        let log = File::create(self.folder.path().join(LOG))?;
        Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--save", "", "--appendonly", "yes"])
            .args(&self.arguments)
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let log = fs::read_to_string(self.folder.path().join(LOG)).unwrap_or_default();
            // The log shows that the listener is ours before anything is sent to it.
            let is_listening = log.contains("Ready to accept connections") || log.contains("ready to accept");
            if is_listening && self.answers() {
                return Ok(());
            }
            let has_ended = self.process.as_mut().is_none_or(|process| !matches!(process.try_wait(), Ok(None)));
            if has_ended || Instant::now() > deadline {
                let log = fs::read_to_string(self.folder.path().join(LOG)).unwrap_or(log);
                return Err(Error::new(ErrorKind::Connection, format!("redis-server did not start:\n{log}")));
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn answers(&self) -> bool {
        let ping = || {
            let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
            socket.set_read_timeout(Some(START_TIMEOUT))?;
            socket.write_all(b"PING\r\n")?;
            let mut answer = [0; 5];
            socket.read_exact(&mut answer).map(|()| answer)
        };
        ping().is_ok_and(|answer| &answer != b"-LOAD")
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn failure(error: io::Error) -> Error {
    let (kind, message) = match error.kind() {
        io::ErrorKind::NotFound => (ErrorKind::NotFound, "redis-server is not on PATH; install it".to_owned()),
        _ => (ErrorKind::Other, format!("redis-server cannot be started: {error}")),
    };
    Error::new(kind, message).with_source(error)
}
