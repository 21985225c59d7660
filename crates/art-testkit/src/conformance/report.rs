//! Runs named checks and gathers their failures.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;

const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Report {
    failures: Vec<String>,
}

impl Report {
    /// A check fails by an error or by a panic.
    pub(super) async fn run(&mut self, name: &str, check: impl Future<Output = art_core::Result<()>>) {
        let finding = match AssertUnwindSafe(Box::pin(check)).catch_unwind().await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => format!("unexpected {} error: {error}", error.kind()),
            Err(panic) => match panic.downcast::<String>() {
                Ok(text) => *text,
                Err(panic) => panic.downcast_ref::<&str>().copied().unwrap_or("it panicked").to_owned(),
            },
        };
        self.failures.push(format!("- {name}: {finding}"));
    }

    pub(super) fn conclude(self) {
        assert!(self.failures.is_empty(), "conformance checks failed:\n{}", self.failures.join("\n"));
    }
}

/// Whether `holds` comes true in the time that a loaded machine may need.
pub(super) async fn eventually<F: Future<Output = bool>>(mut holds: impl FnMut() -> F) -> bool {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while !holds().await {
        if tokio::time::Instant::now() > deadline {
            return false;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_after_30_seconds() {
        for (seconds, is_in_time) in [(29, true), (31, false)] {
            let due = tokio::time::Instant::now() + Duration::from_secs(seconds);
            assert_eq!(eventually(|| async { tokio::time::Instant::now() >= due }).await, is_in_time);
        }
    }
}
