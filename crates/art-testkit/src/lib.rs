//! Test agents, adapters and stores without a provider.
//!
//! | To | Use |
//! |---|---|
//! | Tell a model what to say | [`ScriptedModel`] |
//! | Turn a real run into an offline test | [`Recorder`], [`Replayer`] |
//! | Meet a provider's refusals, cuts and stalls over HTTP | [`strict::StrictProvider`] |
//! | Hold an adapter, a wrapper or a store to its port | [`conformance`] |
//! | Have a real Redis or PostgreSQL for one test | [`RedisServer`], [`PostgresServer`] |
//!
//! ```
//! use art_core::{CallOptions, ProviderConfig};
//! use art_testkit::{ScriptedModel, ScriptedReply};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> art_core::Result<()> {
//! let model = ScriptedModel::new([ScriptedReply::text("Paris.")]);
//! let options = CallOptions::new("thread", ProviderConfig::new("any", "model"));
//!
//! let reply = model.call(&"The capital of France?".into(), &options).await?.reply().await?;
//!
//! assert_eq!(reply.text(), "Paris.");
//! assert_eq!(model.prompts()[0][0].text(), "The capital of France?");
//! # Ok(()) }
//! ```

pub mod conformance;
mod ports;
#[cfg(unix)]
mod postgres;
mod redis;
mod replay;
mod scripted;
pub mod strict;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(unix)]
pub use postgres::PostgresServer;
pub use redis::RedisServer;
pub use replay::{Recorder, ReplayedTools, Replayer};
pub use scripted::{Ending, ScriptedModel, ScriptedReply, SeenCall, Step};

/// A failed assertion on one thread must not hide the state from the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
