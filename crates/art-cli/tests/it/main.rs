//! The binaries, as a user runs them.

mod commands;
mod durability;
#[cfg(feature = "otlp")]
mod otlp;
mod sandbox;
