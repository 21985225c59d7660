//! Waits for a run's cancel token, through one future that lasts the whole run.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll},
};

use art_core::CancelToken;
use futures_core::FusedFuture;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Fuse},
};

pub(super) struct Cancellation(Fuse<BoxFuture<'static, ()>>);

impl Cancellation {
    pub(super) fn new(token: CancelToken) -> Self {
        Self(async move { token.cancelled().await }.boxed().fuse())
    }

    /// Whether the run is cancelled. If not, `cx` is woken when it is.
    pub(super) fn has_come(&mut self, cx: &mut Context<'_>) -> bool {
        self.0.is_terminated() || Pin::new(&mut self.0).poll(cx).is_ready()
    }

    /// `None` if the run is cancelled while `work` waits.
    pub(super) async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending if self.has_come(cx) => Poll::Ready(None),
            Poll::Pending => Poll::Pending,
        })
        .await
    }
}
