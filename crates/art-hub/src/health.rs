//! The hub's own `/healthz` and `/metrics`.

use std::sync::Arc;

use art_core::{
    Result,
    journal::{Journal, ThreadQuery},
};
use art_queue::Client;
use axum::{Json, extract::State, response::IntoResponse};
use serde_json::json;

use crate::{Hub, Metrics, respond::in_time};

async fn answers(journal: &dyn Journal) -> bool {
    in_time(journal.list(&ThreadQuery::page(0, 1))).await.is_ok()
}

/// Always 200: a hub whose stores are down still serves, and restarting it would mend nothing.
pub(crate) async fn check() -> impl IntoResponse {
    Json(json!({"status": "ok"}))
}

pub(crate) async fn metrics(State(hub): State<Arc<Hub>>) -> impl IntoResponse {
    let mut metrics = Metrics::new();
    for (name, journal) in &hub.journals {
        let up = answers(journal).await;
        metrics.gauge("art_journal_up", "Whether the journal answers.", &[("journal", name)], up.into());
    }
    if let Some(queue) = &hub.queue {
        let up = in_time(measure(queue, &mut metrics)).await.is_ok();
        metrics.gauge("art_queue_up", "Whether the queue's Redis answers.", &[], up.into());
    }
    metrics.to_response()
}

async fn measure(queue: &Client, metrics: &mut Metrics) -> Result<()> {
    metrics.queue_depths(&queue.depths().await?);
    let workers = queue.workers().await?;
    for (state, alive) in [("alive", true), ("dead", false)] {
        let count = workers.iter().filter(|worker| worker.alive == alive).count();
        metrics.gauge("art_workers", "Registered workers.", &[("state", state)], count as f64);
    }
    Ok(())
}
