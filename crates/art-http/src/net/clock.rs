//! The two silence clocks.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use art_core::{Error, ErrorKind};
use tokio::{
    task::unconstrained,
    time::{Instant, Sleep, sleep_until},
};

/// A reasoning model is silent for minutes, and the vendors' SDKs wait as long.
const DEFAULT_IDLE: Duration = Duration::from_secs(600);
const DEFAULT_OUTPUT: Duration = Duration::from_secs(600);
const TICKS: u32 = 16;
const TICK_RANGE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_secs(5));

/// How long a server may send nothing at all, and how long nothing but keep-alives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    idle: Duration,
    output: Duration,
}

impl Timeouts {
    pub(crate) fn new(idle: Option<Duration>, output: Option<Duration>) -> Self {
        let idle = idle.unwrap_or(DEFAULT_IDLE);
        Self { idle, output: output.unwrap_or(DEFAULT_OUTPUT.max(idle)) }
    }

    fn tick(&self) -> Duration {
        (self.idle.min(self.output) / TICKS).clamp(TICK_RANGE.0, TICK_RANGE.1)
    }
}

/// Counts the ticks of one timer in which nothing came, so that a token costs a flag and leaves the timer alone.
///
/// It runs out at most one tick late, and never early. It only ticks while it is polled, so a slow reader is not taken
/// for a silent server.
pub(super) struct Clock {
    timeouts: Timeouts,
    timer: Pin<Box<Sleep>>,
    /// When the timer goes off, and whom it wakes then.
    armed: Option<(Instant, Waker)>,
    bytes: Silence,
    output: Silence,
}

#[derive(Default)]
struct Silence {
    broken: bool,
    length: Duration,
}

impl Silence {
    fn after(&mut self, tick: Duration) -> Duration {
        self.length = if std::mem::take(&mut self.broken) { Duration::ZERO } else { self.length + tick };
        self.length
    }
}

impl Clock {
    pub(super) fn start(timeouts: Timeouts, now: Instant) -> Self {
        let timer = Box::pin(sleep_until(now + timeouts.tick()));
        Self { timeouts, timer, armed: None, bytes: Silence::default(), output: Silence::default() }
    }

    pub(super) fn heard_bytes(&mut self) {
        self.bytes.broken = true;
    }

    pub(super) fn heard_output(&mut self) {
        self.output.broken = true;
    }

    pub(super) fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        if self.armed.as_ref().is_some_and(|(due, waker)| waker.will_wake(cx.waker()) && Instant::now() < *due) {
            return Poll::Pending;
        }
        loop {
            // A task that is out of budget would be told to wait without the timer taking its waker.
            if Pin::new(&mut unconstrained(self.timer.as_mut())).poll(cx).is_pending() {
                self.armed = Some((self.timer.deadline(), cx.waker().clone()));
                return Poll::Pending;
            }
            let tick = self.timeouts.tick();
            let Timeouts { idle, output } = self.timeouts;
            let message = if self.bytes.after(tick) >= idle {
                format!("the server was silent for {idle:?}; raise the idle timeout if it needs longer")
            } else if self.output.after(tick) >= output {
                format!("the server sent no output for {output:?}; raise the output timeout if it needs longer")
            } else {
                self.timer.as_mut().reset(Instant::now() + tick);
                continue;
            };
            return Poll::Ready(Error::new(ErrorKind::Timeout, message));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{future::poll_fn, pin::pin};

    use super::*;

    /// Calls `every_second` until the clock runs out or an hour has passed; gives the seconds and the message.
    async fn run(timeouts: Timeouts, every_second: fn(&mut Clock)) -> Option<(u64, String)> {
        let started = Instant::now();
        let mut clock = Clock::start(timeouts, started);
        for _ in 0..3600 {
            match tokio::time::timeout(Duration::from_secs(1), poll_fn(|cx| clock.poll_expired(cx))).await {
                Ok(error) => return Some((started.elapsed().as_secs(), error.to_string())),
                Err(_) => every_second(&mut clock),
            }
        }
        None
    }

    #[tokio::test(start_paused = true)]
    async fn silence_and_keep_alives_run_out_and_output_does_not() {
        let timeouts = Timeouts::new(None, None);
        let (seconds, message) = run(timeouts, |_| {}).await.unwrap();
        assert!((600..=605).contains(&seconds) && message.contains("silent"), "{seconds} {message}");
        let (seconds, message) = run(timeouts, Clock::heard_bytes).await.unwrap();
        assert!((600..=605).contains(&seconds) && message.contains("no output"), "{seconds} {message}");
        let output = |clock: &mut Clock| {
            clock.heard_bytes();
            clock.heard_output();
        };
        assert_eq!(run(timeouts, output).await, None);
        assert_eq!(run(Timeouts::new(Some(Duration::MAX), None), |_| {}).await, None);
    }

    /// Whether a clock that `first_poll` has seen runs out in time when it is then only awaited, in this task.
    async fn wakes_its_task(first_poll: impl AsyncFnOnce(&mut Clock)) -> bool {
        let started = Instant::now();
        let mut clock = Clock::start(Timeouts::new(Some(DEFAULT_OUTPUT / 2), None), started);
        first_poll(&mut clock).await;
        let _ = tokio::time::timeout(DEFAULT_OUTPUT, poll_fn(|cx| clock.poll_expired(cx))).await;
        started.elapsed() < DEFAULT_OUTPUT
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_that_moves_to_another_task_still_times_out() {
        let mut elsewhere = Context::from_waker(Waker::noop());
        assert!(wakes_its_task(async |clock| assert!(clock.poll_expired(&mut elsewhere).is_pending())).await);
    }

    #[tokio::test(start_paused = true)]
    async fn a_task_that_was_out_of_budget_still_times_out() {
        let exhausted = |clock: &mut Clock, cx: &mut Context<'_>| {
            while pin!(tokio::task::consume_budget()).poll(cx).is_ready() {}
            Poll::Ready(clock.poll_expired(cx).is_pending())
        };
        assert!(wakes_its_task(async |clock| assert!(poll_fn(|cx| exhausted(clock, cx)).await)).await);
    }
}
