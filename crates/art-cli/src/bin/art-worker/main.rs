//! The `art-worker` command.

mod args;
#[path = "../../log_filter.rs"]
mod log_filter;
mod logs;
mod monitor;
#[cfg(feature = "otlp")]
#[path = "../../otlp.rs"]
mod otlp;
mod signals;

use art_core::{Error, ErrorKind, Result};
use art_runtime::Runtime;
use clap::Parser;

use crate::{args::Args, logs::Logs};

/// One thread does the most jobs for its CPU time. For more cores, start more workers.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut logs = Logs::new();
    let status = work(Args::parse(), &mut logs).await.map_or_else(|error| report(&error, &logs), |()| 0);
    #[cfg(feature = "otlp")]
    otlp::flush();
    drop(logs);
    // Not by returning: the runtime would wait for the thread of a tool or model that was cut off.
    std::process::exit(status);
}

async fn work(args: Args, logs: &mut Logs) -> Result<()> {
    let config = args.config()?;
    logs.start(config.variable("REASONING_LOG_FILE"))?;
    if config.store.is_some() {
        tracing::warn!("`store` does not hold for a worker, whose threads stay in Redis with its queue");
    }
    let stop = signals::listen()?;
    let concurrency = config.queue.concurrency.unwrap_or(args::CONCURRENCY);
    let runtime = Runtime::builder(config).max_parallel(concurrency.get()).build()?;
    let directory = std::env::current_dir().map_err(|error| invalid(format!("no working directory: {error}")))?;
    let (worker, toolbox) = runtime.team_worker(&directory).await?;
    toolbox.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let worker = worker.concurrency(concurrency.get()).build()?;
    if let Some(address) = args.metrics_listen {
        monitor::start(address, &runtime, &worker).await?;
    }
    let outcome = worker.run(&stop).await;
    toolbox.close().await;
    outcome
}

fn report(error: &Error, logs: &Logs) -> i32 {
    logs.write_to_stderr(&format!("error: {error}"));
    if matches!(error.kind(), ErrorKind::InvalidConfig | ErrorKind::UnknownProvider | ErrorKind::Auth) { 2 } else { 1 }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidConfig, message)
}
