//! The test kit, tried as its users use it.

mod journal;
mod models;
mod recorded_requests;
mod redis;
mod refusals;
mod replay;
mod scripted;

use art_core::{CallOptions, ProviderConfig};

fn options() -> CallOptions {
    CallOptions::new("thread", ProviderConfig::new("provider", "model"))
}

/// The message with which a suite fails.
async fn findings(suite: impl Future<Output = ()>) -> String {
    let outcome = futures_util::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(suite)).await;
    *outcome.expect_err("the suite passed").downcast().unwrap()
}
