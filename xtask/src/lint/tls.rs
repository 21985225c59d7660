//! No feature may turn on reqwest's TLS without a provider of cryptography.
//!
//! Cargo gives a program one reqwest, so the program's own `Client::new()` would then panic. Features only add up, so
//! what holds for each by itself holds for every combination.

use anyhow::{Result, ensure};

use crate::{
    alone,
    shell::{self, cargo},
};

pub(super) fn check() -> Result<()> {
    for (package, feature) in alone::builds()? {
        let mut tree = cargo(["tree", "--package", &package, "--no-default-features", "--features", &feature]);
        let crates = shell::output(tree.args(["--edges", "normal", "--prefix", "none", "--format", "{p} {f}"]))?;
        ensure!(
            !crates.lines().any(lacks_provider),
            "{package} with the features [{feature}] makes a program's own reqwest client panic; \
             use reqwest's feature `rustls`, not `rustls-no-provider`"
        );
    }
    Ok(())
}

/// `line` is a crate's name, version and features.
fn lacks_provider(line: &str) -> bool {
    let has = |feature| line.split([' ', ',']).any(|word| word == feature);
    line.starts_with("reqwest ") && has("rustls-no-provider") && !has("rustls")
}
