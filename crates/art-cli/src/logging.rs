//! Logs go to standard error, filtered by `RUST_LOG`.

#[path = "log_filter.rs"]
mod log_filter;
#[cfg(feature = "otlp")]
#[path = "otlp.rs"]
mod otlp;

use tracing_subscriber::{Layer, layer::SubscriberExt, util::SubscriberInitExt};

/// `default` applies when `RUST_LOG` is unset.
pub(crate) fn start(default: &str) {
    let filter = log_filter::from_environment(default);
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(console::colors_enabled_stderr());
    let registry = tracing_subscriber::registry();
    #[cfg(feature = "otlp")]
    let registry = registry.with(otlp::layer());
    registry.with(lines.with_filter(filter)).init();
}

/// Sends what has not been exported yet. Call it before the process ends.
pub(crate) fn finish() {
    #[cfg(feature = "otlp")]
    otlp::flush();
}
