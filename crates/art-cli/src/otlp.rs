//! Sends the spans of runs to an OpenTelemetry collector, as the standard `OTEL_*` variables ask.

use std::{
    sync::{Once, OnceLock},
    time::Duration,
};

use opentelemetry::{Array, StringValue, Value, trace::TracerProvider};
use opentelemetry_otlp::OTEL_EXPORTER_OTLP_PROTOCOL_HTTP_PROTOBUF as PROTOCOL;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tokio::runtime::Runtime;
use tracing_subscriber::{
    Layer, Registry,
    filter::{LevelFilter, filter_fn},
};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// The layer that exports, if a collector is named. Trouble with telemetry is told, and never stops the work.
pub(crate) fn layer() -> Option<impl Layer<Registry>> {
    if !is_wanted() {
        return None;
    }
    let provider = provider().inspect_err(|error| eprintln!("warning: no spans will be exported: {error}")).ok()?;
    let tracer = PROVIDER.get_or_init(|| provider).tracer("art");
    let layer = tracing_opentelemetry::layer().with_tracer(tracer);
    let layer = layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
    // Log lines stay behind: they may quote a prompt.
    let only_gen_ai = filter_fn(|what| what.is_span() && what.fields().field("gen_ai.operation.name").is_some());
    Some(layer.with_filter(only_gen_ai.with_max_level_hint(LevelFilter::INFO)))
}

/// Sends the spans that are still waiting.
pub(crate) fn flush() {
    if let Some(Err(error)) = PROVIDER.get().map(|provider| provider.shutdown_with_timeout(FLUSH_TIMEOUT)) {
        warn_once(&error);
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// An exporter's setting: the one for traces, else the one for every signal.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn is_wanted() -> bool {
    let is_named = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => setting("ENDPOINT").is_some(),
    };
    is_named && variable("OTEL_SDK_DISABLED").as_deref() != Some("true")
}

fn provider() -> Result<SdkTracerProvider, Box<dyn std::error::Error>> {
    if let Some(other) = setting("PROTOCOL").filter(|protocol| protocol != PROTOCOL) {
        return Err(format!("OTEL_EXPORTER_OTLP_PROTOCOL is {other}, and ART speaks only {PROTOCOL}").into());
    }
    let otlp = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
    let resource =
        if is_named { Resource::builder() } else { Resource::builder().with_service_name(env!("CARGO_BIN_NAME")) };
    Ok(SdkTracerProvider::builder()
        .with_resource(resource.build())
        .with_batch_exporter(Exporter { otlp, runtime })
        .build())
}

fn warn_once(error: &impl std::fmt::Display) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| eprintln!("warning: spans could not be exported; check OTEL_EXPORTER_OTLP_ENDPOINT: {error}"));
}

/// Has its own runtime: the SDK exports from a plain thread, even while the program's runtime is blocked on it.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    runtime: Runtime,
}

impl SpanExporter for Exporter {
    async fn export(&self, mut batch: Vec<SpanData>) -> OTelSdkResult {
        batch.iter_mut().for_each(restore_lists);
        self.runtime.block_on(self.otlp.export(batch)).inspect_err(warn_once)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

/// The conventions want a list here, which `tracing` could carry only as JSON text.
fn restore_lists(span: &mut SpanData) {
    for attribute in span.attributes.iter_mut().filter(|it| it.key.as_str() == "gen_ai.response.finish_reasons") {
        if let Ok(reasons) = serde_json::from_str::<Vec<String>>(&attribute.value.as_str()) {
            attribute.value = Value::Array(Array::String(reasons.into_iter().map(StringValue::from).collect()));
        }
    }
}
