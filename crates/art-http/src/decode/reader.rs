//! Feeds a body to a decoder: as frames or whole, whichever it turns out to be.

use art_core::{Error, ErrorKind, Result, Usage};
use bytes::Bytes;

use super::{Decoder, Frame, Framing, Output, framing::Framer, template::Template, too_large, truncated};
use crate::reported_error;

pub(crate) const MOST_WHOLE_BYTES: usize = 64 << 20;
const BOM: &[u8] = b"\xEF\xBB\xBF";
/// After this many templates in a row that matched nothing, only one frame in so many is learnt.
const LEARN_EVERY: u32 = 8;

pub(crate) struct Reader<D> {
    form: Form,
    frames: Frames<D>,
}

enum Form {
    /// Nothing but white space has come. `framed` is what the request and the content type suggest.
    Unknown {
        framing: Framing,
        framed: bool,
        start: Vec<u8>,
    },
    Framed(Framer),
    #[cfg(feature = "event-stream")]
    Binary(Box<super::event_stream::Messages>),
    /// A body of one chunk, the usual case, is not copied.
    Whole {
        first: Bytes,
        all: Vec<u8>,
    },
}

struct Frames<D> {
    decoder: D,
    out: Output,
    template: Template,
    misses: u32,
    /// The last frame that the template read, if the decoder has running totals in it.
    skipped: (Vec<u8>, Vec<u8>),
}

impl<D: Decoder> Reader<D> {
    pub(crate) fn new(decoder: D, framing: Framing, framed: bool) -> Self {
        let (out, template, skipped) = Default::default();
        let frames = Frames { decoder, out, template, misses: 0, skipped };
        Self { form: Form::Unknown { framing, framed, start: Vec::new() }, frames }
    }

    pub(crate) fn output(&mut self) -> &mut Output {
        &mut self.frames.out
    }

    pub(crate) fn usage_so_far(&mut self) -> Usage {
        self.frames.decoder.usage_so_far()
    }

    pub(crate) fn feed(&mut self, chunk: Bytes) -> Result<()> {
        match &mut self.form {
            Form::Framed(framer) => {
                let outcome = framer.feed(&chunk, &mut |event: &[u8], data: &[u8]| self.frames.take(event, data));
                if self.frames.out.is_done { Ok(()) } else { outcome }
            }
            #[cfg(feature = "event-stream")]
            Form::Binary(messages) => {
                let outcome = messages.feed(&chunk, &mut |event: &[u8], data: &[u8]| self.frames.take(event, data));
                if self.frames.out.is_done { Ok(()) } else { outcome }
            }
            Form::Whole { first, all } if first.len() + all.len() + chunk.len() > MOST_WHOLE_BYTES => {
                Err(too_large("the reply", MOST_WHOLE_BYTES))
            }
            Form::Whole { first, all } => {
                if first.is_empty() && all.is_empty() {
                    *first = chunk;
                } else {
                    all.extend_from_slice(&std::mem::take(first));
                    all.extend_from_slice(&chunk);
                }
                Ok(())
            }
            Form::Unknown { framing, framed, start } => {
                let chunk = if start.is_empty() { chunk } else { [&std::mem::take(start), &*chunk].concat().into() };
                let content = skip_lead(&chunk);
                let Some(first) = content.first().filter(|_| !BOM.starts_with(content)) else {
                    *start = content.into();
                    return Ok(());
                };
                let is_document = *framing != Framing::Ndjson && matches!(first, b'{' | b'[' | b'<');
                self.form = match *framed && !is_document {
                    #[cfg(feature = "event-stream")]
                    true if *framing == Framing::EventStream => {
                        Form::Binary(Box::new(super::event_stream::Messages::new()))
                    }
                    true => Form::Framed(Framer::new(*framing)),
                    false => Form::Whole { first: Bytes::new(), all: Vec::new() },
                };
                self.feed(chunk.slice_ref(content))
            }
        }
    }

    /// The body has ended.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let frames = &mut self.frames;
        match &mut self.form {
            Form::Unknown { .. } => Err(truncated()),
            Form::Whole { first, all } => {
                frames.decoder.whole(utf8(if all.is_empty() { first } else { all })?, &mut frames.out)
            }
            #[cfg(feature = "event-stream")]
            Form::Binary(_) => {
                frames.catch_up()?;
                if frames.out.is_done { Ok(()) } else { frames.decoder.end(&mut frames.out) }
            }
            Form::Framed(framer) => {
                // A frame that is both unclosed and unreadable was cut.
                let cut = |error: Error| if error.kind() == ErrorKind::Protocol { truncated() } else { error };
                framer.finish(&mut |event: &[u8], data: &[u8]| frames.take(event, data)).map_err(cut)?;
                frames.catch_up()?;
                if frames.out.is_done { Ok(()) } else { frames.decoder.end(&mut frames.out) }
            }
        }
    }
}

impl<D: Decoder> Frames<D> {
    fn take(&mut self, event: &[u8], data: &[u8]) -> Result<()> {
        if self.out.is_done {
            return Ok(());
        }
        let Some((channel, text)) = self.template.read(event, data) else { return self.decode(event, data) };
        self.out.owned_text(channel, text);
        self.misses = 0;
        if !D::RUNNING_TOTALS.is_empty() {
            event.clone_into(&mut self.skipped.0);
            data.clone_into(&mut self.skipped.1);
        }
        Ok(())
    }

    fn decode(&mut self, event: &[u8], data: &[u8]) -> Result<()> {
        if event == b"error" {
            return Err(reported_error(&String::from_utf8_lossy(data)));
        }
        self.catch_up()?;
        self.template.forget();
        let earlier_events = self.out.events.len();
        self.decoder.frame(Frame { event: utf8(event)?, data: utf8(data)? }, &mut self.out)?;

        let Some((channel, text)) = self.out.delta.take() else { return Ok(()) };
        self.misses = self.misses.wrapping_add(1);
        let is_worth_it = self.misses < LEARN_EVERY || self.misses.is_multiple_of(LEARN_EVERY);
        if is_worth_it
            && self.out.events.len() == earlier_events + 1
            && let Some(start) = text.start.checked_sub(data.as_ptr().addr())
        {
            let varies = |key: &[u8]| D::IGNORED_FIELDS.iter().chain(D::RUNNING_TOTALS).any(|it| it.as_bytes() == key);
            self.template.learn((event, data), (channel, start..start + text.len()), varies);
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        let (event, data) = &mut self.skipped;
        if !data.is_empty() {
            self.decoder.frame(Frame { event: utf8(event)?, data: utf8(data)? }, &mut Output::default())?;
            data.clear();
        }
        Ok(())
    }
}

/// Skips white space and byte order marks, in any order, so that it does not matter where a chunk ends.
fn skip_lead(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.trim_ascii_start().strip_prefix(BOM) {
        bytes = rest;
    }
    bytes.trim_ascii_start()
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| match error.error_len() {
        None => truncated(),
        Some(_) => Error::new(ErrorKind::Protocol, format!("the reply is not UTF-8 text: {error}")),
    })
}
