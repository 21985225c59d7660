//! Waiting for Redis to come back.

use std::time::Duration;

use art_core::Error;

use super::health::Health;

const FIRST: Duration = Duration::from_millis(50);
const LONGEST: Duration = Duration::from_secs(1);

/// Pauses that double from one failure to the next. The worker is unhealthy meanwhile, and logs the first failure.
pub(super) struct Backoff<'a> {
    health: &'a Health,
    activity: &'static str,
    last_pause: Option<Duration>,
}

impl<'a> Backoff<'a> {
    pub(super) fn new(health: &'a Health, activity: &'static str) -> Self {
        Self { health, activity, last_pause: None }
    }

    pub(super) async fn wait(&mut self, error: &Error) {
        if self.last_pause.is_none() {
            tracing::warn!(%error, "{} failed; trying until it works", self.activity);
        }
        self.health.failed(self.activity, error);
        let pause = self.last_pause.map_or(FIRST, |last| LONGEST.min(last * 2));
        self.last_pause = Some(pause);
        tokio::time::sleep(pause).await;
    }

    pub(super) fn succeeded(&mut self) {
        if self.last_pause.take().is_some() {
            self.health.recovered(self.activity);
            tracing::info!("{} works again", self.activity);
        }
    }
}

impl Drop for Backoff<'_> {
    fn drop(&mut self) {
        if self.last_pause.is_some() {
            self.health.recovered(self.activity);
        }
    }
}
