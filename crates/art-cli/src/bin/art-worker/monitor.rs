//! `/healthz` and `/metrics`.

use std::{net::SocketAddr, time::Duration};

use art_core::{CancelToken, Result};
use art_hub::{Access, Metrics, Monitor};
use art_queue::{Client, Worker};
use art_runtime::Runtime;

const TOKEN: &str = "ART_HUB_TOKEN";
/// A scrape has the worker's own numbers even while Redis hangs.
const REDIS_PATIENCE: Duration = Duration::from_secs(2);

/// Takes the port, and serves until the process ends.
pub(crate) async fn start(address: SocketAddr, runtime: &Runtime, worker: &Worker) -> Result<()> {
    let queue = runtime.config().queue_client()?;
    let mut access = Access::new();
    match runtime.config().variable(TOKEN) {
        Some(token) => access = access.with_token(token),
        None if std::env::var_os(TOKEN).is_some() => tracing::warn!("{TOKEN} is empty, so /metrics asks for no token"),
        None => {}
    }
    let sources = (queue, runtime.clone(), worker.clone());
    let worker = worker.clone();
    let monitor =
        Monitor::new(move || measure(sources.clone())).with_health(move || std::future::ready(worker.health()));
    let server = monitor.bind(address, access).await?;
    tracing::info!(address = %server.address(), "serving /healthz and /metrics");
    tokio::spawn(async {
        if let Err(error) = server.serve(&CancelToken::new()).await {
            tracing::warn!(%error, "/healthz and /metrics are no longer served");
        }
    });
    Ok(())
}

async fn measure((queue, runtime, worker): (Client, Runtime, Worker)) -> Metrics {
    let mut metrics = Metrics::new();
    let depths = tokio::time::timeout(REDIS_PATIENCE, queue.depths()).await.ok().and_then(Result::ok);
    metrics.gauge("art_queue_up", "Whether the queue's Redis answers.", &[], depths.is_some().into());
    if let Some(depths) = &depths {
        metrics.queue_depths(depths);
    }
    metrics.worker_stats(&worker.stats());
    for pool in runtime.manager().stats() {
        let provider = &[("provider", pool.name.as_str())];
        metrics.gauge("art_pool_active_calls", "Model calls that have a slot.", provider, pool.active as f64);
        metrics.gauge("art_pool_waiting_calls", "Model calls that wait for a slot.", provider, pool.waiting as f64);
        metrics.counter("art_pool_waits_total", "Waits for a slot that have ended.", provider, pool.waits as f64);
        metrics.counter("art_pool_wait_seconds_total", "Time spent in them.", provider, pool.wait_time.as_secs_f64());
    }
    metrics
}
