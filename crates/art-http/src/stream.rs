//! The events of a response, as a stream.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use art_core::{Error, EventKind, Metadata};
use futures_util::Stream;
use tokio::time::Instant;

use crate::{Decoder, decode::Reader, failure::ErrorLabel, net::Incoming};

/// All the state that decodes a token lies in this struct, and so in one allocation. With thousands of streams open,
/// each further allocation that a token touches is a cache miss, which costs more than decoding it.
pub(crate) struct Events<D> {
    /// `None` once the last event is queued.
    incoming: Option<Incoming>,
    reader: Reader<D>,
    label: Arc<ErrorLabel>,
    first_output: Option<Instant>,
}

// The decoder is never pinned.
impl<D> Unpin for Events<D> {}

impl<D: Decoder> Events<D> {
    pub(crate) fn new(incoming: Incoming, reader: Reader<D>, label: Arc<ErrorLabel>) -> Self {
        Self { incoming: Some(incoming), reader, label, first_output: None }
    }

    /// Queues the error, after the usage so far if the model had begun.
    fn fail(&mut self, error: Error) {
        self.incoming = None;
        let usage = self.reader.usage_so_far();
        let events = &mut self.reader.output().events;
        if self.first_output.is_some() && !usage.is_unknown() {
            events.push(Metadata::new().with_usage(usage).into());
        }
        events.push(EventKind::Error(self.label.apply(error)));
    }

    /// Queues the timings and the end.
    fn complete(&mut self, body_is_open: bool) {
        let Some(incoming) = self.incoming.take() else { return };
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
            match outcome {
                Err(error) => this.fail(error),
                Ok(()) if output.is_done || !body_is_open => this.complete(body_is_open),
                Ok(()) => {}
            }
        }
    }
}
