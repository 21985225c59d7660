//! Waiting for Redis to come back.

use std::time::Duration;

use art_core::Error;

const FIRST: Duration = Duration::from_millis(50);
const LONGEST: Duration = Duration::from_secs(1);

/// Pauses that double from one failure to the next. Only the first failure of an outage is logged.
#[derive(Default)]
pub(super) struct Backoff(Option<Duration>);

impl Backoff {
    pub(super) async fn wait(&mut self, doing: &str, error: &Error) {
        if self.0.is_none() {
            tracing::warn!(%error, "{doing} failed; trying until it works");
        }
        let pause = self.0.map_or(FIRST, |last| LONGEST.min(last * 2));
        self.0 = Some(pause);
        tokio::time::sleep(pause).await;
    }

    pub(super) fn succeeded(&mut self, doing: &str) {
        if self.0.take().is_some() {
            tracing::info!("{doing} works again");
        }
    }
}
