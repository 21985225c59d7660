//! The binaries, as a user runs them.

#[cfg(target_os = "linux")]
mod approval;
#[cfg(target_os = "linux")]
mod chat;
#[cfg(unix)]
mod clouds;
mod commands;
mod cost;
mod durability;
mod e2e;
mod embed;
mod hub;
mod jobs;
mod keys_and_forks;
mod mcp;
mod office;
#[cfg(feature = "otlp")]
mod otlp;
mod piped;
mod sandbox;
#[cfg(unix)]
mod stores;
mod teams;
#[cfg(target_os = "linux")]
mod terminal;
#[cfg(unix)]
mod worker_logs;
