//! Logs are JSON lines on standard output, as Savant's worker writes them, filtered by `RUST_LOG`.
//!
//! Each destination has a queue and a thread of its own, so that one which nobody reads stops nothing.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    fs::File,
    io::{self, Write},
    panic,
    path::Path,
    sync::mpsc,
    thread,
    time::Duration,
};

use art_core::Result;
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    Layer,
    fmt::writer::{BoxMakeWriter, MakeWriterExt},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

const DEFAULT_FILTER: &str = "warn,art_queue=info,art_worker=info";
const QUEUED_LINES: usize = 10_000;
const REPORT_DROPS_EVERY: Duration = Duration::from_secs(5);
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

/// The worker's output. Dropping it writes what is still queued.
pub(crate) struct Logs {
    stderr: NonBlocking,
    guards: Vec<WorkerGuard>,
}

impl Logs {
    /// Takes over the report of a panic too: standard error is often the same pipe as standard output.
    pub(crate) fn new() -> Self {
        let (stderr, guard) = queue_for(io::stderr());
        let of_panics = stderr.clone();
        panic::set_hook(Box::new(move |panic| {
            write_line(&of_panics, &panic.to_string());
            let backtrace = Backtrace::capture();
            if backtrace.status() == BacktraceStatus::Captured {
                write_line(&of_panics, &backtrace.to_string());
            }
        }));
        Self { stderr, guards: vec![guard] }
    }

    /// `file` gets the same lines.
    pub(crate) fn start(&mut self, file: Option<&str>) -> Result<()> {
        let stdout = self.add("standard output", io::stdout());
        let writer = match file {
            None => BoxMakeWriter::new(stdout),
            Some(path) => {
                let unwritable = |error| crate::invalid(format!("REASONING_LOG_FILE: cannot write {path}: {error}"));
                BoxMakeWriter::new(stdout.and(self.add("the log file", open(Path::new(path)).map_err(unwritable)?)))
            }
        };
        let filter = crate::log_filter::from_environment(DEFAULT_FILTER);
        let lines =
            tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_span_list(false);
        let lines = lines.log_internal_errors(false).with_writer(writer);
        let registry = tracing_subscriber::registry();
        #[cfg(feature = "otlp")]
        let registry = registry.with(crate::otlp::layer());
        registry.with(lines.with_filter(filter)).init();
        Ok(())
    }

    pub(crate) fn write_to_stderr(&self, line: &str) {
        write_line(&self.stderr, line);
    }

    fn add(&mut self, name: &'static str, destination: impl Write + Send + 'static) -> NonBlocking {
        let (queue, guard) = queue_for(destination);
        self.guards.push(guard);
        tokio::spawn(report_drops(name, queue.error_counter()));
        queue
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        // A guard whose queue is full prints to standard output, and would hang with it.
        let (flushing, all_flushed) = mpsc::channel::<()>();
        for guard in self.guards.drain(..) {
            let flushing = flushing.clone();
            thread::spawn(move || drop((guard, flushing)));
        }
        drop(flushing);
        let _ = all_flushed.recv_timeout(FLUSH_PATIENCE);
    }
}

fn queue_for(destination: impl Write + Send + 'static) -> (NonBlocking, WorkerGuard) {
    NonBlockingBuilder::default().lossy(true).buffered_lines_limit(QUEUED_LINES).finish(destination)
}

fn write_line(queue: &NonBlocking, line: &str) {
    // A lossy queue never fails.
    let _ = queue.clone().write_all(format!("{line}\n").as_bytes());
}

/// A report that is itself dropped raises the count, so it is repeated until one gets through.
async fn report_drops(destination: &'static str, counter: ErrorCounter) {
    let mut reported = 0;
    loop {
        tokio::time::sleep(REPORT_DROPS_EVERY).await;
        let dropped_lines = counter.dropped_lines();
        if dropped_lines > reported {
            tracing::warn!(dropped_lines, "log lines were dropped, because {destination} did not take them");
            reported = dropped_lines;
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    File::options().create(true).append(true).open(path)
}
