//! Keeping the lease, whatever the jobs are doing, and telling them when they are canceled or lost.

use std::{sync::Arc, time::Duration};

use art_core::{Result, journal::Timestamp};
use tokio::time::{Instant, sleep};

use super::{backoff::Backoff, ledger::Ticket, lock, session::Session};
use crate::scripts;

/// A cancellation is noticed within this time.
const TICK: Duration = Duration::from_millis(200);
const LONGEST_BEAT: Duration = Duration::from_secs(1);

pub(super) async fn keep(session: Arc<Session>, after_outage: bool) {
    let lease = session.worker.settings.lease;
    let beat = LONGEST_BEAT.min(lease / 5);
    let mut backoff = Backoff::new(&session.worker.health, "the heartbeat");
    let mut last_beat = None::<Instant>;
    // When Redis has been away, every lease has run out. Living workers get that long again to renew theirs.
    let mut reap_from = Instant::now() + if after_outage { lease } else { Duration::ZERO };
    loop {
        let silence = last_beat.map(|at| at.elapsed());
        if silence.is_some_and(|silence| silence > lease * 3 / 4) {
            reap_from = Instant::now() + lease;
        }
        let is_due = silence.is_none_or(|silence| silence >= beat);
        let round = async {
            if is_due {
                let sent = Instant::now();
                heartbeat(&session, sent >= reap_from).await?;
                last_beat = Some(sent);
                session.worker.health.set_last_beat(last_beat);
            }
            audit(&session, is_due).await
        };
        match round.await {
            Ok(()) => {
                backoff.succeeded();
                sleep(TICK).await;
            }
            Err(error) => {
                backoff.wait(&error).await;
                reap_from = Instant::now() + lease;
            }
        }
    }
}

async fn heartbeat(session: &Session, may_reap: bool) -> Result<()> {
    let seconds = format!("{:.3}", Timestamp::now().as_millis() as f64 / 1000.0);
    let mut beat = session.script(&scripts::HEARTBEAT);
    beat.arg(session.worker.settings.lease.as_millis() as u64).arg(may_reap).arg(seconds);
    let requeued: u64 = session.link.script(&beat).await?;
    if requeued > 0 {
        tracing::warn!(requeued, "requeued the jobs of a worker whose lease had ended");
        session.worker.counters.update(|stats| stats.requeued += requeued);
    }
    Ok(())
}

async fn audit(session: &Session, even_if_idle: bool) -> Result<()> {
    let (tickets, first_unsettled) = {
        let ledger = lock(&session.ledger);
        (ledger.tickets(), ledger.first_unsettled())
    };
    if tickets.is_empty() && !even_if_idle {
        return Ok(());
    }
    let mut audit = session.script(&scripts::AUDIT);
    let (lost, canceled): (Vec<Ticket>, Vec<Ticket>) =
        session.link.script(audit.arg(first_unsettled).arg(tickets)).await?;
    let ledger = lock(&session.ledger);
    for signals in lost.into_iter().filter_map(|ticket| ledger.signals(ticket)) {
        signals.lost.cancel();
    }
    for signals in canceled.into_iter().filter_map(|ticket| ledger.signals(ticket)) {
        signals.cancel.cancel();
    }
    Ok(())
}
