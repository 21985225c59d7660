//! Storing results: in batches, under the claim, and for as long as it takes.

use std::{sync::Arc, time::Duration};

use art_core::Result;
use art_redis::Link;
use tokio::sync::{mpsc, oneshot};

use super::{backoff::Backoff, ledger::Ticket, lock, shift::Shift};
use crate::{JobKind, scripts};

const LARGEST_BATCH: usize = 64;
/// With this many other steps in hand, a result waits a moment for company. Round trips are most of a job's CPU time,
/// and results that are stored together free their places for one claim.
const BUSY: usize = 8;
const GATHER: Duration = Duration::from_millis(2);
/// So few that they travel in one packet, and Redis never stops between the two renames of a result.
const WAKES_PER_WRITE: usize = 4;

/// One job's arguments for `lua/finish.lua`.
pub(super) struct Entry {
    pub(super) list: &'static str,
    pub(super) result: Arc<str>,
    /// The log entry, or the thread of a suspended run.
    pub(super) detail: String,
    /// When a suspended run goes on unasked, in Unix milliseconds.
    pub(super) wakes_at: Option<u64>,
    /// Empty if there is none.
    pub(super) callback_url: String,
}

pub(super) struct Request {
    ticket: Ticket,
    entry: Entry,
    verdict: oneshot::Sender<Verdict>,
}

/// What became of a result, in the order of the script's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Stored,
    /// The claim had ended, so the job is another worker's.
    Lost,
    /// The run's suspension had been answered already, so it is back on the queue.
    Requeued,
    /// The step was canceled at the last moment, and its result must say so.
    Canceled,
}

pub(super) async fn store(shift: &Shift, ticket: Ticket, entry: Entry) -> Verdict {
    let (verdict, received) = oneshot::channel();
    // The publisher is gone only when the shift is over, and then the claim is given back.
    let _ = shift.results.send(Request { ticket, entry, verdict });
    received.await.unwrap_or(Verdict::Lost)
}

pub(super) async fn serve(shift: Arc<Shift>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let (link, mut batch) = (shift.link.fork(), Vec::new());
    let mut backoff = Backoff::new(&shift.worker.health, "storing results");
    while requests.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
        if lock(&shift.ledger).jobs(JobKind::Step) >= batch.len() + BUSY {
            tokio::time::sleep(GATHER).await;
            let room = LARGEST_BATCH - batch.len();
            batch.extend(std::iter::from_fn(|| requests.try_recv().ok()).take(room));
        }
        let replies = loop {
            match finish(&shift, &link, &batch).await {
                Ok(replies) => break replies,
                Err(error) => backoff.wait(&error).await,
            }
        };
        backoff.succeeded();
        let mut staged = Vec::new();
        let mut verdicts = Vec::new();
        for (request, (verdict, result_key)) in batch.drain(..).zip(replies) {
            staged.extend(result_key.map(|key| (request.ticket, key)));
            let known = [Verdict::Stored, Verdict::Lost, Verdict::Requeued, Verdict::Canceled];
            verdicts.push((request.verdict, known.get(verdict).copied().unwrap_or(Verdict::Lost)));
        }
        for results in staged.chunks(WAKES_PER_WRITE) {
            if let Err(error) = wake_clients(&shift, &link, results).await {
                tracing::warn!(%error, "results are stored, but clients that block on them were not woken");
                break;
            }
        }
        for (task, verdict) in verdicts {
            let _ = task.send(verdict);
        }
    }
}

async fn finish(shift: &Shift, link: &Link, batch: &[Request]) -> Result<Vec<(usize, Option<Vec<u8>>)>> {
    let mut finish = shift.script(&scripts::FINISH);
    finish.arg(shift.worker.settings.result_ttl.as_secs());
    for Request { ticket, entry, .. } in batch {
        let wakes_at = entry.wakes_at.map_or_else(|| "inf".to_owned(), |at| at.to_string());
        finish
            .arg(ticket)
            .arg(entry.list)
            .arg(&*entry.result)
            .arg(&entry.detail)
            .arg(wakes_at)
            .arg(&entry.callback_url);
    }
    link.script(&finish).await
}

/// Some of Savant's clients block on a list and others poll a string, under one key. Redis serves those that block
/// between two plain commands, but not inside a script or a transaction. So the key is a list for one command.
async fn wake_clients(shift: &Shift, link: &Link, results: &[(Ticket, Vec<u8>)]) -> Result<()> {
    let mut renames = redis::pipe();
    for (ticket, result_key) in results {
        let staged = shift.worker.settings.queue.keys.named(&format!("staged:{}:{ticket}", shift.holder));
        renames.cmd("RENAME").arg(format!("{staged}:list")).arg(result_key).cmd("RENAME").arg(staged).arg(result_key);
    }
    link.pipeline(&renames).await
}
