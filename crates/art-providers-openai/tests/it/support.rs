//! One call against a mock, and the conversations that the tests share.

use art_core::{
    AdapterFactory, AdapterOptions, CallOptions, EventKind, EventStream, Media, Message, Opaque, Part, Prompt,
    ProviderConfig, Reply, Result, Role, Text, ToolCall, ToolResult, ToolSet, ToolSpec,
};
use art_providers_openai::Preset;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::method};

pub(crate) const CHAT: &str = "openai-compatible";
pub(crate) const RESPONSES: &str = "openai";

/// A call of one preset, to be changed before it is made.
pub(crate) struct Call {
    pub(crate) preset: &'static str,
    pub(crate) adapter: AdapterOptions,
    pub(crate) prompt: Prompt,
    pub(crate) options: CallOptions,
}

impl Call {
    pub(crate) fn to(preset: &'static str) -> Self {
        let options = CallOptions::new("thread", ProviderConfig::new(preset, "model")).with_stream(true);
        Self { preset, adapter: AdapterOptions::new().with_api_key("test-key"), prompt: "Hello".into(), options }
    }

    pub(crate) fn prompt(self, messages: impl IntoIterator<Item = Message>) -> Self {
        Self { prompt: messages.into_iter().collect(), ..self }
    }

    pub(crate) fn options(self, change: impl FnOnce(CallOptions) -> CallOptions) -> Self {
        Self { options: change(self.options), ..self }
    }

    pub(crate) fn setting(self, name: &str, value: impl Into<Value>) -> Self {
        Self { adapter: self.adapter.with_setting(name, value), ..self }
    }

    pub(crate) async fn at(&self, url: String) -> Result<EventStream> {
        let config = self.options.provider().clone().with_options(self.adapter.clone().with_base_url(url));
        Preset::find(self.preset).unwrap().build(&config).await?.call(&self.prompt, &self.options).await
    }

    async fn answered(&self, body: &str) -> (MockServer, Result<EventStream>) {
        let server = MockServer::start().await;
        Mock::given(method("POST")).respond_with(ResponseTemplate::new(200).set_body_string(body)).mount(&server).await;
        let events = self.at(format!("{}/v1", server.uri())).await;
        (server, events)
    }

    pub(crate) async fn reply(&self, body: &str) -> Result<Reply> {
        let (_server, events) = self.answered(body).await;
        events?.reply().await
    }

    pub(crate) async fn events(&self, body: &str) -> Vec<Value> {
        let (_server, events) = self.answered(body).await;
        steady(events.unwrap()).await
    }

    /// The request that is sent, and the warnings about it.
    pub(crate) async fn request(&self) -> Result<(Request, Vec<String>)> {
        let (server, events) = self.answered(r#"{"status":"completed","choices":[{}]}"#).await;
        let warnings = events?.reply().await?.notices.into_iter().map(|notice| notice.message).collect();
        Ok((server.received_requests().await.unwrap().remove(0), warnings))
    }

    /// The body of a request that has no warnings.
    pub(crate) async fn body(&self) -> Value {
        let (request, warnings) = self.request().await.unwrap();
        assert_eq!(warnings, [""; 0]);
        request.body_json().unwrap()
    }
}

/// The events as JSON, without timings and random ids.
pub(crate) async fn steady(mut events: EventStream) -> Vec<Value> {
    let mut all = Vec::new();
    while let Some(event) = events.next().await {
        all.push(json!(match event.into_kind() {
            EventKind::ToolCall(call) => call.with_id("id").into(),
            EventKind::ArgumentsDelta(mut delta) => {
                delta.id = "id".into();
                EventKind::ArgumentsDelta(delta)
            }
            EventKind::Metadata(mut metadata) => {
                metadata.first_token_ms = None;
                metadata.generation_ms = None;
                EventKind::Metadata(metadata)
            }
            other => other,
        }));
    }
    all
}

/// The order of keys otherwise depends on which features other crates turn on in `serde_json`.
pub(crate) fn sorted(value: impl Into<Value>) -> Value {
    let mut value = value.into();
    value.sort_all_objects();
    value
}

/// Server-sent events. A string stands for itself.
pub(crate) fn sse(frames: impl IntoIterator<Item = Value>) -> String {
    frames
        .into_iter()
        .map(|frame| format!("data: {}\n\n", frame.as_str().map_or(frame.to_string(), Into::into)))
        .collect()
}

pub(crate) fn chunk(delta: Value) -> Value {
    json!({ "id": "c", "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] })
}

pub(crate) fn chat_stream(deltas: impl IntoIterator<Item = Value>, finish: &str) -> String {
    let last = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }] });
    sse(deltas.into_iter().map(chunk).chain([last, json!("[DONE]")]))
}

pub(crate) fn tools() -> ToolSet {
    let city = json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
    [ToolSpec::new("weather", "Today's weather", city), ToolSpec::new("clock.now", "The time", json!({}))]
        .into_iter()
        .collect()
}

/// Media, neighbours of one role, an empty turn, and another provider's reasoning and calls, one with bad arguments.
pub(crate) fn awkward_conversation() -> Vec<Message> {
    let good = ToolCall::new("weather", r#"{"city":"Oslo"}"#).with_id("aaaaaaaaa").with_provider_id("other", "fn.x:0");
    let bad = ToolCall::new("clock.now", r#"{"zone": "#).with_id("bbbbbbbbb");
    let results = [ToolResult::new(good.reference(), "rain"), ToolResult::error(bad.reference(), "bad arguments")];
    let thought = Text::new("Two lookups.").with_opaque(Opaque::new("other", json!({ "signature": "theirs" })));
    let media = [
        Part::text("And these?"),
        Part::Image(Media::from_bytes("image/png", b"png")),
        Part::Image(Media::from_url("image/png", "https://files.example/a.png")),
        Part::Document(Media::from_bytes("application/pdf", b"pdf").with_name("a.pdf")),
    ];
    let mut messages = vec![
        Message::system("Be brief."),
        Message::user("Weather and time?").with_name("buyer"),
        Message::assistant(""),
        Message::new(Role::User, media),
        Message::system("Use metric units."),
        Message::assistant("One moment."),
        Message::new(Role::Assistant, [Part::Reasoning(thought), Part::ToolCall(good), Part::ToolCall(bad)]),
    ];
    messages.extend(results.map(Message::tool));
    messages.push(Message::user("Thanks"));
    messages
}

/// The conversation after `reply`, with every call answered.
pub(crate) fn after(reply: &Reply) -> Vec<Message> {
    let results = reply.message.tool_calls().map(|call| Message::tool(ToolResult::new(call.reference(), "done")));
    [Message::user("Hello"), reply.message.clone()].into_iter().chain(results).collect()
}
