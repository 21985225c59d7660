//! The link to Redis that `art-queue` and `art-store-redis` share: URLs, reconnecting, Sentinel and error classes.
//!
//! This crate is for those two only. Its signatures name the `redis` crate's types, and may change with any release.

mod connection;
mod failure;
mod link;
mod location;
mod sentinels;

#[doc(hidden)]
pub use link::Link;
