//! The limit on publishing calls.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use art_core::{RateLimiter, ToolCall, ToolContext, async_trait};
use tokio::time::Instant;

/// Allows a number of calls in any stretch of time of a given length. Share it between contexts in an `Arc`.
#[derive(Debug)]
pub struct RollingWindow {
    calls: usize,
    window: Duration,
    taken: Mutex<VecDeque<Instant>>,
}

impl RollingWindow {
    /// Allows `calls` per `window`. Zero refuses every call.
    pub fn new(calls: usize, window: Duration) -> Self {
        Self { calls, window, taken: Mutex::default() }
    }
}

#[async_trait]
impl RateLimiter for RollingWindow {
    async fn try_acquire(&self, _: &ToolCall, _: &ToolContext) -> bool {
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        while taken.front().is_some_and(|&at| now - at >= self.window) {
            taken.pop_front();
        }
        let is_free = taken.len() < self.calls;
        if is_free {
            taken.push_back(now);
        }
        is_free
    }
}
