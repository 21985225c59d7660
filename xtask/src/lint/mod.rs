//! `cargo xtask lint`: layering, formatting and clippy.

mod layering;

use anyhow::{Result, ensure};

use crate::shell::{self, cargo};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`lint` takes no arguments");
    layering::check()?;
    shell::run(&mut cargo(["fmt", "--all", "--check"]))?;
    shell::run(&mut cargo(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]))
}
