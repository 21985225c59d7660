//! `cargo xtask alone`: builds each crate as its users do, without the features that its siblings turn on.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{self, cargo};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.is_empty(), "`alone` takes no arguments");
    for (name, feature) in builds()? {
        let mut check = cargo(["clippy", "--quiet", "--package", &name, "--no-default-features", "--no-deps"]);
        shell::run(check.args(["--features", &feature, "--", "-D", "warnings"]))?;
    }
    Ok(())
}

/// Each published crate with each of its choices of features.
pub(crate) fn builds() -> Result<Vec<(String, String)>> {
    let metadata = shell::metadata()?;
    let packages = metadata["packages"].as_array().context("cargo metadata lists no packages")?;
    let mut builds = Vec::new();
    for package in packages.iter().filter(|package| package["publish"].is_null()) {
        let name = package["name"].as_str().context("a package has no name")?;
        builds.extend(feature_choices(package).map(|feature| (name.to_owned(), feature.to_owned())));
    }
    Ok(builds)
}

/// No feature, and then each by itself.
fn feature_choices(package: &Value) -> impl Iterator<Item = &str> {
    let features = package["features"].as_object().into_iter().flat_map(|features| features.keys());
    [""].into_iter().chain(features.map(String::as_str))
}
