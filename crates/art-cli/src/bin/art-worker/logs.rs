//! Logs are JSON lines on standard output, as Savant's worker writes them, filtered by `RUST_LOG`.

use std::{fs::File, io, path::Path, sync::Arc};

use art_core::Result;
use tracing_subscriber::{
    Layer,
    fmt::writer::{BoxMakeWriter, MakeWriterExt},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

const DEFAULT_FILTER: &str = "warn,art_queue=info,art_worker=info";

/// `file` gets the same lines.
pub(crate) fn start(file: Option<&str>) -> Result<()> {
    let writer = match file {
        None => BoxMakeWriter::new(io::stdout),
        Some(path) => {
            let unwritable = |error| crate::invalid(format!("REASONING_LOG_FILE: cannot write {path}: {error}"));
            BoxMakeWriter::new(io::stdout.and(Arc::new(open(Path::new(path)).map_err(unwritable)?)))
        }
    };
    let filter = crate::log_filter::from_environment(DEFAULT_FILTER);
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_span_list(false);
    // A log that cannot be written must not stop the work.
    let lines = lines.log_internal_errors(false).with_writer(writer);
    let registry = tracing_subscriber::registry();
    #[cfg(feature = "otlp")]
    let registry = registry.with(crate::otlp::layer());
    registry.with(lines.with_filter(filter)).init();
    Ok(())
}

fn open(path: &Path) -> io::Result<File> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    File::options().create(true).append(true).open(path)
}
