//! `cargo xtask e2e`: the tests in modules named `e2e`, in headless Chromium and on a real Redis.

use anyhow::Result;

use crate::{install, live, shell, test::Selection};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let selection = Selection::parse(arguments)?;
    install::CHROMEDRIVER.provide()?;
    let path = install::REDIS.search_path()?;
    let tests = live::list(&selection, "e2e::")?;
    // One at a time, since each starts a browser.
    let mut command = selection.cargo_test();
    command.args(["--tests", "--no-fail-fast", "--", "--ignored", "--test-threads", "1", "--exact"]);
    shell::run(command.args(tests).env("PATH", path))
}
