//! Development tasks: `cargo xtask COMMAND`. Each command is one module.
//!
//! This crate is built apart from the workspace, so every dependency that it takes is compiled twice. Take few.

mod alone;
mod bench;
mod e2e;
mod first_run;
mod fuzz;
mod http;
mod install;
mod lint;
mod live;
mod models;
mod record;
mod semver;
mod shell;
mod soak;
mod test;

use std::process::ExitCode;

use anyhow::Result;

struct Task {
    name: &'static str,
    arguments: &'static str,
    about: &'static str,
    run: fn(&[String]) -> Result<()>,
}

const SELECTION: &str = "[-p CRATE] [FILTER]";
const FLEET: &str = "[--jobs N] [--bin FOLDER]";

const TASKS: &[Task] = &[
    Task {
        name: "test",
        arguments: SELECTION,
        about: "Run the tests, with a real Redis and PostgreSQL",
        run: test::run,
    },
    Task { name: "lint", arguments: "", about: "Check layering, format, licences, clippy and rustdoc", run: lint::run },
    Task { name: "alone", arguments: "", about: "Build each crate and each feature by itself", run: alone::run },
    Task { name: "semver", arguments: "REV [-p CRATE]", about: "Check that the API only grew", run: semver::run },
    Task { name: "e2e", arguments: SELECTION, about: "Run the tests with a browser and Node", run: e2e::run },
    Task { name: "live", arguments: SELECTION, about: "Run the tests on real model servers", run: live::run },
    Task {
        name: "first-run",
        arguments: "[--help]",
        about: "Ask the built-in model 40 questions",
        run: first_run::run,
    },
    Task { name: "record", arguments: "[--help]", about: "Record fixtures from real providers", run: record::run },
    Task { name: "models", arguments: "", about: "Write art-models' data anew", run: models::run },
    Task { name: "soak", arguments: FLEET, about: "Kill workers and Redis, and count the results", run: soak::run },
    Task {
        name: "soak-serve",
        arguments: FLEET,
        about: "Kill two `art serve` and their PostgreSQL",
        run: soak::servers::run,
    },
    Task { name: "fuzz", arguments: "[--seconds N] [TARGET]", about: "Fuzz the parsers", run: fuzz::run },
    Task { name: "bench", arguments: "[--help]", about: "Measure ART beside its peers", run: bench::run },
    Task {
        name: "bench-serve",
        arguments: "[--bin FOLDER]",
        about: "Measure `art serve` beside Node",
        run: bench::serve,
    },
    Task {
        name: "bench-worker",
        arguments: FLEET,
        about: "Measure a worker's speed and memory",
        run: soak::bench::run,
    },
];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let name = arguments.first().map_or("help", String::as_str);
    let outcome = match TASKS.iter().find(|task| task.name == name) {
        Some(task) => (task.run)(&arguments[1..]),
        None if matches!(name, "help" | "--help" | "-h") => {
            println!("{}", usage());
            Ok(())
        }
        None => Err(anyhow::anyhow!("there is no command `{name}`\n\n{}", usage())),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn usage() -> String {
    let lines = TASKS.iter().map(|task| format!("\n  {:14}{:27}{}", task.name, task.arguments, task.about));
    format!("Usage: cargo xtask COMMAND\n{}", lines.collect::<String>())
}
