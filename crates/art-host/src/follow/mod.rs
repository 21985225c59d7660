//! Follows a thread: its records from the journal, and its reply in progress from the run's feed.

mod reader;
mod shown;
mod track;

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use art_agent::RunEvent;
use art_core::{Error, Result, ThreadId};
use futures_core::Stream;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use self::reader::Reader;
pub(crate) use self::reader::Until;
use crate::shared::Shared;

/// The [detailed events](art_agent::Run::detailed_events) of a thread, for one reader. Neither dropping them nor
/// reading them slowly does anything to a run: a slow reader gets the same text in larger pieces.
///
/// A [`Position`](RunEvent::Position) follows the events of each record. To go on after a cut, follow from the last
/// one. Inside a reply that begins with a [`TextReset`](RunEvent::TextReset), and the reply comes again from its start.
///
/// Tokens come one by one from a run in this process. A reply in another process comes whole.
pub struct Events(BoxStream<'static, Result<RunEvent>>);

impl Events {
    pub(crate) fn new(shared: Arc<Shared>, thread: ThreadId, position: u64, until: Until) -> Self {
        let reader = Box::new(Reader::new(shared, thread, position, until));
        let batches = stream::try_unfold(reader, |mut reader| async {
            let batch = reader.next_batch().await?;
            Ok::<_, Error>(batch.map(|events| (stream::iter(events).map(Ok), reader)))
        });
        Self(batches.try_flatten().fuse().boxed())
    }

    /// The next event. An error is the last.
    pub async fn next(&mut self) -> Option<Result<RunEvent>> {
        self.0.next().await
    }
}

impl Stream for Events {
    type Item = Result<RunEvent>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.as_mut().poll_next(cx)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Events(..)")
    }
}
