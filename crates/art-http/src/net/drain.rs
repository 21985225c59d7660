//! Reads what follows a finished reply, because an HTTP/1 connection is only used again once its body has ended.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http_body::Body as _;
use reqwest::Body;
use tokio::{
    runtime::Handle,
    task::JoinHandle,
    time::{Instant, timeout_at},
};

const LONGEST_DRAIN: Duration = Duration::from_secs(1);
const MOST_DRAINED_BYTES: usize = 64 << 10;
/// About what a new TLS connection costs.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// The drains of one host. Each new request takes one, so there are never more than there were requests at once.
#[derive(Default)]
pub(super) struct Drains {
    started: Mutex<VecDeque<(Instant, JoinHandle<()>)>>,
    /// Whether the host was last seen to keep a body open for so long that waiting does not pay.
    lingers: Arc<AtomicBool>,
}

impl Drains {
    pub(super) fn start(&self, body: Body, now: Instant) {
        let Ok(runtime) = Handle::try_current() else { return };
        let lingers = self.lingers.clone();
        let task = runtime.spawn(async move {
            let _ = timeout_at(now + LONGEST_DRAIN, read_to_end(body)).await;
            lingers.store(now.elapsed() > LONGEST_WAIT, Relaxed);
            // Another task returns the connection to the pool; it goes first.
            tokio::task::yield_now().await;
        });
        self.started().push_back((now, task));
    }

    /// Waits a moment for a connection that is about to be free, rather than open another.
    pub(super) async fn wait_for_one(&self) {
        let Some((began, task)) = self.started().pop_front() else { return };
        if !task.is_finished()
            && !self.lingers.load(Relaxed)
            && Box::pin(timeout_at(began + LONGEST_WAIT, task)).await.is_err()
        {
            self.lingers.store(true, Relaxed);
        }
    }

    fn started(&self) -> MutexGuard<'_, VecDeque<(Instant, JoinHandle<()>)>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn read_to_end(mut body: Body) {
    let mut read = 0;
    while read <= MOST_DRAINED_BYTES
        && let Some(Ok(frame)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await
    {
        read += frame.data_ref().map_or(0, |data| data.len());
    }
}

#[cfg(test)]
mod tests {
    use std::{
        convert::Infallible,
        task::{Context, Poll},
    };

    use bytes::Bytes;
    use http_body::Frame;
    use tokio::sync::mpsc;

    use super::*;

    struct Kibibytes(mpsc::UnboundedReceiver<()>);

    impl http_body::Body for Kibibytes {
        type Data = Bytes;
        type Error = Infallible;

        fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
            self.0.poll_recv(cx).map(|sent| sent.map(|()| Ok(Frame::data(Bytes::from_static(&[0; 1024])))))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_is_read_on_for_a_second_or_64_kib() {
        for (kibibytes, millis, is_dropped) in [(64, 999, false), (0, 1_001, true), (100_000, 1, true)] {
            let (sender, receiver) = mpsc::unbounded_channel();
            (0..kibibytes).for_each(|_| sender.send(()).unwrap());
            Drains::default().start(Body::wrap(Kibibytes(receiver)), Instant::now());
            tokio::time::sleep(Duration::from_millis(millis)).await;
            assert_eq!(sender.is_closed(), is_dropped, "{kibibytes} KiB, {millis} ms");
        }
    }
}
