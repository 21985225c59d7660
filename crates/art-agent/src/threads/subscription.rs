//! Streams of what happens in threads.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use art_core::{Error, ErrorKind, Result, StreamEvent, ThreadId, journal::Record};
use futures_core::Stream;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use super::{
    Filter, StreamKind, Threads,
    bus::{Subscriber, Unread},
};

const PAGE: u64 = 256;

/// Items as they happen. An error reports a gap and does not end it. Dropping it unsubscribes.
pub struct Subscription<T>(BoxStream<'static, Result<T>>);

impl<T> Subscription<T> {
    /// Waits for the next item.
    pub async fn next(&mut self) -> Option<Result<T>> {
        self.0.next().await
    }
}

impl<T> Stream for Subscription<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.as_mut().poll_next(cx)
    }
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Subscription(..)")
    }
}

pub(super) fn live(receiver: Receiver<StreamEvent>, filter: Filter<StreamKind>) -> Subscription<StreamEvent> {
    let events = stream::unfold(receiver, |mut receiver| async move {
        let missed =
            |count| Error::new(ErrorKind::TooLarge, format!("the subscriber was slow and missed {count} events"));
        match receiver.recv().await {
            Ok(event) => Some((Ok(event), receiver)),
            Err(RecvError::Lagged(count)) => Some((Err(missed(count)), receiver)),
            Err(RecvError::Closed) => None,
        }
    });
    let is_wanted = move |event: &StreamEvent| {
        filter.takes_kind(&event.kind().into())
            && filter.thread.as_ref().is_none_or(|id| *id == event.origin().thread_id)
    };
    Subscription(events.filter(move |event| std::future::ready(event.as_ref().map_or(true, &is_wanted))).boxed())
}

pub(super) fn stored<T: Send + 'static, K: PartialEq + Send + 'static>(
    threads: &Threads,
    filter: Filter<K>,
    derive: fn(&ThreadId, &Record) -> Vec<T>,
    kind: fn(&T) -> K,
) -> Subscription<T> {
    let backlog = filter.thread.clone().filter(|_| filter.from_start);
    let reader = Reader {
        subscriber: threads.bus.subscribe(filter.thread.clone()),
        current: backlog.map(|thread| Unread { journal: threads.journal.clone(), thread, seqs: 0..u64::MAX }),
        backlog_end: 0,
    };
    let items = stream::unfold(reader, Reader::next_page).flat_map(move |page| {
        let items: Vec<_> = match page {
            Err(error) => vec![Err(error)],
            Ok((thread, records)) => {
                let items = records.iter().filter(|it| filter.takes_time(it.at)).flat_map(|it| derive(&thread, it));
                items.filter(|item| filter.takes_kind(&kind(item))).map(Ok).collect()
            }
        };
        stream::iter(items)
    });
    Subscription(items.boxed())
}

struct Reader {
    subscriber: Arc<Subscriber>,
    current: Option<Unread>,
    /// Records before this came with the stored ones, and must not come again as news.
    backlog_end: u64,
}

impl Reader {
    async fn next_page(mut self) -> Option<(Result<(ThreadId, Vec<Record>)>, Self)> {
        let mut unread = match self.current.take() {
            Some(unread) => unread,
            None => match self.subscriber.next().await {
                Ok(unread) => unread,
                Err(runs) => {
                    let message = format!("the subscriber was slow and missed {runs} runs that no journal keeps");
                    return Some((Err(Error::new(ErrorKind::TooLarge, message)), self));
                }
            },
        };
        let from = unread.seqs.start.max(self.backlog_end);
        let wanted = unread.seqs.end.saturating_sub(from).min(PAGE);
        let page = unread.journal.read(&unread.thread, from, wanted as usize).await;
        let thread = unread.thread.clone();
        unread.seqs.start = from + page.as_ref().map_or(0, |records| records.len() as u64);
        if unread.seqs.end == u64::MAX {
            self.backlog_end = unread.seqs.start;
        }
        if unread.seqs.start == from + PAGE {
            self.current = Some(unread);
        }
        Some((page.map(|records| (thread, records)), self))
    }
}
