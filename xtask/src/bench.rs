//! `cargo xtask bench`: builds the benchmark's own workspace, xtask/bench, and runs it.

use std::process::Command;

use anyhow::Result;

use crate::shell::{self, cargo};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let build = shell::cache().with_file_name("bench").join("build");
    // rig asks for a newer Rust than it needs.
    let mut compile =
        cargo(["build", "--release", "--ignore-rust-version", "--manifest-path", "xtask/bench/Cargo.toml"]);
    shell::run(compile.arg("--target-dir").arg(&build))?;
    let options = arguments.iter().filter(|argument| *argument != "--no-worker");
    shell::run(Command::new(build.join("release/runner")).args(options).current_dir(shell::root()))
}
