//! Callbacks that are owed. Each stays in Redis, under a claim, until it is delivered or given up.

use std::{sync::Arc, time::Duration};

use art_core::Result;
use tokio::task::JoinSet;

use super::{
    backoff::Backoff,
    ledger::{HeldTicket, Reservation},
    session::Session,
};
use crate::scripts;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LARGEST_BATCH: usize = 64;

/// Sends the callback that `held` is the claim on, and ends that claim.
pub(super) async fn deliver(held: HeldTicket, job_id: Option<&str>, url: &str, result: &str) {
    let session = &held.session;
    if let Err(error) = session.worker.notifier.call_back(url, result).await {
        tracing::warn!(job_id, %error, "gave up on the callback; the result is in Redis");
        session.worker.counters.update(|stats| stats.failed_callbacks += 1);
    }
    session.run_with_retries("noting a callback", session.script(&scripts::CALLED_BACK).arg(held.ticket)).await;
}

/// Takes on the callbacks of dead workers, and of jobs that a client canceled.
pub(super) async fn adopt(session: &Arc<Session>, deliveries: &mut JoinSet<()>) {
    let mut backoff = Backoff::new(&session.worker.health, "looking for callbacks");
    loop {
        while deliveries.try_join_next().is_some() {}
        match adopt_batch(session, deliveries).await {
            Ok(adopted) => {
                backoff.succeeded();
                if adopted < LARGEST_BATCH {
                    tokio::time::sleep(LOOK_EVERY).await;
                }
            }
            Err(error) => backoff.wait(&error).await,
        }
    }
}

async fn adopt_batch(session: &Arc<Session>, deliveries: &mut JoinSet<()>) -> Result<usize> {
    let permits: Vec<_> = std::iter::from_fn(|| session.worker.notifier.try_reserve()).take(LARGEST_BATCH).collect();
    if permits.is_empty() {
        return Ok(0);
    }
    let tickets = Reservation::new(session, permits.len());
    let mut adopt = session.script(&scripts::ADOPT_CALLBACKS);
    adopt.arg(tickets.first).arg(permits.len()).arg(session.worker.settings.lease.as_millis() as u64);
    let callbacks: Vec<(String, String, String)> = session.link.script(&adopt).await?;
    let adopted = callbacks.len();
    for ((ticket, permit), (job_id, url, result)) in (tickets.first..).zip(permits).zip(callbacks) {
        let held = HeldTicket::new(session.clone(), ticket);
        deliveries.spawn(async move {
            deliver(held, Some(&job_id), &url, &result).await;
            drop(permit);
        });
    }
    Ok(adopted)
}
