//! Suites that every implementation of a port passes.
//!
//! Call one from a test. It runs all its checks, then panics with the name and the finding of each that failed.

mod journal;
mod report;

pub use journal::journal;
