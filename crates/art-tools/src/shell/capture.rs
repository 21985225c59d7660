//! A command's output, bounded while it is read.

use std::fmt;

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStderr, ChildStdout},
};

use crate::sanitise::MAX_OUTPUT_BYTES;

const MAX_STREAM_BYTES: usize = 100_000;

pub(super) struct Output {
    stdout: Capture<ChildStdout>,
    stderr: Capture<ChildStderr>,
}

struct Capture<R> {
    name: &'static str,
    pipe: Option<R>,
    kept: Vec<u8>,
    total: u64,
}

impl Output {
    pub(super) fn of(child: &mut Child) -> Self {
        Self {
            stdout: Capture::new("stdout", child.stdout.take()),
            stderr: Capture::new("stderr", child.stderr.take()),
        }
    }

    /// Loses nothing if it is dropped and called again.
    pub(super) async fn read_to_end(&mut self) {
        tokio::join!(self.stdout.read_to_end(), self.stderr.read_to_end());
    }

    pub(super) fn complains_of(&self, words: &str) -> bool {
        memchr::memmem::find(&self.stderr.kept, words.as_bytes()).is_some()
    }
}

impl<R: AsyncRead + Unpin> Capture<R> {
    fn new(name: &'static str, pipe: Option<R>) -> Self {
        Self { name, pipe, kept: Vec::new(), total: 0 }
    }

    /// Past the limit it reads on and keeps nothing, so that the command is never blocked.
    async fn read_to_end(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        let mut buffer = vec![0; 16 << 10];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            self.kept.extend(&buffer[..count.min(MAX_STREAM_BYTES - self.kept.len())]);
            self.total += count as u64;
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { stdout, stderr } = self;
        // Truncation cuts the end, and must not take a short error message with it.
        if stdout.kept.len() > stderr.kept.len().max(MAX_OUTPUT_BYTES / 2) {
            write!(f, "{stderr}{stdout}")
        } else {
            write!(f, "{stdout}{stderr}")
        }
    }
}

impl<R> fmt::Display for Capture<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, text) = (self.name, String::from_utf8_lossy(&self.kept));
        match self.total {
            0 => Ok(()),
            total if total > self.kept.len() as u64 => {
                let whole_characters = text.strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(&text);
                write!(f, "\n{name} (the start of {total} bytes):\n{whole_characters}")
            }
            _ => write!(f, "\n{name}:\n{}", text.strip_suffix('\n').unwrap_or(&text)),
        }
    }
}
