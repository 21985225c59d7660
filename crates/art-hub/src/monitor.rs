//! `/healthz` and `/metrics` alone, for a process that has no pages.

use std::{fmt, net::SocketAddr, pin::Pin, sync::Arc};

use art_core::Result;
use axum::{Json, Router, extract::State, http::StatusCode, response::IntoResponse, routing::get};
use serde_json::json;

use crate::{Access, Metrics, Server, respond::in_time, server::guarded};

type Source<T> = Box<dyn Fn() -> Pin<Box<dyn Future<Output = T> + Send>> + Send + Sync>;

/// Serves `/healthz` and Prometheus's `/metrics` for a worker.
///
/// ```no_run
/// use art_hub::{Access, Metrics, Monitor};
///
/// # async fn example() -> art_core::Result<()> {
/// let monitor = Monitor::new(|| async {
///     let mut metrics = Metrics::new();
///     metrics.gauge("jobs_running", "Jobs in hand.", &[], 2.0);
///     metrics
/// });
/// let server = monitor.bind(([127, 0, 0, 1], 9464).into(), Access::new()).await?;
/// server.serve(&art_core::CancelToken::new()).await
/// # }
/// ```
pub struct Monitor {
    metrics: Source<Metrics>,
    health: Source<Result<()>>,
}

impl Monitor {
    /// A monitor that calls `metrics` at every scrape, and is always healthy.
    pub fn new<F>(metrics: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Metrics> + Send + 'static,
    {
        Self { metrics: Box::new(move || Box::pin(metrics())), health: Box::new(|| Box::pin(async { Ok(()) })) }
    }

    /// Makes `/healthz` answer 503 while `check` fails. That route needs no token, so it gives only the error's kind.
    pub fn with_health<F>(self, check: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self { health: Box::new(move || Box::pin(check())), ..self }
    }

    /// Takes the port. An address other than loopback is refused unless `access` has a token.
    pub async fn bind(self, address: SocketAddr, access: Access) -> Result<Server> {
        let routes = Router::new().route("/healthz", get(health)).route("/metrics", get(metrics));
        let access = Arc::new(access);
        Server::bind(address, &access, guarded(routes.with_state(Arc::new(self)), &access)).await
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Monitor(..)")
    }
}

async fn health(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    match in_time((monitor.health)()).await {
        Ok(()) => (StatusCode::OK, Json(json!({"status": "ok"}))),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "down", "cause": error.kind()}))),
    }
}

async fn metrics(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    (monitor.metrics)().await.to_response()
}
