//! What `art-hub` and `art-serve` share: access rules, listening, security headers and metrics.
//!
//! This crate is for those two only. Its signatures name axum's types, and may change with any release.

#![allow(missing_docs, reason = "nothing here is for users")]

mod access;
mod metrics;
mod server;

#[doc(hidden)]
pub use access::Access;
#[doc(hidden)]
pub use metrics::Metrics;
#[doc(hidden)]
pub use server::{Listener, add_security_headers};
