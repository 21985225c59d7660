//! A command's output, bounded while it is read.

use std::{collections::VecDeque, fmt};

use art_core::{ToolContext, masking::shapes};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStderr, ChildStdout},
};

use super::watch::Relay;
use crate::sanitise::{MAX_OUTPUT_BYTES, both_ends};

/// Of each end of a stream. It is more than is shown, so that a secret across the cut is still found.
const KEPT_BYTES: usize = 50_000;
/// For both streams. The rest is for the exit code and the notes.
const SHOWN_BYTES: usize = MAX_OUTPUT_BYTES - 1_000;

pub(super) struct Output {
    stdout: Capture<ChildStdout>,
    stderr: Capture<ChildStderr>,
}

struct Capture<R> {
    pipe: Option<R>,
    start: Vec<u8>,
    end: VecDeque<u8>,
    total: u64,
    relay: Option<Relay>,
}

impl Output {
    pub(super) fn of(child: &mut Child, context: &ToolContext) -> Self {
        Self { stdout: Capture::new(child.stdout.take(), context), stderr: Capture::new(child.stderr.take(), context) }
    }

    /// Loses nothing if it is dropped and called again.
    pub(super) async fn read_to_end(&mut self) {
        tokio::join!(self.stdout.read_to_end(), self.stderr.read_to_end());
    }

    pub(super) fn complains_of(&self, words: &str) -> bool {
        self.stderr.text().contains(words)
    }
}

impl<R: AsyncRead + Unpin> Capture<R> {
    fn new(pipe: Option<R>, context: &ToolContext) -> Self {
        Self { pipe, start: Vec::new(), end: VecDeque::new(), total: 0, relay: Relay::of(context) }
    }

    /// Past the limit it reads on and drops the middle, so that the command is never blocked.
    async fn read_to_end(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        let mut buffer = vec![0; 16 << 10];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            let (early, late) = buffer[..count].split_at(count.min(KEPT_BYTES - self.start.len()));
            self.start.extend(early);
            self.end.extend(late);
            self.end.drain(..self.end.len().saturating_sub(KEPT_BYTES));
            self.total += count as u64;
            if let Some(relay) = &mut self.relay {
                relay.push(&buffer[..count]);
            }
        }
    }

    fn text(&self) -> String {
        let (earlier, later) = self.end.as_slices();
        String::from_utf8_lossy(&[&self.start, earlier, later].concat()).into_owned()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        // Each has half of the room, and whatever the other leaves of its half.
        let room_beside = |other: &str| SHOWN_BYTES - other.len().min(SHOWN_BYTES / 2);
        write_stream(f, "stdout", &stdout, self.stdout.total, room_beside(&stderr))?;
        write_stream(f, "stderr", &stderr, self.stderr.total, room_beside(&stdout))
    }
}

fn write_stream(f: &mut fmt::Formatter<'_>, name: &str, text: &str, total: u64, room: usize) -> fmt::Result {
    if text.is_empty() {
        return Ok(());
    }
    // The registry blocks output with a secret, but would miss one that was cut here.
    let room = if shapes::in_text(text).is_some() { usize::MAX } else { room };
    let shown = both_ends(text, room, total);
    write!(f, "\n{name}:\n{}", shown.strip_suffix('\n').unwrap_or(&shown))
}
