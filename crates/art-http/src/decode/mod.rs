//! From the bytes of a reply to its events.

mod arguments;
#[cfg(feature = "event-stream")]
mod event_stream;
mod framing;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod json;
mod output;
mod queue;
mod reader;
mod template;
#[cfg(test)]
mod tests;

pub use arguments::ArgumentDeltas;
use art_core::{Error, ErrorKind, Result, Usage};
pub(crate) use framing::Framing;
pub use json::{Str, parse};
pub use output::Output;
pub(crate) use reader::{MOST_WHOLE_BYTES, Reader, utf8};

/// Reads one reply of a wire. An error from any method ends the call; secrets are taken out of its message.
///
/// The body decides which methods are called, so a server that ignores the wish for a stream is still understood.
pub trait Decoder: Send + 'static {
    /// Fields that change from one [`Output::delta`] frame to the next and mean nothing to this decoder at any depth,
    /// such as sequence numbers and padding. Their values may be strings or whole numbers.
    const IGNORED_FIELDS: &'static [&'static str] = &[];

    /// Like [`IGNORED_FIELDS`](Self::IGNORED_FIELDS), for fields of which the decoder keeps the last value, such as
    /// token counts. The last frame of a run of deltas is given to [`frame`](Self::frame) after all, and what it
    /// outputs then is dropped.
    const RUNNING_TOTALS: &'static [&'static str] = &[];

    /// Takes one server-sent event or one line. An event named `error` never comes here: it ends the call.
    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()>;

    /// For ART's own adapters: takes the string of a frame that is like the last one that called
    /// [`Output::arguments_delta`], in place of that frame.
    #[doc(hidden)]
    fn more_arguments(&mut self, piece: String, out: &mut Output) -> Result<()> {
        let _ = (piece, out);
        Err(Error::new(ErrorKind::InvalidState, "the decoder marked a piece of arguments, but takes none"))
    }

    /// Takes a reply that came as one JSON document. `Ok` completes the call.
    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()>;

    /// The stream closed in good order before [`Output::done`]. `Ok` completes the call; the default is a
    /// [`Truncated`](ErrorKind::Truncated) error.
    fn end(&mut self, out: &mut Output) -> Result<()> {
        let _ = out;
        Err(truncated())
    }

    /// The reply has broken off after some output: the counts that the provider gave until then, since they are charged
    /// for. A count that was still growing is left `None`.
    fn usage_so_far(&mut self) -> Usage {
        Usage::default()
    }

    /// The kind of a response with a failure status, for a wire whose codes are its own. With `None`, the default, the
    /// status and the well-known providers' codes and wordings decide.
    fn refusal_kind(status: u16, body: &str) -> Option<ErrorKind> {
        let _ = (status, body);
        None
    }
}

/// One server-sent event, one line of NDJSON, or one message of an AWS event stream. It is never blank.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    event: &'a str,
    data: &'a str,
}

impl<'a> Frame<'a> {
    /// The event's name, or `""`.
    pub fn event(&self) -> &'a str {
        self.event
    }

    /// The event's data, or the line.
    pub fn data(&self) -> &'a str {
        self.data
    }
}

fn truncated() -> Error {
    Error::new(ErrorKind::Truncated, "the stream ended before the reply was complete")
}

pub(crate) fn too_large(what: &str, limit: usize) -> Error {
    Error::new(ErrorKind::TooLarge, format!("{what} is larger than the limit of {} MiB", limit >> 20))
}
