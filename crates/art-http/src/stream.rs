//! The events of a response, as a stream.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use art_core::{EventKind, Metadata, Result};
use futures_util::Stream;
use tokio::time::Instant;

use crate::{Decoder, decode::Reader, endpoint::Identity, net::Incoming};

/// With thousands of streams open, each allocation that a token touches is a cache miss, and those cost more than
/// decoding it. So the state that decodes a token lies in this one.
pub(crate) struct Events<D> {
    /// `None` once the last event is queued.
    incoming: Option<Incoming>,
    reader: Reader<D>,
    identity: Arc<Identity>,
    first_output: Option<Instant>,
}

// The decoder is never pinned.
impl<D> Unpin for Events<D> {}

impl<D: Decoder> Events<D> {
    pub(crate) fn new(incoming: Incoming, reader: Reader<D>, identity: Arc<Identity>) -> Self {
        Self { incoming: Some(incoming), reader, identity, first_output: None }
    }

    fn close(&mut self, outcome: Result<()>, body_is_open: bool) {
        let Some(incoming) = self.incoming.take() else { return };
        if let Err(error) = outcome {
            let usage = self.reader.usage_so_far();
            let events = &mut self.reader.output().events;
            if self.first_output.is_some() && !usage.is_unknown() {
                events.push(Metadata::new().with_usage(usage).into());
            }
            return events.push(EventKind::Error(self.identity.sign(error)));
        }
        let events = &mut self.reader.output().events;
        let now = Instant::now();
        if !matches!(events.last_mut(), Some(EventKind::Metadata(_))) {
            events.push(Metadata::new().into());
        }
        if let Some(EventKind::Metadata(metadata)) = events.last_mut() {
            let since_request = |then: Instant| u64::try_from((then - incoming.started).as_millis()).ok();
            metadata.first_token_ms = self.first_output.and_then(since_request);
            metadata.generation_ms = since_request(now);
        }
        events.push(EventKind::End);
        if body_is_open {
            incoming.release(now);
        }
    }
}

impl<D: Decoder> Stream for Events<D> {
    type Item = EventKind;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<EventKind>> {
        let this = self.get_mut();
        loop {
            if let Some(event) = this.reader.output().events.pop() {
                return Poll::Ready(Some(event));
            }
            let Some(incoming) = &mut this.incoming else { return Poll::Ready(None) };
            let (outcome, body_is_open) = match ready!(incoming.poll_chunk(cx)) {
                Ok(Some(chunk)) => (this.reader.feed(chunk), true),
                Ok(None) => (this.reader.finish(), false),
                Err(error) => (Err(error), false),
            };
            let output = this.reader.output();
            if std::mem::take(&mut output.progressed) {
                incoming.heard_output();
                this.first_output.get_or_insert_with(Instant::now);
            }
            if outcome.is_err() || output.is_done || !body_is_open {
                this.close(outcome, body_is_open);
            }
        }
    }
}
