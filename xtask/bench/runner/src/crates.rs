//! How many crates each library brings into a build, with TLS off.

use std::{
    collections::HashSet,
    env,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};

use crate::report;

const ART: &str = "--no-default-features -p art-core -p art-manager -p art-agent -p art-providers-openai";

pub fn table() -> Result<String> {
    let bench = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let root = bench.join("../..");
    let mut rows = vec![
        ("art-core, art-manager, art-agent, art-providers-openai", count(&root, ART)?),
        ("the same and art-tools", count(&root, &format!("{ART} -p art-tools"))?),
    ];
    for peer in ["async-openai", "genai", "rig"] {
        rows.push((peer, count(&bench, &format!("-p client-{peer} --prune workload --prune anyhow"))?));
    }
    let rows = rows.into_iter().map(|(name, count)| vec![name.into(), count.to_string()]);
    Ok(report::table(&["Build", "Crates"], rows.collect()))
}

fn count(workspace: &Path, selection: &str) -> Result<usize> {
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["tree", "--quiet", "--edges", "normal,build", "--prefix", "none"])
        .args(selection.split(' '))
        .current_dir(workspace)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "`cargo tree {selection}` failed");
    let lines = str::from_utf8(&output.stdout)?.lines().filter(|line| !line.is_empty() && !line.starts_with("client-"));
    Ok(lines.map(|line| line.split(' ').take(2).collect::<Vec<_>>()).collect::<HashSet<_>>().len())
}
