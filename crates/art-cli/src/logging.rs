//! Logs go to standard error, filtered by `RUST_LOG`.

use tracing_subscriber::{EnvFilter, Layer, layer::SubscriberExt, util::SubscriberInitExt};

/// `default` applies when `RUST_LOG` is unset.
pub(crate) fn start(default: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(console::colors_enabled_stderr());
    tracing_subscriber::registry().with(lines.with_filter(filter)).init();
}
