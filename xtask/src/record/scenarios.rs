//! fixtures/traffic: whole runs of an agent on the local servers.

use std::slice;

use anyhow::Result;
use serde_json::Value;

use super::{Fixtures, proxy::Proxy};
use crate::{
    live::{self, Servers},
    test::Selection,
};

pub(super) const MODULE: &str = "live::recorded::";

pub(super) fn record(
    selection: &Selection,
    tests: &[String],
    servers: &Servers,
    fixtures: &mut Fixtures,
) -> Result<()> {
    let ollama = Proxy::start(servers.ollama.url())?;
    let llama = Proxy::start(servers.llama.url())?;
    for test in tests {
        let outcome = live::run_tests(selection, slice::from_ref(test), ollama.url(), llama.url());
        let traffic = Value::Array([ollama.take(), llama.take()].concat());
        fixtures.keep(&format!("traffic/{}", test.trim_start_matches(MODULE)), &traffic, outcome.is_ok())?;
    }
    Ok(())
}
