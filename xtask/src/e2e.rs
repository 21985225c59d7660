//! `cargo xtask e2e`: the tests in modules named `e2e`, with headless Chromium, real protocol clients and Redis.

use std::{env, ffi::OsString, process::Command};

use anyhow::Result;

use crate::{install, live, shell, test::Selection};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let selection = Selection::parse(arguments)?;
    install::CHROMEDRIVER.provide()?;
    let redis = install::REDIS.provide()?;
    let path = env::join_paths(env::split_paths(&provide_clients()?).chain(redis.parent().map(Into::into)))?;
    let tests = live::list(&selection, "e2e::")?;
    // One at a time, since each starts a browser.
    let mut command = selection.cargo_test();
    command.args(["--tests", "--no-fail-fast", "--", "--ignored", "--test-threads", "1", "--exact"]);
    shell::run(command.args(tests).env("PATH", path))
}

/// Installs the pinned packages of `xtask/clients`, and gives the `PATH` to run them with.
pub(crate) fn provide_clients() -> Result<OsString> {
    let path = install::node_search_path()?;
    let mut install = Command::new("npm");
    install.args(["ci", "--no-audit", "--no-fund"]).current_dir(shell::root().join("xtask/clients"));
    shell::run(install.env("PATH", &path))?;
    Ok(path)
}
