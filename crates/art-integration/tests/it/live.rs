//! Tests on a real Ollama and a real llama-server.

use std::sync::{Arc, Mutex};

use art_core::{
    CallOptions, EventStream, ModelParams, Prompt, ProviderAdapter, ProviderConfig, ReasoningEngine, Result,
    async_trait,
};
use art_http::Endpoint;
use art_manager::{Engine, Manager, Provider};
use art_providers_ollama::OllamaAdapter;
use art_testkit::strict::Wire;
use serde_json::Value;

use crate::scenario::adapter_options;

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `cargo xtask live`"))
}

/// `cargo xtask record` keeps the traffic of these.
mod recorded {
    use super::variable;
    use crate::scenario::{Scenario, for_each_scenario};

    async fn run(_name: &str, scenario: Scenario) {
        let server = if scenario == Scenario::PromptedTools { "ART_LIVE_LLAMA_URL" } else { "ART_LIVE_OLLAMA_URL" };
        scenario.run(&variable(server), &variable("ART_LIVE_MODEL")).await;
    }

    for_each_scenario!(run, #[ignore = "needs real model servers; run `cargo xtask live`"]);
}

async fn loaded_models(config: &ProviderConfig) -> Vec<String> {
    let listing = Endpoint::new(config, OllamaAdapter::DEFAULT_BASE_URL, "/api/ps").unwrap().get().await.unwrap();
    let listing: Value = serde_json::from_str(&listing).unwrap();
    let names = listing["models"].as_array().unwrap().iter().map(|model| model["name"].as_str().unwrap());
    names.map(|name| name.trim_end_matches(":latest").into()).collect()
}

/// Notes what is loaded just before it sends a call.
struct Watching {
    adapter: OllamaAdapter,
    loaded_before: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl ProviderAdapter for Watching {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let loaded = loaded_models(options.provider()).await;
        *self.loaded_before.lock().unwrap() = loaded;
        self.adapter.call(prompt, options).await
    }

    async fn shutdown(&self) -> Result<()> {
        self.adapter.shutdown().await
    }
}

#[tokio::test]
#[ignore = "needs real model servers; run `cargo xtask live`"]
async fn a_local_model_leaves_before_the_next_one_loads() {
    let loaded_before = Arc::new(Mutex::new(Vec::new()));
    let shared = loaded_before.clone();
    let watching = move |config: &ProviderConfig| {
        Ok(Watching { adapter: OllamaAdapter::new(config)?, loaded_before: shared.clone() })
    };
    let engine = Engine::new(Manager::builder().provider(Provider::new("ollama", watching).local()).build());
    let options = adapter_options(Wire::Ollama, &variable("ART_LIVE_OLLAMA_URL"));
    let (first, second) = (variable("ART_LIVE_SMALL_MODEL"), variable("ART_LIVE_MODEL"));

    for model in [&first, &second] {
        let config = ProviderConfig::new("ollama", model).with_options(options.clone());
        let call = CallOptions::new("thread", config.clone()).with_params(ModelParams::new().with_max_tokens(1));
        engine.call(&"Hi".into(), &call).await.unwrap().reply().await.unwrap();
        assert!(loaded_models(&config).await.contains(model), "{model} is not loaded after its call");
    }
    assert!(!loaded_before.lock().unwrap().contains(&first), "{second} was asked while {first} was loaded");
}
