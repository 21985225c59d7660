//! `cargo xtask test`: every test that needs neither a model server nor a browser.

use std::{env, process::Command};

use anyhow::{Context, Result, bail};

use crate::{install, record, shell};

/// Off by default, and on in every task, so that one build tests it all.
pub(crate) const OPTIONAL_FEATURES: &str = "--features=art-cli/otlp";
/// In the name of each test that reads recordings which are not part of this repository.
const NEEDS_RECORDINGS: &str = "shared_recordings";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let selection = Selection::parse(arguments)?;
    let mut tests = selection.cargo_test();
    tests.args(["--no-fail-fast", "--", "--include-ignored", "--skip", "live::", "--skip", "e2e::"]);
    tests.args(["--skip", record::CASES]);
    let has_recordings = env::var_os("RECORDINGS").is_some() || shell::root().join("../shared/recordings").is_dir();
    if !has_recordings {
        tests.args(["--skip", NEEDS_RECORDINGS]);
    }
    let path = install::with_folder(&install::REDIS.search_path()?, install::postgres_programs()?)?;
    shell::run(tests.args(selection.filter).env("PATH", path))?;
    if !has_recordings {
        for test in selection.ignored_tests(NEEDS_RECORDINGS)? {
            println!("test {test} ... skipped, since there is no ../shared/recordings");
        }
    }
    Ok(())
}

/// `[-p CRATE] [FILTER]`
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Selection<'a> {
    pub(crate) package: Option<&'a str>,
    pub(crate) filter: Option<&'a str>,
}

impl<'a> Selection<'a> {
    pub(crate) fn parse(arguments: &'a [String]) -> Result<Self> {
        let (mut selection, mut words) = (Self::default(), arguments.iter().map(String::as_str));
        while let Some(word) = words.next() {
            match word {
                "-p" | "--package" => selection.package = Some(words.next().context("-p needs a crate's name")?),
                _ if !word.starts_with('-') && selection.filter.is_none() => selection.filter = Some(word),
                _ => bail!("unexpected argument `{word}`; the arguments are [-p CRATE] [FILTER]"),
            }
        }
        Ok(selection)
    }

    /// The selected tests that are ignored and have `part` in their path. It builds them if need be.
    pub(crate) fn ignored_tests(&self, part: &str) -> Result<Vec<String>> {
        let listing = shell::output(self.cargo_test().args(["--quiet", "--tests", "--", "--ignored", "--list", part]))?;
        let names = listing.lines().filter_map(|line| line.strip_suffix(": test"));
        Ok(names.filter(|name| name.contains(self.filter.unwrap_or(""))).map(Into::into).collect())
    }

    /// `cargo test` for the selected crates.
    pub(crate) fn cargo_test(&self) -> Command {
        match self.package {
            Some("art-cli") => shell::cargo(["test", "--package", "art-cli", OPTIONAL_FEATURES]),
            Some(package) => shell::cargo(["test", "--package", package]),
            None => shell::cargo(["test", "--workspace", OPTIONAL_FEATURES]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Selection;

    #[test]
    fn a_selection_is_one_crate_and_one_filter_at_most() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let expected = Selection { package: Some("art-core"), filter: Some("prompt") };
        assert_eq!(Selection::parse(&words("prompt -p art-core")).unwrap(), expected);
        for wrong in ["-p", "one two", "--release"] {
            assert!(Selection::parse(&words(wrong)).is_err(), "{wrong}");
        }
    }
}
