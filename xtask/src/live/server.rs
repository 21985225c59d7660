//! A server process on a loopback port.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use crate::{http, shell};

const START_TIMEOUT: Duration = Duration::from_secs(300);
const STOP_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Server {
    process: Child,
    url: String,
}

impl Server {
    /// Returns when `health_path` answers 200. The server's output goes to a log in the cache.
    pub(super) fn start(name: &str, command: &mut Command, port: u16, health_path: &str) -> Result<Self> {
        fs::create_dir_all(shell::cache())?;
        let log_path = shell::cache().join(format!("{name}.log"));
        let log = File::create(&log_path)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let process = command.spawn().with_context(|| format!("{name} cannot be started"))?;
        let mut server = Self { process, url: format!("http://127.0.0.1:{port}") };

        let (health, deadline) = (format!("{}{health_path}", server.url), Instant::now() + START_TIMEOUT);
        while !http::send("GET", &health, &[], "").is_ok_and(|response| response.status == 200) {
            ensure!(
                server.is_running() && Instant::now() < deadline,
                "{name} did not start; see {}",
                log_path.display()
            );
            thread::sleep(POLL_INTERVAL);
        }
        eprintln!("{name} is at {}, and logs to {}", server.url, log_path.display());
        Ok(server)
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Ollama ends its runners on SIGTERM. SIGKILL would leave them behind, each holding a model.
        if self.is_running() {
            let _ = Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status();
        }
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.is_running() && Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(super) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}
