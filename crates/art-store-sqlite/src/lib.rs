//! ART's journal in a SQLite file, which several processes can share.
//!
//! SQLite is compiled in. This crate knows records only through `art-core`'s journal port.
//!
//! ```
//! use art_core::{Message, ThreadId};
//! use art_core::journal::{Journal, JournalExt, Record};
//! use art_store_sqlite::SqliteJournal;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let journal = SqliteJournal::open(folder.path().join("threads.db")).await?;
//! let thread = ThreadId::from("trip");
//! journal.append(&thread, &[Record::new(0, Message::user("Plan a weekend in Oslo").into())]).await?;
//! assert_eq!(journal.read_all(&thread).await?.len(), 1);
//! # Ok(())
//! # }
//! ```

mod appends;
mod claims;
mod connect;
mod digests;
mod fault;
mod files;
mod format;
mod journal;
mod queries;
mod select;
mod snapshots;

pub use journal::{SqliteJournal, SqliteOptions};
