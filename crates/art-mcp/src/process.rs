//! A server that is our child process.

use std::{ffi::OsStr, pin::Pin, process::Stdio, time::Duration};

use art_core::{ErrorKind, Result};
use art_process::{HARMLESS_VARIABLES, IfOrphaned, ProcessGroup};
use rmcp::{RoleClient, transport::async_rw::AsyncRwTransport};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStderr, ChildStdin, Command},
    sync::{Mutex, watch},
    time::timeout,
};

use crate::{
    McpServer,
    wire::{self, MAX_MESSAGE_BYTES},
};

const STDERR_TAIL_BYTES: usize = 2_000;
const LAST_WORDS: Duration = Duration::from_millis(250);
const AFTER_SIGNAL: Duration = Duration::from_secs(1);

type Pipes = AsyncRwTransport<RoleClient, Pin<Box<dyn AsyncRead + Send>>, ChildStdin>;

/// Dropping it kills the server and whatever that has started.
pub(crate) struct Process {
    child: Mutex<Child>,
    /// Wrappers such as `npx` pass no signal on. On a system without groups or `sh`, only the child is killed.
    group: Option<ProcessGroup>,
    stderr_tail: watch::Receiver<Vec<u8>>,
}

impl Process {
    pub(crate) fn start(server: &McpServer, program: &OsStr) -> Result<(Self, Pipes)> {
        let not_started = |cause: String| {
            server.error(ErrorKind::InvalidConfig, format!("could not be started as `{}`: {cause}", program.display()))
        };
        let mut command = command(server, program);
        let group = ProcessGroup::around(&mut command, IfOrphaned::TerminateFirst).ok();
        let mut child = command.spawn().map_err(|error| not_started(error.to_string()))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(not_started("it has no pipes".into()));
        };
        let (tail, stderr_tail) = watch::channel(Vec::new());
        tokio::spawn(drain(stderr, tail));
        let pipes = Pipes::new(Box::pin(wire::readable_lines(stdout)), stdin).with_max_line_length(MAX_MESSAGE_BYTES);
        Ok((Self { child: Mutex::new(child), group, stderr_tail }, pipes))
    }

    /// How it ended, if it has, and the end of its standard error; to be appended to a message.
    pub(crate) async fn last_words(&self) -> String {
        let mut tail = self.stderr_tail.clone();
        let ended = timeout(LAST_WORDS, async {
            while tail.changed().await.is_ok() {}
            self.child.lock().await.wait().await
        });
        let status = ended.await.ok().and_then(Result::ok).map(|status| format!(" ({status})")).unwrap_or_default();
        match String::from_utf8_lossy(&tail.borrow()).trim() {
            "" => status,
            words => format!("{status}; its standard error ends with:\n{words}"),
        }
    }

    /// For after its input has been closed: waits, asks the whole group to end, waits again, and kills it.
    pub(crate) async fn stop(&self, patience: Duration) {
        let mut child = self.child.lock().await;
        if timeout(patience, child.wait()).await.is_err() {
            if let Some(group) = &self.group {
                group.terminate();
            }
            timeout(AFTER_SIGNAL, child.wait()).await.ok();
        }
        if let Some(group) = &self.group {
            group.kill();
        }
        timeout(AFTER_SIGNAL, child.kill()).await.ok();
    }
}

fn command(server: &McpServer, program: &OsStr) -> Command {
    let mut command = Command::new(program);
    command
        .args(&server.args)
        .env_clear()
        .envs(HARMLESS_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .envs(server.env.iter().map(|(name, value)| (name, value.expose())))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    if let Some(directory) = &server.working_directory {
        command.current_dir(directory);
    }
    command
}

/// A pipe that nobody reads fills up and blocks the server.
async fn drain(mut stderr: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await
        && !tail.is_closed()
    {
        tail.send_modify(|tail| {
            tail.extend(&buffer[..count]);
            tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
        });
    }
}
