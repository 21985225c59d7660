//! An adapter in front of a wiremock server, for tests of what it sends and what it makes of an answer.

#![allow(dead_code, reason = "each crate that includes this uses a part of it")]

use art_core::{
    AdapterOptions, CallOptions, Error, ModelParams, Prompt, ProviderAdapter, ProviderConfig, Reply, Result,
};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

pub(crate) const KEY: &str = "not-a-real-key";

pub(crate) struct Rig {
    pub(crate) server: MockServer,
    pub(crate) adapter: Box<dyn ProviderAdapter>,
    config: ProviderConfig,
}

impl Rig {
    /// `model` is `PROVIDER:MODEL`. The options get the server's address and a key.
    pub(crate) async fn start<A: ProviderAdapter + 'static>(
        build: impl Fn(&ProviderConfig) -> Result<A>,
        model: &str,
        options: AdapterOptions,
    ) -> Self {
        let server = MockServer::builder().start().await;
        let options = options.with_base_url(server.uri()).with_api_key(KEY);
        let config = model.parse::<ProviderConfig>().unwrap().with_options(options);
        Self { adapter: Box::new(build(&config).unwrap()), server, config }
    }

    /// Answers every request so from now on.
    pub(crate) async fn answering(self, status: u16, body: impl ToString) -> Self {
        self.server.reset().await;
        let response = ResponseTemplate::new(status).set_body_string(body.to_string());
        Mock::given(any()).respond_with(response).mount(&self.server).await;
        self
    }

    pub(crate) fn options(&self) -> CallOptions {
        CallOptions::new("thread", self.config.clone())
    }

    pub(crate) fn streamed(&self) -> CallOptions {
        self.options().with_stream(true)
    }

    pub(crate) fn with(&self, params: ModelParams) -> CallOptions {
        self.options().with_params(params)
    }

    pub(crate) async fn reply(&self, prompt: impl Into<Prompt>, options: &CallOptions) -> Result<Reply> {
        self.adapter.call(&prompt.into(), options).await?.reply().await
    }

    pub(crate) async fn failure(&self, prompt: impl Into<Prompt>, options: &CallOptions) -> Error {
        self.reply(prompt, options).await.unwrap_err()
    }

    /// Makes a call, and gives `{"body": .., "warnings": [..]}`.
    pub(crate) async fn sent(&self, prompt: impl Into<Prompt>, options: &CallOptions) -> Value {
        let notices = self.reply(prompt, options).await.unwrap().notices;
        let warnings: Vec<_> = notices.into_iter().map(|notice| notice.message).collect();
        sorted(json!({ "body": self.last_request().await.body_json::<Value>().unwrap(), "warnings": warnings }))
    }

    pub(crate) async fn last_request(&self) -> Request {
        self.server.received_requests().await.unwrap().pop().unwrap()
    }

    /// The events of a call, one line each, without timings and the ids that ART makes.
    pub(crate) async fn events(&self, options: &CallOptions) -> String {
        let mut stream = self.adapter.call(&"Hello".into(), options).await.unwrap();
        let mut lines = Vec::new();
        while let Some(event) = stream.next().await {
            let mut event = json!(event.kind());
            for (kind, field) in [
                ("metadata", "first_token_ms"),
                ("metadata", "generation_ms"),
                ("metadata", "raw_usage"),
                ("tool_call", "id"),
            ] {
                event.get_mut(kind).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
            }
            lines.push(sorted(event).to_string());
        }
        lines.join("\n")
    }
}

/// The order of keys depends on serde_json's features, which depend on what else is built.
fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

/// Frames JSON documents as server-sent events.
pub(crate) fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// Whether `sent`, from [`Rig::sent`], has a warning with these words.
pub(crate) fn warns(sent: &Value, words: &str) -> bool {
    sent["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(words))
}
