//! Server-sent events.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use art_core::Result;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::Stream;
use http::header;
use serde::Serialize;
use tokio::time::{Instant, Interval, MissedTickBehavior};

use crate::limits::Slot;

/// Proxies close a silent connection, and only a write shows that a client has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Events that go out together.
#[derive(Default)]
pub(crate) struct Frames(Vec<u8>);

impl Frames {
    pub(crate) fn push(&mut self, data: impl Serialize) {
        self.0.reserve(128);
        self.0.extend(b"data: ");
        serde_json::to_writer(&mut self.0, &data).expect("events have only text for keys");
        self.0.extend(b"\n\n");
    }

    pub(crate) fn push_raw(&mut self, text: &str) {
        self.0.extend(text.as_bytes());
    }

    pub(crate) fn into_bytes(self) -> Option<Bytes> {
        (!self.0.is_empty()).then(|| self.0.into())
    }
}

/// An error cuts the connection, which tells the client to come back for the rest.
pub(crate) fn response(frames: impl Stream<Item = Result<Bytes>> + Send + Unpin + 'static, slot: Slot) -> Response {
    let mut keep_alive = tokio::time::interval_at(Instant::now() + KEEP_ALIVE, KEEP_ALIVE);
    keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let body = axum::body::Body::from_stream(KeptAlive { frames, keep_alive, _slot: slot });
    ([(header::CONTENT_TYPE.as_str(), "text/event-stream"), ("x-accel-buffering", "no")], body).into_response()
}

struct KeptAlive<S> {
    frames: S,
    keep_alive: Interval,
    _slot: Slot,
}

impl<S: Stream<Item = Result<Bytes>> + Unpin> Stream for KeptAlive<S> {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match Pin::new(&mut self.frames).poll_next(cx) {
            Poll::Pending => self.keep_alive.poll_tick(cx).map(|_| Some(Ok(Bytes::from_static(b":\n\n")))),
            ready => ready,
        }
    }
}
