//! `cargo xtask bench`: builds and runs the benchmark's own workspace, xtask/bench, and then the worker's benchmark.

use std::process::Command;

use anyhow::{Result, bail};

use crate::{
    e2e,
    shell::{self, cargo},
    soak,
};

const NO_WORKER: &str = "--no-worker";
/// With one of these, only a part of the benchmark is wanted.
const WITHOUT_WORKER: [&str; 5] = [NO_WORKER, "--workloads", "--mock", "--help", "-h"];

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let build = shell::cache().with_file_name("bench").join("build");
    // rig asks for a newer Rust than it needs.
    let mut compile = cargo(["build", "--release", "--ignore-rust-version"]);
    shell::run(compile.args(["--manifest-path", "xtask/bench/Cargo.toml", "--target-dir"]).arg(&build))?;
    let options = arguments.iter().filter(|argument| *argument != NO_WORKER);
    shell::run(Command::new(build.join("release/runner")).args(options).current_dir(shell::root()))?;
    let skips_worker = arguments.iter().any(|argument| WITHOUT_WORKER.iter().any(|it| argument.starts_with(it)));
    if skips_worker { Ok(()) } else { soak::bench::run(&[]) }
}

/// `cargo xtask bench-serve`
pub(crate) fn serve(arguments: &[String]) -> Result<()> {
    let binaries = match arguments {
        [] => {
            shell::run(&mut cargo(["build", "--release", "-p", "art-cli", "--bin", "art"]))?;
            shell::cache().with_file_name("release")
        }
        [flag, folder] if flag == "--bin" => std::path::absolute(folder)?,
        _ => bail!("the only argument is --bin FOLDER"),
    };
    let mut node = Command::new("node");
    node.arg("bench/run.js").current_dir(shell::root().join("xtask/clients"));
    shell::run(node.env("PATH", e2e::provide_clients()?).env("ART", binaries.join("art")))
}
