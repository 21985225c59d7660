//! `cargo xtask bench`: builds and runs the benchmark's own workspace, xtask/bench, and then the worker's benchmark.

use std::{path::Path, process::Command};

use anyhow::{Result, bail};

use crate::{
    e2e, install,
    shell::{self, cargo},
    soak,
};

const NO_WORKER: &str = "--no-worker";
const CALL_CLIENTS: [&str; 5] = ["client-art", "client-async-openai", "client-genai", "client-ideal", "client-rig"];
const DURABLE_CLIENTS: [&str; 2] = ["durable-art", "durable-dbos"];

/// The parts of the benchmark that the arguments ask for.
#[derive(Debug, Default, PartialEq)]
struct Wanted {
    calls: bool,
    durable: bool,
    worker: bool,
}

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let (wanted, folder) = (Wanted::by(arguments), shell::cache().with_file_name("bench").join("build"));
    let mut runner = Command::new(folder.join("release/runner"));
    // Each group is built by itself, so that its clients have the same features whether or not the other is wanted.
    if wanted.calls {
        build(&CALL_CLIENTS, &folder)?;
    }
    if wanted.durable {
        build(&DURABLE_CLIENTS, &folder)?;
        install::STRACE.provide()?;
        runner.env("PATH", install::with_folder(&install::REDIS.search_path()?, install::postgres_programs()?)?);
    }
    if !wanted.calls && !wanted.durable {
        build(&[], &folder)?;
    }
    shell::run(runner.args(arguments.iter().filter(|argument| *argument != NO_WORKER)).current_dir(shell::root()))?;
    if wanted.worker { soak::bench::run(&[]) } else { Ok(()) }
}

fn build(clients: &[&str], folder: &Path) -> Result<()> {
    // rig asks for a newer Rust than it needs.
    let mut compile = cargo(["build", "--release", "--ignore-rust-version", "--package", "runner"]);
    compile.args(clients.iter().flat_map(|client| ["--package", client]));
    shell::run(compile.args(["--manifest-path", "xtask/bench/Cargo.toml", "--target-dir"]).arg(folder))
}

impl Wanted {
    fn by(arguments: &[String]) -> Self {
        let words: Vec<_> = arguments.iter().flat_map(|argument| argument.split('=')).collect();
        let has = |flag| words.contains(&flag);
        if has("--help") || has("-h") || has("--mock") {
            return Self::default();
        }
        if has("--once") {
            return Self { durable: true, ..Self::default() };
        }
        let Some([_, workloads]) = words.windows(2).rfind(|pair| pair[0] == "--workloads") else {
            return Self { calls: true, durable: true, worker: !has(NO_WORKER) };
        };
        let is_durable = |name: &str| name.starts_with("durable");
        let names = || workloads.split(',');
        Self { calls: !names().all(is_durable), durable: names().any(is_durable), worker: false }
    }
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

#[cfg(test)]
mod tests {
    use super::Wanted;

    #[test]
    fn only_the_parts_that_are_asked_for_are_built() {
        for (line, [calls, durable, worker]) in [
            ("", [true, true, true]),
            ("--no-worker --repeats 1", [true, true, false]),
            ("--workloads durable", [false, true, false]),
            ("--workloads=durable_1,loop50", [true, true, false]),
            ("--workloads decode", [true, false, false]),
            ("--help", [false, false, false]),
        ] {
            let arguments: Vec<_> = line.split_whitespace().map(String::from).collect();
            assert_eq!(Wanted::by(&arguments), Wanted { calls, durable, worker }, "{line}");
        }
    }
}
