//! Splits bytes into the binary messages of AWS's event streams.

use art_core::{Error, ErrorKind, Result};
use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::BytesMut;
use serde_json::json;

use super::framing::Sink;

pub(super) struct Messages {
    decoder: MessageFrameDecoder,
    unread: BytesMut,
}

impl Messages {
    pub(super) fn new() -> Self {
        Self { decoder: MessageFrameDecoder::new_with_size_limits(), unread: BytesMut::new() }
    }

    /// An exception is given out as an event named after its type.
    pub(super) fn feed(&mut self, chunk: &[u8], sink: &mut impl Sink) -> Result<()> {
        self.unread.extend_from_slice(chunk);
        while let DecodedFrame::Complete(message) = self.decoder.decode_frame(&mut self.unread).map_err(unreadable)? {
            let header = |name: &str| {
                let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
                Some(header.value().as_string().ok()?.as_str())
            };
            if header(":message-type") == Some("error") {
                let report = json!({ "code": header(":error-code"), "message": header(":error-message") });
                return sink(b"error", report.to_string().as_bytes());
            }
            let name = header(":exception-type").or(header(":event-type")).unwrap_or_default();
            let payload = message.payload();
            sink(name.as_bytes(), if payload.trim_ascii().is_empty() { b"{}" } else { payload })?;
        }
        Ok(())
    }
}

fn unreadable(error: aws_smithy_eventstream::error::Error) -> Error {
    Error::new(ErrorKind::Protocol, format!("the reply is not a sound AWS event stream: {error}"))
}
