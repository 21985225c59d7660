//! Each Chat Completions preset against the rules of its own host. Each wire's crate runs the suite for its wire.

use art_core::{AdapterOptions, ProviderConfig};
use art_providers_openai::{ChatAdapter, Preset};
use art_testkit::{conformance, strict::ChatHost};

#[tokio::test]
async fn presets_conform_on_their_hosts() {
    let hosts = [
        ("vllm", ChatHost::Compatible),
        ("deepseek", ChatHost::DeepSeek),
        ("mistral", ChatHost::Mistral),
        ("openrouter", ChatHost::OpenRouter),
        ("lmstudio", ChatHost::LmStudio),
        ("openai-compatible", ChatHost::Gemini),
    ];
    for (name, host) in hosts {
        println!("{name} on {host:?}");
        conformance::adapter(host, ProviderConfig::new(name, "model"), Preset::find(name).unwrap().clone()).await;
    }
}

#[tokio::test]
async fn the_chat_adapter_conforms_on_openai() {
    let options = AdapterOptions::new().with_setting("max_tokens_field", "max_completion_tokens");
    let config = ProviderConfig::new("openai-chat", "gpt-5.1").with_options(options);
    conformance::adapter(ChatHost::OpenAi, config, ChatAdapter::new).await;
}
