//! What the live tests of embeddings need: sentence-transformers to compare with, and pgvector.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::shell::{self, which};

const TORCH: &str = "2.14.1";
const PACKAGES: [&str; 2] = ["sentence-transformers==6.3.0", "transformers==5.27.1"];

/// A Python with the pinned packages. Its torch is conda-forge's if possible, since PyPI's brings gigabytes of CUDA.
pub(super) fn sentence_python() -> Result<PathBuf> {
    let prefix = shell::cache().join("sentence-transformers");
    let python = prefix.join("bin/python");
    if !python.exists() {
        match which("micromamba") {
            Some(micromamba) => create(&micromamba, &prefix, &["pip", &format!("pytorch-cpu={TORCH}")])?,
            None => shell::run(Command::new("python3").args(["-m", "venv"]).arg(&prefix))?,
        }
    }
    let mut pip = Command::new(&python);
    shell::run(
        pip.args(["-m", "pip", "install", "--quiet", "--no-compile", &format!("torch=={TORCH}")]).args(PACKAGES),
    )?;
    Ok(python)
}

pub(super) fn needs_pgvector(test: &str) -> bool {
    test.contains("pgvector")
}

/// Puts conda-forge's PostgreSQL with pgvector first on the command's `PATH`. Without micromamba, the system's is used.
pub(super) fn add_pgvector(command: &mut Command) -> Result<()> {
    let Some(micromamba) = which("micromamba") else { return Ok(()) };
    let prefix = shell::cache().join("pgvector");
    if !prefix.join("bin/initdb").exists() {
        create(&micromamba, &prefix, &["postgresql", "pgvector"])?;
    }
    let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value.map(Into::into));
    let path = own.or_else(|| env::var_os("PATH")).unwrap_or_default();
    let folders = [prefix.join("bin")].into_iter().chain(env::split_paths(&path));
    command.env("PATH", env::join_paths(folders).context("PATH cannot be set")?);
    Ok(())
}

fn create(micromamba: &Path, prefix: &Path, packages: &[&str]) -> Result<()> {
    shell::run(
        Command::new(micromamba).args(["create", "-y", "-q", "-c", "conda-forge", "-p"]).arg(prefix).args(packages),
    )
}
