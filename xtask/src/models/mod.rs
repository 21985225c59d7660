//! Writes art-models' data anew from the latest releases of its sources on PyPI.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::shell;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`models` takes no arguments");
    let packages = shell::cache().join("model-sources");
    if packages.exists() {
        fs::remove_dir_all(&packages)?;
    }
    install(&packages, &["genai-prices"])?;
    // Only one JSON file of it is read.
    install(&packages, &["--no-deps", "litellm"])?;

    let mut python = Command::new("python3");
    python.arg("-B").arg(shell::root().join("xtask/src/models/extract.py"));
    python.arg(shell::root().join("crates/art-models/data"));
    shell::run(python.env("PYTHONPATH", &packages))
}

/// A folder that holds the release of genai-prices that the data came from.
pub(crate) fn pinned_genai_prices() -> Result<PathBuf> {
    let notice = fs::read_to_string(shell::root().join("crates/art-models/data/NOTICE"))?;
    let version = notice.lines().find_map(|line| line.strip_prefix("== genai-prices ")?.strip_suffix(" =="));
    let version = version.context("art-models' NOTICE names no release of genai-prices")?;
    pinned("genai-prices", version)
}

/// A folder that holds that release of a Python package.
pub(crate) fn pinned(name: &str, version: &str) -> Result<PathBuf> {
    let packages = shell::cache().join(format!("{name}-{version}"));
    if !packages.join(name.replace('-', "_")).exists() {
        install(&packages, &[&format!("{name}=={version}")])?;
    }
    Ok(packages)
}

fn install(packages: &Path, wanted: &[&str]) -> Result<()> {
    let mut pip = Command::new("python3");
    shell::run(pip.args(["-m", "pip", "install", "--quiet", "--no-compile", "--target"]).arg(packages).args(wanted))
}
