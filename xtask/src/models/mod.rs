//! Writes art-models' data anew from the latest releases of its sources on PyPI.

use std::{fs, process::Command};

use anyhow::{Result, ensure};

use crate::shell;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`models` takes no arguments");
    let packages = shell::cache().join("model-sources");
    if packages.exists() {
        fs::remove_dir_all(&packages)?;
    }
    let install = |wanted: &[&str]| {
        let mut pip = Command::new("python3");
        shell::run(
            pip.args(["-m", "pip", "install", "--quiet", "--no-compile", "--target"]).arg(&packages).args(wanted),
        )
    };
    install(&["genai-prices"])?;
    // Only one JSON file of it is read.
    install(&["--no-deps", "litellm"])?;

    let mut python = Command::new("python3");
    python.arg(shell::root().join("xtask/src/models/extract.py")).arg(shell::root().join("crates/art-models/data"));
    shell::run(python.env("PYTHONPATH", &packages))
}
