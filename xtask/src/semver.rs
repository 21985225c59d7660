//! `cargo xtask semver REV`: whether a program written against the Rust API at `REV` still compiles.

use std::process::Command;

use anyhow::{Result, bail};

use crate::{install, shell};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let [revision, selection @ ..] = arguments else { bail!("name the revision to compare with, such as a release's") };
    let mut check = Command::new(install::CARGO_SEMVER_CHECKS.provide()?);
    // Whatever the version numbers say, only additions are allowed.
    check.args(["semver-checks", "--release-type", "minor", "--all-features", "--baseline-rev", revision]);
    check.args(selection.is_empty().then_some("--workspace")).args(selection);
    shell::run(shell::in_root(&mut check))
}
