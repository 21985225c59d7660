//! The host, through its public API. Every model is scripted.

mod crash;
mod format_2;
mod inbox;
mod long_threads;
mod readers;
mod recovery;
mod starts;
mod support;
