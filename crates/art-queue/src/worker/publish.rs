//! Storing results: in batches, under the claim, and for as long as it takes.

use std::{sync::Arc, time::Duration};

use art_core::Result;
use art_redis::Link;
use tokio::sync::{mpsc, oneshot};

use super::{backoff::Backoff, ledger::Ticket, lock, session::Session};
use crate::{JobKind, scripts};

const LARGEST_BATCH: usize = 64;
/// With this many other steps in hand, a result waits a moment for theirs. Round trips are most of a job's CPU time,
/// and results that are stored together free their places for one claim.
const BUSY: usize = 8;
const GATHER: Duration = Duration::from_millis(2);
/// So few that they travel in one packet, and Redis never stops between the two renames of a result.
const WAKES_PER_WRITE: usize = 4;

/// One job's arguments for `lua/finish.lua`.
pub(super) struct FinishArguments {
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
    entry: FinishArguments,
    verdict: oneshot::Sender<Verdict>,
}

/// What became of a result.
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

impl Verdict {
    fn from_script(number: usize) -> Self {
        match number {
            0 => Self::Stored,
            2 => Self::Requeued,
            3 => Self::Canceled,
            _ => Self::Lost,
        }
    }
}

pub(super) async fn store(session: &Session, ticket: Ticket, entry: FinishArguments) -> Verdict {
    let (verdict, received) = oneshot::channel();
    // The publisher is gone only when the session is over, and then the claim is given back.
    let _ = session.results.send(Request { ticket, entry, verdict });
    received.await.unwrap_or(Verdict::Lost)
}

pub(super) async fn serve(session: Arc<Session>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let link = session.link.fork();
    let mut batch = Vec::new();
    let mut backoff = Backoff::new(&session.worker.health, "storing results");
    while requests.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
        if lock(&session.ledger).jobs(JobKind::Step) >= batch.len() + BUSY {
            tokio::time::sleep(GATHER).await;
            let room = LARGEST_BATCH - batch.len();
            batch.extend(std::iter::from_fn(|| requests.try_recv().ok()).take(room));
        }
        let replies = loop {
            match finish(&session, &link, &batch).await {
                Ok(replies) => break replies,
                Err(error) => backoff.wait(&error).await,
            }
        };
        backoff.succeeded();
        let mut staged = Vec::new();
        let mut verdicts = Vec::new();
        for (request, (verdict, result_key)) in batch.drain(..).zip(replies) {
            staged.extend(result_key.map(|key| (request.ticket, key)));
            verdicts.push((request.verdict, Verdict::from_script(verdict)));
        }
        for results in staged.chunks(WAKES_PER_WRITE) {
            if let Err(error) = wake_clients(&session, &link, results).await {
                tracing::warn!(%error, "results are stored, but clients that block on them were not woken");
                break;
            }
        }
        for (task, verdict) in verdicts {
            let _ = task.send(verdict);
        }
    }
}

async fn finish(session: &Session, link: &Link, batch: &[Request]) -> Result<Vec<(usize, Option<Vec<u8>>)>> {
    let mut finish = session.script(&scripts::FINISH);
    finish.arg(session.worker.settings.result_ttl.as_secs());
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
async fn wake_clients(session: &Session, link: &Link, results: &[(Ticket, Vec<u8>)]) -> Result<()> {
    let mut renames = redis::pipe();
    for (ticket, result_key) in results {
        let staged = session.worker.settings.queue.keys.named(&format!("staged:{}:{ticket}", session.holder));
        renames.cmd("RENAME").arg(format!("{staged}:list")).arg(result_key).cmd("RENAME").arg(staged).arg(result_key);
    }
    link.pipeline(&renames).await
}
