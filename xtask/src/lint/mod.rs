//! `cargo xtask lint`: layering, TLS features, formatting, licences and duplicate versions, clippy and rustdoc.

mod layering;
mod tls;

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{
    install,
    shell::{self, cargo},
    test::OPTIONAL_FEATURES,
};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`lint` takes no arguments");
    layering::check()?;
    tls::check()?;
    shell::run(&mut cargo(["fmt", "--all", "--check"]))?;
    let mut deny = Command::new(install::CARGO_DENY.provide()?);
    shell::run(shell::in_root(deny.args(["check", "licenses", "bans", "sources"])))?;
    shell::run(&mut cargo(["clippy", "--workspace", "--all-targets", OPTIONAL_FEATURES, "--", "-D", "warnings"]))?;
    shell::run(
        cargo(["doc", "--workspace", "--no-deps", "--lib", OPTIONAL_FEATURES]).env("RUSTDOCFLAGS", "-D warnings"),
    )
}
