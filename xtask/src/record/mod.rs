//! `cargo xtask record`: runs each `live::recorded` test through a proxy, and keeps its traffic if it passes.

mod proxy;

use std::{fs, slice};

use anyhow::{Result, ensure};
use serde_json::Value;

use self::proxy::Proxy;
use crate::{
    live::{self, Servers},
    shell,
    test::Selection,
};

const MODULE: &str = "live::recorded::";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let selection = Selection { package: Some("art-integration"), ..Selection::parse(arguments)? };
    let tests = live::list(&selection, MODULE)?;
    let servers = Servers::start()?;
    let (ollama, llama) = (Proxy::start(servers.ollama.url())?, Proxy::start(servers.llama.url())?);
    let mut failed = Vec::new();
    for test in &tests {
        let outcome = live::run_tests(&selection, slice::from_ref(test), ollama.url(), llama.url());
        let (name, traffic) = (test.trim_start_matches(MODULE), [ollama.take(), llama.take()].concat());
        // The traffic of a failure is what explains it.
        let folder =
            if outcome.is_ok() { shell::root().join("fixtures/traffic") } else { shell::cache().join("failed") };
        let file = folder.join(name).with_extension("json");
        fs::create_dir_all(folder)?;
        fs::write(&file, format!("{:#}\n", Value::Array(traffic)))?;
        eprintln!("wrote {}", file.display());
        failed.extend(outcome.is_err().then_some(name));
    }
    ensure!(failed.is_empty(), "these tests failed, and their fixtures are unchanged: {}", failed.join(", "));
    eprintln!("Now review the snapshots: cargo insta test --review --package art-integration");
    Ok(())
}
