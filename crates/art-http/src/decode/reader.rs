//! Feeds a body to a decoder: as frames or whole, whichever it turns out to be.

use art_core::{Error, ErrorKind, Result, Usage};
use bytes::Bytes;

use super::{
    Decoder, Frame, Framing, Output,
    framing::Framer,
    template::{Meaning, Template},
    too_large, truncated,
};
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
    Whole(WholeBody),
}

/// A body that is one document. One of a single chunk, the usual case, is not copied.
#[derive(Default)]
struct WholeBody {
    only_chunk: Bytes,
    joined: Vec<u8>,
}

/// Gives each frame to the template, or else to the decoder.
struct Frames<D> {
    decoder: D,
    out: Output,
    template: Template,
    /// How many deltas in a row the template has not matched.
    misses: u32,
    /// The last frame that the template read, if the decoder has running totals in it.
    skipped: SkippedFrame,
}

#[derive(Default)]
struct SkippedFrame {
    event: Vec<u8>,
    data: Vec<u8>,
}

impl<D: Decoder> Reader<D> {
    pub(crate) fn new(decoder: D, framing: Framing, framed: bool) -> Self {
        let frames = Frames {
            decoder,
            out: Output::default(),
            template: Template::default(),
            misses: 0,
            skipped: SkippedFrame::default(),
        };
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
                let outcome = framer.feed(&chunk, &mut |event: &[u8], data: &[u8]| self.frames.read(event, data));
                if self.frames.out.is_done { Ok(()) } else { outcome }
            }
            #[cfg(feature = "event-stream")]
            Form::Binary(messages) => {
                let outcome = messages.feed(&chunk, &mut |event: &[u8], data: &[u8]| self.frames.read(event, data));
                if self.frames.out.is_done { Ok(()) } else { outcome }
            }
            Form::Whole(body) => body.push(chunk),
            Form::Unknown { framing, framed, start } => {
                let chunk = if start.is_empty() { chunk } else { [&std::mem::take(start), &*chunk].concat().into() };
                let content = skip_blank_start(&chunk);
                // Nothing yet, or what may become a byte order mark.
                if BOM.starts_with(content) {
                    *start = content.into();
                    return Ok(());
                }
                self.form = Form::choose(*framing, *framed, content[0]);
                self.feed(chunk.slice_ref(content))
            }
        }
    }

    /// The body has ended.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let frames = &mut self.frames;
        match &mut self.form {
            Form::Unknown { .. } => Err(truncated()),
            Form::Whole(body) => frames.decoder.whole(utf8(body.bytes())?, &mut frames.out),
            #[cfg(feature = "event-stream")]
            Form::Binary(_) => frames.end(),
            Form::Framed(framer) => {
                // A frame that is both unclosed and unreadable was cut.
                let cut = |error: Error| if error.kind() == ErrorKind::Protocol { truncated() } else { error };
                framer.finish(&mut |event: &[u8], data: &[u8]| frames.read(event, data)).map_err(cut)?;
                frames.end()
            }
        }
    }
}

impl Form {
    /// A server may answer with one document although a stream was asked for.
    fn choose(framing: Framing, framed: bool, first_byte: u8) -> Self {
        let is_document = framing != Framing::Ndjson && matches!(first_byte, b'{' | b'[' | b'<');
        if !framed || is_document {
            return Self::Whole(WholeBody::default());
        }
        match framing {
            Framing::Sse | Framing::Ndjson => Self::Framed(Framer::new(framing)),
            #[cfg(feature = "event-stream")]
            Framing::EventStream => Self::Binary(Box::new(super::event_stream::Messages::new())),
        }
    }
}

impl WholeBody {
    fn push(&mut self, chunk: Bytes) -> Result<()> {
        if self.bytes().len() + chunk.len() > MOST_WHOLE_BYTES {
            return Err(too_large("the reply", MOST_WHOLE_BYTES));
        }
        if self.bytes().is_empty() {
            self.only_chunk = chunk;
        } else {
            self.joined.extend_from_slice(&std::mem::take(&mut self.only_chunk));
            self.joined.extend_from_slice(&chunk);
        }
        Ok(())
    }

    fn bytes(&self) -> &[u8] {
        if self.joined.is_empty() { &self.only_chunk } else { &self.joined }
    }
}

impl<D: Decoder> Frames<D> {
    fn read(&mut self, event: &[u8], data: &[u8]) -> Result<()> {
        if self.out.is_done {
            return Ok(());
        }
        match self.template.read(event, data) {
            Some((Meaning::Token(channel), text)) => self.out.owned_text(channel, text),
            Some((Meaning::Arguments, piece)) => self.decoder.more_arguments(piece, &mut self.out)?,
            None => return self.decode(event, data),
        }
        self.misses = 0;
        if !D::RUNNING_TOTALS.is_empty() {
            event.clone_into(&mut self.skipped.event);
            data.clone_into(&mut self.skipped.data);
        }
        Ok(())
    }

    fn decode(&mut self, event: &[u8], data: &[u8]) -> Result<()> {
        if event == b"error" {
            return Err(reported_error(&String::from_utf8_lossy(data)));
        }
        self.update_totals()?;
        self.template.forget();
        let earlier_events = self.out.events.len();
        self.decoder.frame(Frame { event: utf8(event)?, data: utf8(data)? }, &mut self.out)?;

        let Some((meaning, text)) = self.out.delta.take() else { return Ok(()) };
        self.misses = self.misses.wrapping_add(1);
        let is_worth_it = self.misses < LEARN_EVERY || self.misses.is_multiple_of(LEARN_EVERY);
        // A token must be its frame's only event. For arguments, the decoder makes the events itself.
        let is_repeatable = meaning == Meaning::Arguments || self.out.events.len() == earlier_events + 1;
        if is_worth_it
            && is_repeatable
            && let Some(start) = text.start.checked_sub(data.as_ptr().addr())
        {
            let varies = |key: &[u8]| D::IGNORED_FIELDS.iter().chain(D::RUNNING_TOTALS).any(|it| it.as_bytes() == key);
            self.template.learn(event, data, meaning, start..start + text.len(), varies);
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.update_totals()?;
        if self.out.is_done { Ok(()) } else { self.decoder.end(&mut self.out) }
    }

    /// Lets the decoder see the running totals of the last frame that it was spared.
    fn update_totals(&mut self) -> Result<()> {
        let SkippedFrame { event, data } = &mut self.skipped;
        if !data.is_empty() {
            self.decoder.frame(Frame { event: utf8(event)?, data: utf8(data)? }, &mut Output::default())?;
            data.clear();
        }
        Ok(())
    }
}

/// Skips white space and byte order marks, in any order, so that it does not matter where a chunk ends.
fn skip_blank_start(mut bytes: &[u8]) -> &[u8] {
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
