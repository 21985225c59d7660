//! `cargo xtask first-run`: everyday questions to `art run`, with its default model, prompt and tools.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::shell::{self, cargo};

const USAGE: &str = "Usage: cargo xtask first-run [--tuning] [--kind KIND] [--bin FOLDER] [-- FLAGS OF `art run`]";
const RIGHT_IN_40: usize = 34;
const MOST_REPEATS: usize = 2;

#[derive(Default)]
struct Options {
    is_tuning: bool,
    kind: Option<String>,
    binaries: Option<PathBuf>,
    flags: Vec<String>,
}

struct Outcome {
    is_right: bool,
    is_empty_success: bool,
    repeats_a_call: bool,
    seconds: f64,
}

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let Some(options) = Options::parse(arguments)? else {
        println!("{USAGE}");
        return Ok(());
    };
    let art = options.binaries.clone().map_or_else(build, Ok)?.join("art");
    let name = if options.is_tuning { "tuning" } else { "held-out" };
    let set: Value = serde_json::from_slice(&fs::read(shell::root().join(format!("xtask/first-run/{name}.json")))?)?;
    let scratch = shell::cache().join("first-run");
    write_files(&set["files"], &scratch)?;

    let mut outcomes = Vec::new();
    for question in set["questions"].as_array().context("there are no questions")? {
        if options.kind.as_deref().is_none_or(|kind| question["kind"] == kind) {
            outcomes.push(ask(&art, &options.flags, &scratch, question)?);
        }
    }
    judge(&mut outcomes)
}

impl Options {
    /// `None` if help is asked for.
    fn parse(arguments: &[String]) -> Result<Option<Self>> {
        let (mut options, mut words) = (Self::default(), arguments.iter());
        while let Some(word) = words.next() {
            match word.as_str() {
                "--tuning" => options.is_tuning = true,
                "--kind" => options.kind = Some(words.next().context(USAGE)?.clone()),
                "--bin" => options.binaries = Some(std::path::absolute(words.next().context(USAGE)?)?),
                "--" => options.flags = words.by_ref().cloned().collect(),
                "--help" | "-h" => return Ok(None),
                _ => bail!("{USAGE}"),
            }
        }
        Ok(Some(options))
    }
}

fn build() -> Result<PathBuf> {
    shell::run(&mut cargo(["build", "--release", "-p", "art-cli", "--bin", "art"]))?;
    Ok(shell::cache().with_file_name("release"))
}

fn write_files(files: &Value, scratch: &Path) -> Result<()> {
    if scratch.exists() {
        fs::remove_dir_all(scratch)?;
    }
    for (name, content) in files.as_object().context("there are no files")? {
        let path = scratch.join("project").join(name);
        fs::create_dir_all(path.parent().unwrap_or(scratch))?;
        fs::write(path, content.as_str().unwrap_or_default())?;
    }
    Ok(())
}

/// Each question has a process of its own, as a user's has.
fn ask(art: &Path, flags: &[String], scratch: &Path, question: &Value) -> Result<Outcome> {
    let text = question["ask"].as_str().context("a question has no text")?;
    let mut command = Command::new(art);
    command.args(["run", "--json", text]).args(flags).current_dir(scratch.join("project"));
    command.env("ART_HOME", scratch.join("home")).env_remove("ART_MODEL").env_remove("ART_CONFIG");
    let started = Instant::now();
    let output = command.output().with_context(|| format!("{} cannot be started", art.display()))?;
    let seconds = started.elapsed().as_secs_f64();
    let result: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("`art run` printed no JSON: {}", String::from_utf8_lossy(&output.stderr)))?;

    let answer = result["response"].as_str().unwrap_or_default();
    let is_success = result["status"] == "success";
    let calls = result["tool_calls_made"].as_array().with_context(|| format!("`art run` did not start: {result}"))?;
    let calls: Vec<_> = calls.iter().map(|call| format!("{} {}", call["tool_name"], call["arguments"])).collect();
    let expected = question["expect"].as_array().context("a question expects nothing")?;
    let is_right = is_success && expected.iter().all(|words| mentions(answer, words.as_str().unwrap_or_default()));
    println!("{} {seconds:3.0} s  {text}", if is_right { "right" } else { "WRONG" });
    calls.iter().for_each(|call| println!("             {call}"));
    println!("             {}: {answer:?}", result["status"]);
    Ok(Outcome {
        is_right,
        is_empty_success: is_success && answer.trim().is_empty(),
        repeats_a_call: calls.iter().enumerate().any(|(index, call)| calls[..index].contains(call)),
        seconds,
    })
}

/// Whether the answer has one of the `|`-separated alternatives as whole words or a whole number.
fn mentions(answer: &str, alternatives: &str) -> bool {
    let answer = answer.to_lowercase().replace(',', "");
    let is_whole = |(at, found): (usize, &str)| {
        let (before, after) = (&answer[..at], &answer[at + found.len()..]);
        let further_decimals = match after.strip_prefix('.') {
            Some(decimals) => decimals.trim_start_matches('0'),
            None if found.contains('.') => after.trim_start_matches('0'),
            None => after,
        };
        let is_digit = |letter: char| letter.is_ascii_digit();
        !before.ends_with(char::is_alphanumeric)
            && !before.strip_suffix('.').is_some_and(|whole| whole.ends_with(is_digit))
            && !after.starts_with(char::is_alphabetic)
            && !further_decimals.starts_with(is_digit)
    };
    alternatives.split('|').any(|words| answer.match_indices(words).any(is_whole))
}

fn judge(outcomes: &mut [Outcome]) -> Result<()> {
    ensure!(!outcomes.is_empty(), "no question is of that kind");
    outcomes.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    let count = |is_so: fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| is_so(outcome)).count();
    let (asked, right) = (outcomes.len(), count(|outcome| outcome.is_right));
    let (empty, repeats) = (count(|outcome| outcome.is_empty_success), count(|outcome| outcome.repeats_a_call));
    let median = outcomes[asked / 2].seconds;
    println!(
        "\n{right} of {asked} right, {empty} empty successes, {repeats} with a repeated call; median {median:.0} s"
    );
    ensure!(
        right * 40 >= RIGHT_IN_40 * asked && empty == 0 && repeats <= MOST_REPEATS,
        "the goal is {RIGHT_IN_40} in 40 right, no empty success, and at most {MOST_REPEATS} with a repeated call"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn only_whole_words_and_numbers_count() {
        for (answer, expected) in [("It is 1,965.", "1965"), ("$975.00", "975"), ("77.50 kg", "77.5"), ("Six", "6|six")]
        {
            assert!(mentions(answer, expected), "{answer}");
        }
        for (answer, expected) in [("19650", "1965"), ("975.05", "975"), ("1.25", "25"), ("because", "au"), ("", "7")] {
            assert!(!mentions(answer, expected), "{answer}");
        }
    }
}
