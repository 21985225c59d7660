//! Runs agents so that they outlive their callers.
//!
//! A [`Host`] starts runs of named agents, continues those that were interrupted, fires their timers, and keeps an
//! inbox for each thread. All that it knows is in the journal, so several hosts can share one.
//!
//! ```
//! use art_agent::{AgentBuilder, RunEvent};
//! use art_core::journal::Journal;
//! use art_host::Host;
//!
//! async fn serve(journal: impl Journal + 'static, support: AgentBuilder) -> art_core::Result<()> {
//!     let host = Host::builder(journal).agent(support.name("support")).build()?;
//!     let run = host.start("support", "Where is my parcel?").thread("customer-1").await?;
//!     let mut events = run.events();
//!     while let Some(event) = events.next().await {
//!         if let RunEvent::Text(delta) = event? {
//!             print!("{delta}");
//!         }
//!     }
//!     Ok(())
//! }
//! ```

mod aside;
mod attend;
mod builder;
mod changes;
mod draining;
mod feed;
mod follow;
mod handle;
mod host;
mod inbox;
mod launch;
mod lock;
mod message;
mod shared;
mod spending;
mod start;
mod steering;
mod sweep;

pub use art_core::journal::Delivery;
pub use builder::HostBuilder;
pub use follow::Events;
pub use handle::Handle;
pub use host::Host;
pub use spending::Spending;
pub use start::Start;
