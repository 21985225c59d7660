//! `cargo xtask fuzz`: runs the targets of the fuzzer's own workspace, xtask/fuzz, one after another.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::shell::{self, cargo};

const DEFAULT_SECONDS: u32 = 120;
const LIMITS: [&str; 4] = ["-max_len=4096", "-timeout=10", "-rss_limit_mb=1024", "-malloc_limit_mb=64"];
/// How many lines of a recorded reply are kept at each end. Those between are more of the same.
const END_LINES: usize = 9;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let mut targets: Map<String, Value> =
        serde_json::from_slice(&fs::read(shell::root().join("xtask/fuzz/targets.json"))?)?;
    let (mut seconds, mut arguments) = (DEFAULT_SECONDS, arguments.iter());
    while let Some(argument) = arguments.next() {
        if argument == "--seconds" {
            let number = arguments.next().and_then(|number| number.parse().ok()).filter(|number| *number > 0);
            seconds = number.context("`--seconds` takes a whole number above 0")?;
        } else if targets.contains_key(argument) {
            targets.retain(|name, _| name == argument);
        } else {
            bail!("name one target of {:?}, or none for all", targets.keys().collect::<Vec<_>>());
        }
    }
    ensure!(shell::which("cargo-fuzz").is_some(), "cargo-fuzz is missing; run `cargo install --locked cargo-fuzz`");
    targets.iter().try_for_each(|(name, target)| shell::run(&mut fuzzer(name, target, seconds)?))
}

fn fuzzer(name: &str, target: &Value, seconds: u32) -> Result<Command> {
    let home = shell::cache().with_file_name("fuzz");
    let (corpus, dictionary) = (home.join("corpus").join(name), home.join(format!("{name}.dict")));
    fs::create_dir_all(&corpus)?;
    let seeds = strings(&target["seeds"]).map(String::from).chain(recorded(target["traffic"].as_str())?);
    seeds.enumerate().try_for_each(|(number, seed)| fs::write(corpus.join(format!("seed-{number}")), seed))?;
    fs::write(&dictionary, strings(&target["words"]).map(dictionary_line).collect::<String>())?;

    // The parsers have no unsafe code, and without a sanitizer stable Rust will do.
    let mut command = cargo(["fuzz", "run", "--fuzz-dir", "xtask/fuzz", "--sanitizer", "none"]);
    command.args(["--release", "--debug-assertions", "--codegen-units", "16", "--target-dir"]).arg(home.join("build"));
    command.arg("parsers").arg(corpus).arg("--").args(LIMITS).env("ART_FUZZ_TARGET", name);
    command.args([format!("-max_total_time={seconds}"), format!("-dict={}", dictionary.display())]);
    command.arg(format!("-artifact_prefix={}-", home.join(name).display()));
    command.args(["-verbosity=0", "-print_final_stats=1"]);
    Ok(command)
}

/// The replies in fixtures/traffic to requests for `path`.
fn recorded(path: Option<&str>) -> Result<Vec<String>> {
    let (Some(path), mut bodies) = (path, Vec::new()) else { return Ok(Vec::new()) };
    for file in fs::read_dir(shell::root().join("fixtures/traffic"))? {
        for exchange in exchanges(&file?.path())?.iter().filter(|exchange| exchange["request"]["path"] == path) {
            let mut lines: Vec<_> = strings(&exchange["response"]["lines"]).collect();
            if lines.len() > 2 * END_LINES {
                lines.drain(END_LINES..lines.len() - END_LINES);
            }
            bodies.push(lines.concat());
        }
    }
    Ok(bodies)
}

fn exchanges(file: &Path) -> Result<Vec<Value>> {
    serde_json::from_slice(&fs::read(file)?).with_context(|| format!("{} is not recorded traffic", file.display()))
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn dictionary_line(word: &str) -> String {
    format!("\"{}\"\n", word.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
}
