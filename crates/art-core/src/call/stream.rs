//! The stream that every call yields.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_core::Stream;
use futures_util::{StreamExt, stream::BoxStream};

use super::{CallOptions, EventKind, Origin, Pricing, Reply, ReplyBuilder, StreamEvent, cost::Bill};
use crate::{Error, ErrorKind, Result};

/// The events of one call. Dropping the stream cancels the call.
///
/// Whatever its source does, it ends with exactly one [`EventKind::End`], and only that follows an
/// [`EventKind::Error`]. A source that stops without `End` gives a [`Truncated`](ErrorKind::Truncated) error.
pub struct EventStream {
    origin: Arc<Origin>,
    state: State,
    bill: Option<Box<Bill>>,
}

enum State {
    // The source comes first, so that it is dropped before its guard.
    Open { source: BoxStream<'static, EventKind>, guard: Option<Box<dyn Send>> },
    Failed,
    Ended,
}

impl EventStream {
    /// The stream of the call that `options` describes.
    pub fn new(options: &CallOptions, source: impl Stream<Item = EventKind> + Send + 'static) -> Self {
        Self { origin: options.shared_origin(), state: State::Open { source: source.boxed(), guard: None }, bill: None }
    }

    /// A stream of events that are all known already. `End` is added.
    pub fn from_events(options: &CallOptions, events: impl IntoIterator<Item = EventKind>) -> Self {
        let events: Vec<_> = events.into_iter().chain([EventKind::End]).collect();
        Self::new(options, futures_util::stream::iter(events))
    }

    /// Keeps `guard`, such as a [`Lease`](crate::Lease), until the stream ends, fails or is dropped.
    pub fn holding(mut self, guard: impl Send + 'static) -> Self {
        if let State::Open { guard: held, .. } = &mut self.state {
            *held = Some(match held.take() {
                None => Box::new(guard),
                Some(earlier) => Box::new((earlier, guard)),
            });
        }
        self
    }

    /// Gives each usage that it reports a [cost](crate::Usage::cost). A provider manager does this for its adapters.
    pub fn priced(self, pricing: Pricing) -> Self {
        Self { bill: Some(Box::new(Bill::new(pricing))), ..self }
    }

    /// The next event, or `None` after `End`.
    pub async fn next(&mut self) -> Option<StreamEvent> {
        StreamExt::next(self).await
    }

    /// For wrappers: the same events without their ids, as [`new`](Self::new) takes them.
    pub fn into_kinds(mut self) -> impl Stream<Item = EventKind> + Send + Unpin + 'static {
        futures_util::stream::poll_fn(move |cx| self.poll_kind(cx))
    }

    /// Reads the stream to its end and returns the whole reply.
    pub async fn reply(self) -> Result<Reply> {
        let mut events = self.into_kinds();
        let mut reply = ReplyBuilder::new();
        while let Some(event) = events.next().await {
            reply.push(event)?;
        }
        Ok(reply.finish())
    }

    fn poll_kind(&mut self, cx: &mut Context<'_>) -> Poll<Option<EventKind>> {
        let mut kind = match &mut self.state {
            State::Open { source, .. } => ready!(source.as_mut().poll_next(cx)).unwrap_or_else(|| {
                EventKind::Error(Error::new(ErrorKind::Truncated, "the stream ended before the reply was complete"))
            }),
            State::Failed => EventKind::End,
            State::Ended => return Poll::Ready(None),
        };
        match &mut kind {
            EventKind::Error(_) => self.state = State::Failed,
            EventKind::End => self.state = State::Ended,
            EventKind::Metadata(metadata) => {
                if let Some(bill) = &mut self.bill {
                    bill.price(&mut metadata.usage);
                }
            }
            _ => {}
        }
        Poll::Ready(Some(kind))
    }
}

impl Stream for EventStream {
    type Item = StreamEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<StreamEvent>> {
        let kind = ready!(self.poll_kind(cx));
        Poll::Ready(kind.map(|kind| StreamEvent { origin: self.origin.clone(), kind }))
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream").field("origin", &self.origin).finish_non_exhaustive()
    }
}
