//! Apart from the recordings, all traffic in these tests is synthetic.

#[path = "../../../art-http/tests/support/recordings.rs"]
mod recordings;
#[path = "../../../art-http/tests/support/rig.rs"]
mod rig;
#[path = "../../../art-http/tests/support/samples.rs"]
mod samples;

mod cases;
mod live;
mod replies;
mod requests;

use art_core::{AdapterOptions, CallOptions, ProviderAdapter, ProviderConfig};
use art_providers_bedrock::BedrockAdapter;
use art_testkit::strict::{StrictProvider, Wire};
use rig::Rig;

const CLAUDE: &str = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const NOVA: &str = "us.amazon.nova-2-lite-v1:0";
const LLAMA: &str = "us.meta.llama4-maverick-17b-instruct-v1:0";
const PROFILE: &str = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abcdef123456";
const ANSWER: &str = r#"{"output": {"message": {"content": [{"text": "Hi"}]}}, "stopReason": "end_turn"}"#;

/// An adapter whose server gives a short answer until it is told otherwise.
async fn rig_for(model: &str, options: AdapterOptions) -> Rig {
    Rig::start(BedrockAdapter::new, &format!("bedrock:{model}"), options).await.answering(200, ANSWER).await
}

async fn rig(model: &str) -> Rig {
    rig_for(model, AdapterOptions::new()).await
}

#[tokio::test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
async fn shared_recordings_replay() {
    recordings::replay_all("bedrock", BedrockAdapter::new).await;
}

#[tokio::test]
async fn the_adapter_conforms() {
    for model in [CLAUDE, LLAMA] {
        art_testkit::conformance::adapter(Wire::Bedrock, ProviderConfig::new("bedrock", model), BedrockAdapter::new)
            .await;
    }
}

#[tokio::test]
async fn a_strict_provider_takes_every_case_for_every_family() {
    for model in cases::MODELS {
        let provider = StrictProvider::start(Wire::Bedrock, [""; 0]).await.unwrap();
        let config = provider.config("bedrock", model);
        let adapter = BedrockAdapter::new(&config).unwrap();
        for (prompt, options) in cases::all(&CallOptions::new("thread", config)) {
            provider.push("Done.");
            let events = adapter.call(&prompt, &options).await;
            assert_eq!(provider.refusals(), [], "{model}: {}", provider.requests().last().unwrap().body);
            assert_eq!(events.unwrap().reply().await.unwrap().text(), "Done.");
        }
    }
}
