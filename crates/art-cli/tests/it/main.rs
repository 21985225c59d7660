//! The binaries, as a user runs them.

mod commands;
mod durability;
mod sandbox;
