//! Lets xtask/fuzz read a body without a connection.

use art_core::{EventKind, Result};
use bytes::Bytes;

use super::{Decoder, Frame, Framing, Output, Reader};

/// The events of a body that comes in these chunks, and how it ends.
pub fn read(decoder: impl Decoder, is_ndjson: bool, framed: bool, chunks: &[&[u8]]) -> (Vec<EventKind>, Result<()>) {
    let mut reader = Reader::new(decoder, if is_ndjson { Framing::Ndjson } else { Framing::Sse }, framed);
    let mut outcome = Ok(());
    for chunk in chunks.iter().map(Some).chain([None]) {
        outcome = match chunk {
            Some(chunk) => reader.feed(Bytes::copy_from_slice(chunk)),
            None => reader.finish(),
        };
        if outcome.is_err() || reader.output().is_done {
            break;
        }
    }
    (std::iter::from_fn(|| reader.output().events.pop()).collect(), outcome)
}

/// A decoder that is given every frame, since no template is learnt from it.
pub struct WithoutTemplate<D>(pub D);

impl<D: Decoder> Decoder for WithoutTemplate<D> {
    fn frame(&mut self, frame: Frame<'_>, out: &mut Output) -> Result<()> {
        self.0.frame(frame, out).inspect(|()| out.delta = None)
    }

    fn whole(&mut self, body: &str, out: &mut Output) -> Result<()> {
        self.0.whole(body, out)
    }

    fn end(&mut self, out: &mut Output) -> Result<()> {
        self.0.end(out)
    }
}
