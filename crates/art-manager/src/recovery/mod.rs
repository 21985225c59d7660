//! Engines that wrap an engine and try again when a call fails.

mod cool_down;
mod costs;
mod fallback;
mod relay;
mod retry;

pub use fallback::Fallback;
pub use retry::Retry;
pub(crate) use retry::{Settings as RetrySettings, retrying};
