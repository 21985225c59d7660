//! Keeps a tool's panic or endless wait from reaching the run.

use std::{any::Any, panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;

/// The error is for the model to read.
pub(crate) async fn guarded<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(outcome) => outcome.map_err(|panic| describe_panic(&*panic)),
        Err(_) => {
            Err(format!("The tool timed out after {limit:?} and was stopped. It may have done part of its work."))
        }
    }
}

pub(crate) fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    let message = panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("no message");
    format!("The tool panicked: {message}")
}
