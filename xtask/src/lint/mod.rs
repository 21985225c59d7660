//! `cargo xtask lint`: layering, formatting and clippy.

mod layering;

use anyhow::{Result, ensure};

use crate::{
    shell::{self, cargo},
    test::OPTIONAL_FEATURES,
};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`lint` takes no arguments");
    layering::check()?;
    shell::run(&mut cargo(["fmt", "--all", "--check"]))?;
    shell::run(&mut cargo(["clippy", "--workspace", "--all-targets", OPTIONAL_FEATURES, "--", "-D", "warnings"]))
}
