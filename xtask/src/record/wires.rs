//! fixtures/wires: the same few cases, asked of any provider.

use anyhow::{Context, Result};
use serde_json::json;

use super::{Fixtures, proxy::Proxy};
use crate::{
    live::{self, Servers, models},
    shell,
    test::Selection,
};

/// The module of the tests that ask the provider which the environment names.
pub(crate) const CASES: &str = "wires::cases::";

/// A provider for each wire that the local servers speak, with the path of its base URL there.
const LOCAL_PROVIDERS: [(&str, &str); 4] =
    [("ollama", ""), ("openai-compatible", "/v1"), ("openai", "/v1"), ("anthropic", "")];

pub(super) struct Target {
    provider: String,
    model: String,
    base_url: String,
    key: Option<String>,
}

impl Target {
    pub(super) fn new(name: &str, base_url: &str, key: Option<String>) -> Result<Self> {
        let (provider, model) = name.split_once(':').with_context(|| format!("`{name}` is not PROVIDER:MODEL"))?;
        Ok(Self {
            provider: provider.into(),
            model: model.into(),
            base_url: base_url.trim_end_matches('/').into(),
            key,
        })
    }

    /// Each wire that has this case, with the local server and the model that show it.
    pub(super) fn all_local(case: &str, servers: &Servers) -> Vec<Self> {
        let target = |(provider, path): (&str, &str)| {
            let (server, model) = match (case.trim_start_matches(CASES), provider) {
                // Anthropic has no embeddings, and OpenAI's two wires share theirs.
                ("embeddings", "anthropic" | "openai-compatible") => return None,
                ("embeddings", _) => (&servers.ollama, models::EMBEDDING),
                ("reasoning", _) => (&servers.ollama, models::THINKING),
                // On other vendors' wires Ollama cuts a long prompt, and says nothing.
                ("overflow", _) if provider != "ollama" => (&servers.llama, models::WITH_TOOLS),
                _ => (&servers.ollama, models::WITH_TOOLS),
            };
            let base_url = format!("{}{path}", server.url());
            Some(Self { provider: provider.into(), model: model.name.into(), base_url, key: None })
        };
        LOCAL_PROVIDERS.into_iter().filter_map(target).collect()
    }
}

pub(super) fn record(selection: &Selection, case: &str, target: &Target, fixtures: &mut Fixtures) -> Result<()> {
    let proxy = Proxy::start(&target.base_url)?;
    let model = format!("{}:{}", target.provider, target.model);
    let mut test = live::test_command(selection, &[case.to_owned()]);
    test.env("ART_RECORD_MODEL", &model).env("ART_RECORD_URL", proxy.url());
    if let Some(key) = &target.key {
        test.env("ART_RECORD_KEY", key);
    }
    let outcome = shell::run(&mut test);
    let content = json!({"origin": "recorded", "model": model, "exchanges": proxy.take()});
    fixtures.keep(&format!("wires/{}/{}", target.provider, case.trim_start_matches(CASES)), &content, outcome.is_ok())
}
