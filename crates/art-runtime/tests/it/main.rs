//! Configuration, and what is wired from it.

mod config;
mod models;
mod teams;
mod wiring;

use art_runtime::{Config, Runtime};

fn runtime(toml: &str, variables: &[(&str, &str)]) -> art_core::Result<Runtime> {
    Runtime::new(Config::parse(toml, variables.iter().copied())?)
}
