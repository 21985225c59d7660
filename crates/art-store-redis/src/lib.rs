//! ART's journal in Redis 7 or Valkey, so that any worker of a fleet can continue any run.
//!
//! An append is as durable as the server makes it: see its `appendonly` and `appendfsync` settings.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use art_core::journal::{Journal, ThreadQuery};
//! use art_store_redis::RedisJournal;
//!
//! # async fn example() -> art_core::Result<()> {
//! let journal = RedisJournal::new("redis://localhost:6379/0")?.with_retention(Duration::from_secs(7 * 86_400));
//! for thread in journal.list(&ThreadQuery::page(0, 20)).await? {
//!     println!("{} {}", thread.id, thread.title);
//! }
//! # Ok(())
//! # }
//! ```

mod append;
mod batches;
mod claim;
mod digests;
mod held;
mod journal;
mod scripts;
mod search;
mod select;
mod words;

pub use journal::RedisJournal;
