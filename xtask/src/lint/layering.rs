//! Which ART crate may depend on which. Tests and build scripts may use any.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

enum MayUse {
    Only(&'static [&'static str]),
    Any,
}

fn rule(package: &str) -> Option<MayUse> {
    Some(MayUse::Only(match package {
        "art-core" | "art-integration" | "art-process" | "xtask" => &[],
        "art-agent" | "art-http" | "art-manager" | "art-testkit" => &["art-core"],
        "art-tools" => &["art-core", "art-process"],
        "art-models" | "art-redis" | "art-store-sqlite" | "art-web" => &["art-core"],
        "art-store-postgres" => &["art-core"],
        "art-store-redis" => &["art-core", "art-redis"],
        "art-credentials" | "art-example-adapter" => &["art-core", "art-http"],
        "art-mcp" => &["art-core", "art-http", "art-process"],
        _ if package.starts_with("art-providers-") => &["art-core", "art-http", "art-models"],
        "art-host" => &["art-core", "art-agent"],
        "art-queue" => &["art-core", "art-agent", "art-host", "art-redis"],
        "art-hub" => &["art-core", "art-agent", "art-queue", "art-web"],
        "art-serve" => &["art-core", "art-agent", "art-host", "art-web"],
        "art-runtime" | "art-cli" => return Some(MayUse::Any),
        _ => return None,
    }))
}

pub(super) fn check() -> Result<()> {
    let faults = faults(&shell::metadata()?)?;
    ensure!(faults.is_empty(), "the layering in {} is broken:\n  {}", file!(), faults.join("\n  "));
    Ok(())
}

fn faults(metadata: &Value) -> Result<Vec<String>> {
    let packages = metadata["packages"].as_array().context("cargo metadata lists no packages")?;
    let members: Vec<_> = packages.iter().map(name).collect();
    let mut faults = Vec::new();
    for package in packages {
        match rule(name(package)) {
            None => faults.push(format!("{} has no rule", name(package))),
            Some(MayUse::Any) => {}
            Some(MayUse::Only(allowed)) => {
                let forbidden = dependencies(package).filter(|used| members.contains(used) && !allowed.contains(used));
                faults.extend(forbidden.map(|used| format!("{} may not use {used}", name(package))));
            }
        }
    }
    Ok(faults)
}

fn dependencies(package: &Value) -> impl Iterator<Item = &str> {
    package["dependencies"].as_array().into_iter().flatten().filter(|used| used["kind"].is_null()).map(name)
}

fn name(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn this_workspace_keeps_its_layering() {
        super::check().unwrap();
    }

    #[test]
    fn only_normal_dependencies_on_other_layers_are_faults() {
        let metadata = json!({"packages": [
            {"name": "art-core", "dependencies": [{"name": "serde", "kind": null}, {"name": "art-agent", "kind": "dev"}]},
            {"name": "art-http", "dependencies": [{"name": "art-core", "kind": null}]},
            {"name": "art-agent", "dependencies": [{"name": "art-http", "kind": null, "optional": true}]},
            {"name": "art-cli", "dependencies": [{"name": "art-agent", "kind": null}]},
            {"name": "art-new", "dependencies": []},
        ]});
        assert_eq!(super::faults(&metadata).unwrap(), ["art-agent may not use art-http", "art-new has no rule"]);
    }
}
