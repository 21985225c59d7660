//! ART's provider pool and reasoning engine, with retry, fallback and tool calling through text.
//!
//! A [`Manager`] lends adapters within each provider's limits, and an [`Engine`] makes calls with them. [`Retry`] and
//! [`Fallback`] each wrap an engine and are one. An [`Embedder`] turns texts into vectors. This crate sees providers
//! only through `art-core`'s ports.
//!
//! ```
//! use art_core::{CallOptions, ReasoningEngine};
//! use art_manager::{Engine, Fallback, Manager, Provider, Retry};
//! # use art_core::{EventKind, EventStream, Prompt, ProviderAdapter, ProviderConfig, Result, async_trait};
//! # struct Echo;
//! # impl Echo {
//! #     fn new(_: &ProviderConfig) -> Result<Self> { Ok(Self) }
//! # }
//! # #[async_trait]
//! # impl ProviderAdapter for Echo {
//! #     async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
//! #         Ok(EventStream::from_events(options, prompt.last().map(|last| EventKind::text(last.text()))))
//! #     }
//! # }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<()> {
//!
//! let manager = Manager::builder().provider(Provider::new("echo", Echo::new)).build();
//! // Each model gets its retries before the next one is asked.
//! let engine = Fallback::new(Retry::new(Engine::new(manager)), ["echo:spare".parse()?]);
//!
//! let options = CallOptions::new("thread-1", "echo:main".parse()?);
//! let reply = engine.call(&"Hello".into(), &options).await?.reply().await?;
//! assert_eq!(reply.text(), "Hello");
//! # Ok(())
//! # }
//! ```

mod embedder;
mod engine;
mod manager;
mod pool;
mod priced;
mod prompted;
mod provider;
mod recovery;
mod stats;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use embedder::Embedder;
pub use engine::Engine;
pub use manager::{Manager, ManagerBuilder};
pub use pool::LocalPolicy;
pub use prompted::PromptedTools;
pub use provider::Provider;
pub use recovery::{Fallback, Retry};
pub use stats::ProviderStats;

/// No adapter's code runs under these locks, so a panic elsewhere leaves what they guard whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
