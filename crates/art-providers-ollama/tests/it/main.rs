//! Apart from the recordings, all traffic in these tests is synthetic.

#[path = "../../../art-http/tests/support/recordings.rs"]
mod recordings;
#[path = "../../../art-http/tests/support/rig.rs"]
mod rig;
#[path = "../../../art-http/tests/support/samples.rs"]
mod samples;

mod host;
mod replies;
mod requests;
mod unload;
mod window;

use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
use art_providers_ollama::OllamaAdapter;
use art_testkit::strict::{StrictProvider, Wire};
use rig::Rig;

const MODEL: &str = "qwen3:8b";

/// An adapter whose server gives a short answer until it is told otherwise.
async fn rig_for(model: &str, options: AdapterOptions) -> Rig {
    let answer = r#"{"message": {"content": "Hi"}, "done": true}"#;
    Rig::start(OllamaAdapter::new, &format!("ollama:{model}"), options).await.answering(200, answer).await
}

async fn rig() -> Rig {
    rig_for(MODEL, AdapterOptions::new()).await
}

#[tokio::test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
async fn shared_recordings_replay() {
    recordings::replay_all("ollama", OllamaAdapter::new).await;
}

#[tokio::test]
async fn the_adapter_conforms() {
    art_testkit::conformance::adapter(Wire::Ollama, ProviderConfig::new("ollama", MODEL), OllamaAdapter::new).await;
}

#[tokio::test]
async fn a_strict_provider_takes_a_foreign_conversation_and_awkward_schemas() {
    let provider = StrictProvider::start(Wire::Ollama, ["Done."]).await.unwrap();
    let config = provider.config("ollama", MODEL);
    let adapter = OllamaAdapter::new(&config).unwrap();
    let options = CallOptions::new("thread", config).with_tools(samples::awkward_tools());
    let events = adapter.call(&samples::foreign_conversation(), &options).await.unwrap();
    assert_eq!(events.reply().await.unwrap().text(), "Done.");
}
