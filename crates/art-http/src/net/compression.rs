//! Reads a body that was compressed although no request asks for that.

use art_core::{Error, ErrorKind, Result};
use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use bytes::{Buf, Bytes};
use flate2::{Decompress, FlushDecompress, Status};
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap};

/// A few bytes can stand for gigabytes. They come out in pieces of this size, which the reader's limits then count.
const PIECE_BYTES: usize = 16 << 10;
const WINDOW_BITS: u8 = 15;
const COMPRESSIONS: [&str; 6] = ["gzip", "x-gzip", "deflate", "br", "zstd", "compress"];

pub(super) struct Decompressor {
    encoding: String,
    input: Bytes,
    /// `None` before the first byte, and after the end of a compressed stream.
    codec: Option<Codec>,
    output: Box<[u8]>,
}

enum Codec {
    Flate(Decompress),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
}

struct Progress {
    read: usize,
    written: usize,
    is_end: bool,
}

impl Decompressor {
    /// `None` for a body that is not compressed. Otherwise the headers lose what only holds for the compressed form.
    pub(super) fn for_body(headers: &mut HeaderMap) -> Option<Box<Self>> {
        let encoding = headers.get(CONTENT_ENCODING)?.to_str().ok()?.trim().to_ascii_lowercase();
        // Servers also write `identity`, `none` or a character set here.
        if !encoding.split(',').any(|name| COMPRESSIONS.contains(&name.trim())) {
            return None;
        }
        headers.remove(CONTENT_ENCODING);
        headers.remove(CONTENT_LENGTH);
        let output = vec![0; PIECE_BYTES].into();
        Some(Box::new(Self { encoding, input: Bytes::new(), codec: None, output }))
    }

    /// Call this only when [`next_piece`](Self::next_piece) has no more.
    pub(super) fn feed(&mut self, chunk: Bytes) {
        self.input = chunk;
    }

    /// The next bytes that the input so far stands for. Nothing is held back to fill a piece.
    pub(super) fn next_piece(&mut self) -> Result<Option<Bytes>> {
        loop {
            let codec = match &mut self.codec {
                Some(codec) => codec,
                None if self.input.is_empty() => return Ok(None),
                // A gateway may compress each chunk by itself, so one stream can follow another.
                None => self.codec.insert(Codec::new(&self.encoding, self.input[0])?),
            };
            let Some(progress) = codec.run(&self.input, &mut self.output) else {
                let message = format!("the reply is marked as compressed with {}, and is damaged", self.encoding);
                return Err(Error::new(ErrorKind::Protocol, message));
            };
            self.input.advance(progress.read);
            if progress.is_end {
                self.codec = None;
            }
            if progress.written > 0 {
                return Ok(Some(Bytes::copy_from_slice(&self.output[..progress.written])));
            }
            if self.input.is_empty() {
                return Ok(None);
            }
        }
    }

    /// The body has ended.
    pub(super) fn finish(&self) -> Result<()> {
        match self.codec {
            Some(_) => Err(Error::new(ErrorKind::Truncated, "the compressed reply ended before it was complete")),
            None => Ok(()),
        }
    }
}

impl Codec {
    fn new(encoding: &str, first_byte: u8) -> Result<Self> {
        match encoding {
            "gzip" | "x-gzip" => Ok(Self::Flate(Decompress::new_gzip(WINDOW_BITS))),
            "deflate" => {
                // HTTP means zlib's format by this name, but some servers leave out its header.
                let has_zlib_header = first_byte & 0x0f == 8;
                Ok(Self::Flate(Decompress::new(has_zlib_header)))
            }
            "br" => {
                let alloc = StandardAlloc::default();
                // The strict form refuses windows above 16 MiB.
                Ok(Self::Brotli(Box::new(BrotliState::new_strict(alloc, alloc, alloc))))
            }
            other => {
                let message = format!(
                    "the reply is compressed with `{other}`, which was not asked for; \
                     have the gateway send it uncompressed, or as gzip, deflate or br"
                );
                Err(Error::new(ErrorKind::Protocol, message))
            }
        }
    }

    /// `None` if the input is damaged.
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> Option<Progress> {
        match self {
            Self::Flate(state) => {
                let (read_before, written_before) = (state.total_in(), state.total_out());
                let status = state.decompress(input, output, FlushDecompress::None).ok()?;
                Some(Progress {
                    read: (state.total_in() - read_before) as usize,
                    written: (state.total_out() - written_before) as usize,
                    is_end: status == Status::StreamEnd,
                })
            }
            Self::Brotli(state) => {
                let (mut unread, mut read) = (input.len(), 0);
                let (mut room, mut written) = (output.len(), 0);
                match BrotliDecompressStream(
                    &mut unread,
                    &mut read,
                    input,
                    &mut room,
                    &mut written,
                    output,
                    &mut 0,
                    state,
                ) {
                    BrotliResult::ResultFailure => None,
                    status => Some(Progress { read, written, is_end: matches!(status, BrotliResult::ResultSuccess) }),
                }
            }
        }
    }
}
