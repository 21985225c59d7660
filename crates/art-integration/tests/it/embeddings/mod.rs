//! Embeddings from the configuration down to each wire.

mod clouds;
mod recordings;
mod wires;

use art_core::{AdapterOptions, ProviderConfig};
use art_runtime::{Config, Embedder, Runtime};
use serde_json::Value;
use wiremock::{Mock, MockServer, Respond, matchers::method};

const KEY: &str = "not-a-real-key";

/// A provider on a loopback server.
struct Host(MockServer);

impl Host {
    async fn start(respond: impl Respond + 'static) -> Self {
        let server = MockServer::start().await;
        Mock::given(method("POST")).respond_with(respond).mount(&server).await;
        Self(server)
    }

    fn embedder(&self, model: &str) -> Embedder {
        self.configured(model, "", "")
    }

    /// The key comes from the provider's usual variable.
    fn configured(&self, model: &str, base_path: &str, toml: &str) -> Embedder {
        let variables = [
            "OPENAI_API_KEY",
            "MISTRAL_API_KEY",
            "OPENROUTER_API_KEY",
            "GEMINI_API_KEY",
            "AZURE_OPENAI_API_KEY",
            "VERTEX_API_KEY",
            "AWS_BEARER_TOKEN_BEDROCK",
        ];
        let runtime = Runtime::new(
            Config::parse(toml, variables.map(|name| (name, KEY)).into_iter().chain([("AWS_REGION", "us-east-1")]))
                .unwrap(),
        )
        .unwrap();
        let options = AdapterOptions::new().with_base_url(self.0.uri() + base_path);
        runtime.embedder(model.parse::<ProviderConfig>().unwrap().with_options(options)).unwrap().with_retries(0)
    }

    /// The path and body of each request.
    async fn requests(&self) -> Vec<(String, Value)> {
        let requests = self.0.received_requests().await.unwrap();
        requests.iter().map(|request| (request.url.path().into(), request.body_json().unwrap())).collect()
    }

    async fn header(&self, name: &str) -> String {
        self.0.received_requests().await.unwrap()[0].headers[name].to_str().unwrap().into()
    }
}
