//! The binaries, as a user runs them.

mod commands;
mod durability;
mod e2e;
mod hub;
#[cfg(feature = "otlp")]
mod otlp;
mod sandbox;
