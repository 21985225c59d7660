//! Sends an answer as it grows.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use art_agent::RunEvent;
use art_core::{Error, ErrorKind, Result, TraceId};
use art_host::{Events, Handle};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, Sleep, sleep_until};

use super::Answer;
use crate::{failure::Failure, sse::Frames};

/// Tokens that come faster go out together, which spares the server a write and the page a drawing for each.
const PACE: Duration = Duration::from_millis(50);

pub(crate) trait Protocol {
    fn begin(&mut self, out: &mut Frames);

    /// The answer has reached the position at which the client joins it.
    fn join(&mut self, answer: &mut Answer, out: &mut Frames);

    /// Sends what the client lacks.
    fn update(&mut self, answer: &mut Answer, out: &mut Frames);

    /// Follows the last update.
    fn end(&mut self, answer: &Answer, out: &mut Frames);

    /// The message gets no run.
    fn refuse(&mut self, why: &str, out: &mut Frames);
}

pub(crate) struct AnswerStream<P> {
    protocol: P,
    events: Events,
    key: TraceId,
    answer: Answer,
    /// Nothing is sent before this position.
    joins_at: Option<u64>,
    next_update: Instant,
    /// Runs while there are changes that came too soon after the last update.
    pause: Option<Pin<Box<Sleep>>>,
    has_begun: bool,
    is_over: bool,
}

impl<P: Protocol> AnswerStream<P> {
    pub(crate) fn new(protocol: P, run: &Handle, joins_at: Option<u64>, shows_thinking: bool) -> Self {
        Self {
            protocol,
            events: run.events(),
            key: run.id().clone(),
            answer: Answer::new(shows_thinking),
            joins_at,
            next_update: Instant::now(),
            pause: None,
            has_begun: false,
            is_over: false,
        }
    }

    fn take(&mut self, event: RunEvent, out: &mut Frames) {
        match event {
            RunEvent::Position(position) if self.joins_at.is_some_and(|joins_at| position >= joins_at) => {
                self.join(out)
            }
            // From here on the run answers that message, in that one's stream.
            RunEvent::Asked { id, .. } if id != self.key => {
                self.answer.hand_over();
                self.end(out);
            }
            event => self.answer.take(event),
        }
    }

    fn update_in_time(&mut self, cx: &mut Context<'_>, out: &mut Frames) {
        let now = Instant::now();
        if now < self.next_update
            && self.pause.insert(Box::pin(sleep_until(self.next_update))).as_mut().poll(cx).is_pending()
        {
            return;
        }
        self.pause = None;
        self.next_update = now + PACE;
        self.protocol.update(&mut self.answer, out);
    }

    fn join(&mut self, out: &mut Frames) {
        if self.joins_at.take().is_some() {
            self.protocol.join(&mut self.answer, out);
        }
    }

    fn end(&mut self, out: &mut Frames) {
        self.join(out);
        self.protocol.update(&mut self.answer, out);
        self.protocol.end(&self.answer, out);
        self.is_over = true;
    }

    fn fail(&mut self, error: Error, out: &mut Frames) -> Result<()> {
        self.is_over = true;
        if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Storage) {
            return Err(error);
        }
        self.protocol.refuse(&Failure::from(error).message, out);
        Ok(())
    }
}

impl<P: Protocol + Unpin> Stream for AnswerStream<P> {
    type Item = Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let mut out = Frames::default();
        if let Some(pause) = &mut this.pause {
            ready!(pause.as_mut().poll(cx));
            this.pause = None;
        }
        if !std::mem::replace(&mut this.has_begun, true) {
            this.protocol.begin(&mut out);
        }
        while !this.is_over
            && let Poll::Ready(next) = this.events.poll_next_unpin(cx)
        {
            match next {
                Some(Ok(event)) => this.take(event, &mut out),
                Some(Err(error)) => this.fail(error, &mut out)?,
                None => this.end(&mut out),
            }
        }
        // A run that has stopped may yet turn out to have gone on, and then its waits are not the client's to answer.
        if !this.is_over && this.joins_at.is_none() && this.answer.ending.is_none() && this.answer.has_changes() {
            this.update_in_time(cx, &mut out);
        }
        match out.into_bytes() {
            None if !this.is_over => Poll::Pending,
            bytes => Poll::Ready(bytes.map(Ok)),
        }
    }
}
