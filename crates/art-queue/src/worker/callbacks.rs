//! Callbacks that are owed. Each stays in Redis, under a claim, until it is delivered or given up.

use std::{sync::Arc, time::Duration};

use art_core::Result;
use tokio::task::JoinSet;

use super::{
    backoff::Backoff,
    ledger::{HeldTicket, Reservation},
    shift::Shift,
};
use crate::scripts;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LARGEST_BATCH: usize = 64;

/// Sends the callback that `held` is the claim on, and ends that claim.
pub(super) async fn deliver(held: HeldTicket, job_id: Option<&str>, url: &str, result: &str) {
    let shift = &held.shift;
    if let Err(error) = shift.worker.notifier.call_back(url, result).await {
        tracing::warn!(job_id, %error, "gave up on the callback; the result is in Redis");
        shift.worker.counters.update(|stats| stats.failed_callbacks += 1);
    }
    shift.insist("noting a callback", shift.script(&scripts::CALLED_BACK).arg(held.ticket)).await;
}

/// Takes on the callbacks of dead workers, and of jobs that a client canceled.
pub(super) async fn adopt(shift: &Arc<Shift>, deliveries: &mut JoinSet<()>) {
    let mut backoff = Backoff::new(&shift.worker.health, "looking for callbacks");
    loop {
        while deliveries.try_join_next().is_some() {}
        match adopt_batch(shift, deliveries).await {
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

async fn adopt_batch(shift: &Arc<Shift>, deliveries: &mut JoinSet<()>) -> Result<usize> {
    let permits: Vec<_> = std::iter::from_fn(|| shift.worker.notifier.try_reserve()).take(LARGEST_BATCH).collect();
    if permits.is_empty() {
        return Ok(0);
    }
    let tickets = Reservation::new(shift, permits.len());
    let mut adopt = shift.script(&scripts::ADOPT_CALLBACKS);
    adopt.arg(tickets.first).arg(permits.len()).arg(shift.worker.settings.lease.as_millis() as u64);
    let callbacks: Vec<(String, String, String)> = shift.link.script(&adopt).await?;
    let adopted = callbacks.len();
    for ((ticket, permit), (job_id, url, result)) in (tickets.first..).zip(permits).zip(callbacks) {
        let held = HeldTicket::new(shift.clone(), ticket);
        deliveries.spawn(async move {
            deliver(held, Some(&job_id), &url, &result).await;
            drop(permit);
        });
    }
    Ok(adopted)
}
