//! Remembering which models keep failing.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use art_core::{Error, ErrorKind, ProviderConfig, Signature};
use tokio::time::Instant;

use crate::lock;

const MOST_REMEMBERED: usize = 1024;

/// Failures are counted by signature, so one caller's bad key or one busy model does not bar the others.
#[derive(Debug)]
pub(super) struct CoolDown {
    failures: u32,
    period: Duration,
    streaks: Mutex<HashMap<Signature, Streak>>,
}

#[derive(Debug)]
struct Streak {
    failures: u32,
    last: Instant,
}

impl CoolDown {
    pub(super) fn new(failures: u32, period: Duration) -> Self {
        Self { failures, period, streaks: Mutex::default() }
    }

    pub(super) fn is_cooling(&self, model: &ProviderConfig) -> bool {
        let streaks = lock(&self.streaks);
        let streak = streaks.get(&model.signature());
        streak.is_some_and(|streak| streak.failures >= self.failures && streak.last.elapsed() < self.period)
    }

    pub(super) fn succeeded(&self, model: &ProviderConfig) {
        lock(&self.streaks).remove(&model.signature());
    }

    pub(super) fn failed(&self, model: &ProviderConfig, error: &Error) {
        if !would_fail_other_prompts(error) {
            return;
        }
        let (mut streaks, signature) = (lock(&self.streaks), model.signature());
        let failures = streaks.remove(&signature).map_or(1, |streak| streak.failures.saturating_add(1));
        if streaks.len() >= MOST_REMEMBERED
            && let Some((&oldest, _)) = streaks.iter().min_by_key(|(_, streak)| streak.last)
        {
            streaks.remove(&oldest);
        }
        streaks.insert(signature, Streak { failures, last: Instant::now() });
    }
}

fn would_fail_other_prompts(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Auth | ErrorKind::Quota | ErrorKind::NotFound | ErrorKind::AdapterInstantiation => true,
        ErrorKind::ContextOverflow => false,
        _ => error.is_transient(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_oldest_failing_model_is_forgotten() {
        let cool_down = CoolDown::new(1, Duration::MAX);
        let model = |number: usize| ProviderConfig::new("p", number.to_string());
        let fail = |number| cool_down.failed(&model(number), &Error::new(ErrorKind::Server, "down"));
        fail(0);
        tokio::time::advance(Duration::from_secs(1)).await;
        (1..MOST_REMEMBERED).for_each(fail);
        assert!(cool_down.is_cooling(&model(0)));
        fail(MOST_REMEMBERED);
        assert!(!cool_down.is_cooling(&model(0)) && cool_down.is_cooling(&model(1)));
        (0..2 * MOST_REMEMBERED).for_each(fail);
        assert_eq!(lock(&cool_down.streaks).len(), MOST_REMEMBERED);
    }
}
