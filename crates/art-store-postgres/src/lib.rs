//! ART's journal in PostgreSQL 13 or later, so that processes on many machines share their threads.
//!
//! ```no_run
//! use art_core::journal::{Journal, ThreadQuery};
//! use art_store_postgres::PostgresJournal;
//!
//! # async fn example() -> art_core::Result<()> {
//! let journal = PostgresJournal::new("postgres://app@db.example.com/shop?sslmode=verify-full")?;
//! for thread in journal.list(&ThreadQuery::page(0, 20)).await? {
//!     println!("{} {}", thread.id, thread.title);
//! }
//! # Ok(())
//! # }
//! ```

mod address;
mod appends;
mod changes;
mod claims;
mod connection;
mod database;
mod digests;
mod failure;
mod format;
mod held;
mod journal;
mod presence;
mod rows;
mod select;
mod tls;

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use journal::PostgresJournal;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn random() -> i64 {
    RandomState::new().hash_one(()).cast_signed()
}
