//! The adapter suite, against servers that refuse what the real hosts do.

use art_core::{AdapterOptions, ProviderConfig};
use art_providers_openai::{ChatAdapter, Preset, ResponsesAdapter};
use art_testkit::{
    conformance,
    strict::{ChatHost, Wire},
};

#[tokio::test]
async fn chat_completions() {
    conformance::adapter(Wire::ChatCompletions, ProviderConfig::new("lab", "model"), ChatAdapter::new).await;
}

#[tokio::test]
async fn chat_completions_as_openai_serves_it() {
    let options = AdapterOptions::new().with_setting("max_tokens_field", "max_completion_tokens");
    conformance::adapter(ChatHost::OpenAi, ProviderConfig::new("lab", "model").with_options(options), ChatAdapter::new)
        .await;
}

#[tokio::test]
async fn presets_with_rules_of_their_own() {
    for (name, host) in [
        ("deepseek", ChatHost::DeepSeek),
        ("mistral", ChatHost::Mistral),
        ("openrouter", ChatHost::OpenRouter),
        ("openai-compatible", ChatHost::Gemini),
        ("lmstudio", ChatHost::LmStudio),
    ] {
        conformance::adapter(host, ProviderConfig::new(name, "model"), Preset::find(name).unwrap().clone()).await;
    }
}

#[tokio::test]
async fn responses() {
    conformance::adapter(Wire::Responses, ProviderConfig::new("openai", "model"), ResponsesAdapter::new).await;
}
