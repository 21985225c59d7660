//! `cargo xtask semver REV`: whether a program written against the Rust API at `REV` still compiles.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{install, shell};

/// What cargo-semver-checks would ask for itself.
const RUSTDOC_FLAGS: &str =
    "-Z unstable-options --output-format=json --document-private-items --document-hidden-items --cap-lints=allow";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let (revision, only) = match arguments {
        [revision] => (revision, None),
        [revision, flag, package] if flag == "-p" => (revision, Some(package.replace('-', "_"))),
        _ => bail!("name the revision to compare with, such as a release's, and perhaps -p CRATE"),
    };
    let checker = install::CARGO_SEMVER_CHECKS.provide()?;
    let released = describe(&check_out(revision)?, "released")?;
    let current = describe(shell::root(), "current")?;

    let (mut checked, mut broken) = (0, Vec::new());
    for file in fs::read_dir(released)? {
        let file = file?.path();
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if only.as_ref().is_some_and(|only| *only != name) {
            continue;
        }
        let mut check = Command::new(&checker);
        // Whatever the version numbers say, only additions are allowed.
        check.args(["semver-checks", "--release-type", "minor", "--baseline-rustdoc"]).arg(&file);
        check.arg("--current-rustdoc").arg(current.join(format!("{name}.json")));
        checked += 1;
        if shell::run(&mut check).is_err() {
            broken.push(name);
        }
    }
    ensure!(checked > 0, "{revision} has no such crate");
    ensure!(broken.is_empty(), "these no longer have all of their API: {}", broken.join(", "));
    Ok(())
}

fn check_out(revision: &str) -> Result<PathBuf> {
    let (folder, archive) = (fresh_folder("source")?, shell::cache().join("semver/source.tar"));
    shell::run(shell::in_root(Command::new("git").args(["archive", "--output"]).arg(&archive).arg(revision)))?;
    shell::run(Command::new("tar").arg("-xmf").arg(&archive).arg("-C").arg(&folder))?;
    Ok(folder)
}

/// A folder with the rustdoc JSON of each library of `workspace`. Left to itself, the checker would compile the
/// dependencies anew for each crate.
fn describe(workspace: &Path, name: &str) -> Result<PathBuf> {
    let (target, folder) = (shell::cache().join("semver/build"), fresh_folder(name)?);
    let written = target.join("doc");
    if written.exists() {
        fs::remove_dir_all(&written)?;
    }
    let mut doc = shell::cargo(["doc", "--workspace", "--lib", "--no-deps", "--all-features", "--target-dir"]);
    shell::run(doc.arg(&target).current_dir(workspace).env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS))?;
    for file in fs::read_dir(&written).context("rustdoc has written nothing")? {
        let file = file?;
        if file.path().extension().is_some_and(|extension| extension == "json") {
            fs::rename(file.path(), folder.join(file.file_name()))?;
        }
    }
    Ok(folder)
}

fn fresh_folder(name: &str) -> Result<PathBuf> {
    let folder = shell::cache().join("semver").join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}
