//! Splits bytes into server-sent events, as the WHATWG standard says, or into lines.
//!
//! Every byte is searched once, and a frame that lies whole in a chunk is not copied.

use art_core::Result;
use memchr::{memchr, memchr2};

use super::too_large;

const MOST_FRAME_BYTES: usize = 32 << 20;
/// A buffer that one large frame has grown is not kept for the rest of the stream.
const MOST_KEPT_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    Sse,
    Ndjson,
    #[cfg(feature = "event-stream")]
    EventStream,
}

/// Takes an event's name and its data.
pub(super) trait Sink: FnMut(&[u8], &[u8]) -> Result<()> {}
impl<F: FnMut(&[u8], &[u8]) -> Result<()>> Sink for F {}

pub(super) struct Framer {
    framing: Framing,
    /// The start of a line that an earlier chunk left open.
    line: Vec<u8>,
    /// Whether the last chunk ended in CR, so that an LF is part of the same line end.
    after_cr: bool,
    event: Vec<u8>,
    /// The open event's data lines that had to be copied, each followed by LF.
    data: Vec<u8>,
}

impl Framer {
    pub(super) fn new(framing: Framing) -> Self {
        Self { framing, line: Vec::new(), after_cr: false, event: Vec::new(), data: Vec::new() }
    }

    pub(super) fn feed(&mut self, mut chunk: &[u8], sink: &mut impl Sink) -> Result<()> {
        if !chunk.is_empty() && std::mem::take(&mut self.after_cr) {
            chunk = chunk.strip_prefix(b"\n").unwrap_or(chunk);
        }
        if !self.line.is_empty()
            && let Some(rest) = self.split_line(&mut chunk)
        {
            self.close_line(rest, sink)?;
        }
        let mut borrowed = None;
        while let Some(line) = self.split_line(&mut chunk) {
            self.read_line(line, &mut borrowed, sink)?;
        }
        self.copy_data(borrowed);
        self.check_size(chunk.len())?;
        self.line.extend_from_slice(chunk);
        Ok(())
    }

    /// Gives the last frame of a stream that did not close it. The standard drops it, but real servers end so.
    pub(super) fn finish(&mut self, sink: &mut impl Sink) -> Result<()> {
        self.close_line(b"", sink)?;
        self.read_line(b"", &mut None, sink)
    }

    fn split_line<'a>(&mut self, chunk: &mut &'a [u8]) -> Option<&'a [u8]> {
        let end = match (chunk.first()?, self.framing) {
            (b'\n', _) => 0,
            (_, Framing::Sse) => memchr2(b'\n', b'\r', chunk)?,
            _ => memchr(b'\n', chunk)?,
        };
        let (line, rest) = chunk.split_at(end);
        self.after_cr = rest == b"\r";
        *chunk = rest.strip_prefix(b"\r\n").unwrap_or(&rest[1..]);
        Some(line)
    }

    fn close_line(&mut self, rest: &[u8], sink: &mut impl Sink) -> Result<()> {
        self.check_size(rest.len())?;
        let mut line = std::mem::take(&mut self.line);
        line.extend_from_slice(rest);
        let mut borrowed = None;
        self.read_line(&line, &mut borrowed, sink)?;
        self.copy_data(borrowed);
        self.line = line;
        reset(&mut self.line);
        Ok(())
    }

    /// `borrowed` is the open event's last data line, while it need not be copied.
    fn read_line<'a>(&mut self, line: &'a [u8], borrowed: &mut Option<&'a [u8]>, sink: &mut impl Sink) -> Result<()> {
        self.check_size(line.len() + borrowed.map_or(0, |data| data.len() + 1))?;
        if self.framing == Framing::Ndjson {
            return emit(b"", line.trim_ascii(), sink);
        }
        if line.is_empty() {
            return self.dispatch(borrowed.take(), sink);
        }
        if let Some(data) = field(line, b"data") {
            self.copy_data(borrowed.replace(data));
        } else if let Some(name) = field(line, b"event") {
            name.clone_into(&mut self.event);
        } else if let Some(report) = field(line, b"error") {
            // Not in the standard: llama.cpp has reported failures so.
            return emit(b"error", report, sink);
        }
        Ok(())
    }

    fn dispatch(&mut self, last: Option<&[u8]>, sink: &mut impl Sink) -> Result<()> {
        if self.data.is_empty() {
            emit(&self.event, last.unwrap_or_default(), sink)?;
        } else {
            self.copy_data(last);
            emit(&self.event, &self.data[..self.data.len() - 1], sink)?;
            reset(&mut self.data);
        }
        reset(&mut self.event);
        Ok(())
    }

    fn copy_data(&mut self, data: Option<&[u8]>) {
        if let Some(data) = data {
            self.data.reserve(data.len() + 1);
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        }
    }

    fn check_size(&self, more: usize) -> Result<()> {
        if self.line.len() + self.data.len() + self.event.len() + more > MOST_FRAME_BYTES {
            return Err(too_large("a line or event of the reply", MOST_FRAME_BYTES));
        }
        Ok(())
    }
}

fn field<'a>(line: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    match line.strip_prefix(name)? {
        [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => Some(value),
        _ => None,
    }
}

fn emit(event: &[u8], data: &[u8], sink: &mut impl Sink) -> Result<()> {
    if data.trim_ascii_start().is_empty() { Ok(()) } else { sink(event, data) }
}

fn reset(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > MOST_KEPT_BYTES {
        *buffer = Vec::new();
    }
}
