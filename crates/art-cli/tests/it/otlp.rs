//! The spans of a run, as a collector on loopback receives them.

use std::process::Output;

use art_core::{Error, ErrorKind, Usage};
use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value},
    trace::v1::{Span, span::SpanKind, status::StatusCode},
};
use prost::Message;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::path};

const QUESTION: &str = "What is six times seven?";
const ANSWER: &str = "It is forty-two.";

struct Traced {
    output: Output,
    posts: Vec<Request>,
}

fn calculation() -> [ScriptedReply; 2] {
    let asks = ScriptedReply::tool_call("calculator", json!({"expression": "6 * 7"}));
    [asks.with_usage(Usage::new(10, 3)), ScriptedReply::text(ANSWER).with_usage(Usage::new(20, 4))]
}

/// Runs `art` with a collector that answers `status`.
async fn trace(replies: impl IntoIterator<Item = ScriptedReply>, status: u16, variables: &[(&str, &str)]) -> Traced {
    let (collector, home) = (MockServer::start().await, tempfile::tempdir().unwrap());
    Mock::given(path("/v1/traces")).respond_with(ResponseTemplate::new(status)).mount(&collector).await;
    let model = StrictProvider::start(Wire::Gemini, replies).await.unwrap();
    let price = "[providers.gemini.models.small]\nprice = { input = 1000, output = 2000 }";
    std::fs::write(home.path().join("art.toml"), price).unwrap();
    let mut art = std::process::Command::new(env!("CARGO_BIN_EXE_art"));
    art.args(["run", QUESTION, "-m", "gemini:small", "--thread", "t", "--base-url", model.base_url()]);
    art.env_clear().env("ART_HOME", home.path()).env("GEMINI_API_KEY", StrictProvider::API_KEY);
    // So long a delay that only the flush at exit can deliver.
    art.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.uri()).env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
    art.envs(variables.iter().copied());
    let output = tokio::task::spawn_blocking(move || art.output()).await.unwrap().unwrap();
    Traced { output, posts: collector.received_requests().await.unwrap() }
}

impl Traced {
    fn exported(&self) -> ExportTraceServiceRequest {
        assert_eq!(self.posts.len(), 1, "{:?}", self.output);
        ExportTraceServiceRequest::decode(&*self.posts[0].body).unwrap()
    }

    /// In the order of their ends.
    fn spans(&self) -> Vec<Span> {
        self.exported().resource_spans.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
    }

    fn sent(&self, text: &str) -> bool {
        self.posts.iter().any(|post| String::from_utf8_lossy(&post.body).contains(text))
    }
}

fn attribute(attributes: &[KeyValue], key: &str) -> Value {
    fn plain(value: &any_value::Value) -> Value {
        match value {
            any_value::Value::StringValue(text) => json!(text),
            any_value::Value::IntValue(number) => json!(number),
            any_value::Value::DoubleValue(number) => json!(number),
            any_value::Value::ArrayValue(list) => list.values.iter().flat_map(|it| &it.value).map(plain).collect(),
            other => panic!("{other:?}"),
        }
    }
    let found = attributes.iter().find(|attribute| attribute.key == key);
    found.and_then(|found| found.value.as_ref()?.value.as_ref()).map_or(Value::Null, plain)
}

#[tokio::test]
async fn a_run_arrives_as_one_trace_without_content() {
    let traced = trace(calculation(), 200, &[("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue")]).await;

    let spans = traced.spans();
    let names: Vec<_> = spans.iter().map(|span| span.name.as_str()).collect();
    assert_eq!(names, ["chat small", "execute_tool calculator", "chat small", "invoke_agent loop"]);
    let (chat, tool, run) = (&spans[0], &spans[1], &spans[3]);
    assert!(spans[..3].iter().all(|span| (&span.trace_id, &span.parent_span_id) == (&run.trace_id, &run.span_id)));
    assert_eq!(chat.kind(), SpanKind::Client);
    for (span, key, value) in [
        (run, "gen_ai.conversation.id", json!("t")),
        (run, "gen_ai.usage.input_tokens", json!(30)),
        (run, "art.cost.usd", json!(0.044)),
        (chat, "art.cost.usd", json!(0.016)),
        (chat, "gen_ai.operation.name", json!("chat")),
        (chat, "gen_ai.provider.name", json!("gcp.gemini")),
        (chat, "gen_ai.usage.output_tokens", json!(3)),
        (chat, "gen_ai.response.finish_reasons", json!(["tool_calls"])),
        (tool, "gen_ai.tool.name", json!("calculator")),
    ] {
        assert_eq!(attribute(&span.attributes, key), value, "{key}");
    }
    let resource = traced.exported().resource_spans.remove(0).resource.unwrap();
    assert_eq!(attribute(&resource.attributes, "service.name"), "art");
    assert_eq!(traced.posts[0].headers["x-team"], "blue");
    for private in [QUESTION, ANSWER, "6 * 7", StrictProvider::API_KEY] {
        assert!(!traced.sent(private), "{private}");
    }
}

#[tokio::test]
async fn content_is_sent_when_asked_for() {
    let variables = [("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "True"), ("OTEL_SERVICE_NAME", "billing")];
    let traced = trace(calculation(), 200, &variables).await;

    let spans = traced.spans();
    let messages = |key| serde_json::from_str::<Value>(attribute(&spans[2].attributes, key).as_str().unwrap()).unwrap();
    let input = messages("gen_ai.input.messages");
    let [.., question, call, result] = &input.as_array().unwrap()[..] else { panic!("{input}") };
    assert_eq!(*question, json!({"role": "user", "parts": [{"type": "text", "content": QUESTION}]}));
    assert_eq!(call["parts"][0]["arguments"], json!({"expression": "6 * 7"}));
    assert_eq!(result["parts"][0]["type"], "tool_call_response");
    let output =
        json!([{"role": "assistant", "parts": [{"type": "text", "content": ANSWER}], "finish_reason": "stop"}]);
    assert_eq!(messages("gen_ai.output.messages"), output);
    assert_eq!(attribute(&spans[1].attributes, "gen_ai.tool.call.result"), "42");
    assert!(traced.sent("billing") && !traced.sent(StrictProvider::API_KEY));
}

#[tokio::test]
async fn a_failed_run_is_marked_with_the_kind_of_its_error() {
    let traced = trace([ScriptedReply::error(Error::new(ErrorKind::Auth, "no").with_status(401))], 200, &[]).await;

    assert_eq!((traced.output.status.code(), traced.spans().len()), (Some(1), 2));
    for span in traced.spans() {
        assert_eq!(attribute(&span.attributes, "error.type"), "auth");
        assert_eq!(span.status.unwrap().code(), StatusCode::Error);
    }
}

#[tokio::test]
async fn telemetry_that_is_off_or_broken_leaves_the_run_alone() {
    for (status, variable, posts, warnings) in [
        (200, ("OTEL_SDK_DISABLED", "true"), 0, 0),
        (200, ("OTEL_TRACES_EXPORTER", "none"), 0, 0),
        (200, ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), 0, 1),
        (400, ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"), 1, 1),
    ] {
        let Traced { output, posts: received } = trace(calculation(), status, &[variable]).await;
        assert!(output.status.success() && output.stdout.trim_ascii() == ANSWER.as_bytes(), "{output:?}");
        let warned = String::from_utf8_lossy(&output.stderr).lines().filter(|line| line.contains("spans")).count();
        assert_eq!((received.len(), warned), (posts, warnings), "{variable:?}: {output:?}");
    }
}
