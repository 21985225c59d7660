//! Claiming jobs from one queue, as many as can start at once.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use art_core::Result;
use art_redis::Link;
use serde_json::json;
use tokio::{task::JoinSet, time::timeout};

use super::{
    backoff::Backoff,
    ledger::Reservation,
    lock,
    session::Session,
    task::{Claim, Task},
};
use crate::{JobKind, scripts};

const BLOCK_SECS: u32 = 1;
const LARGEST_BATCH: usize = 64;
/// Redis cannot block on a list that has jobs, and others may arrive behind those that wait for a busy provider.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

type Row = (Vec<u8>, Vec<u8>, usize, String, u32, bool, bool);

pub(super) struct Intake {
    session: Arc<Session>,
    kind: JobKind,
    link: Link,
    /// The providers that fill up before the worker does.
    limits: BTreeMap<String, usize>,
    script_settings: String,
}

/// What a claim left in the queue.
#[derive(Clone, Copy, PartialEq)]
enum LeftInQueue {
    Nothing,
    More,
    /// Only jobs that cannot start here yet.
    OnlyWaiting,
}

impl Intake {
    pub(super) fn new(session: Arc<Session>, kind: JobKind) -> Self {
        let settings = &session.worker.settings;
        let mut limits = settings.models.max_parallel.clone();
        limits.retain(|_, limit| *limit < settings.concurrency);
        let agents = settings.team.iter().flat_map(|team| team.names().filter_map(|name| team.agent(name).ok()));
        let providers_of_agents: BTreeMap<_, _> =
            agents.filter_map(|it| Some((it.name()?.to_owned(), it.model().provider_name().to_owned()))).collect();
        let script_settings = json!({
            "lease_ms": settings.lease.as_millis() as u64,
            "max_bytes": settings.max_job_bytes,
            "max_attempts": settings.max_attempts,
            "default": settings.models.default.provider_name(),
            "agents": providers_of_agents,
            "routes": settings.models.routes,
        });
        Self { link: session.link.fork(), kind, limits, script_settings: script_settings.to_string(), session }
    }

    pub(super) async fn run(self, tasks: &mut JoinSet<()>) {
        let freed = &self.session.freed[self.kind as usize];
        let mut backoff = Backoff::new(&self.session.worker.health, "claiming jobs");
        // The first request, and the first after a failure, does not block: only it can load the script.
        let mut may_block = false;
        loop {
            while tasks.try_join_next().is_some() {}
            let free =
                self.session.worker.settings.concurrency.saturating_sub(lock(&self.session.ledger).jobs(self.kind));
            if free == 0 {
                freed.notified().await;
                continue;
            }
            let left = self.claim(free.min(LARGEST_BATCH), may_block, tasks).await;
            may_block = left == Ok(LeftInQueue::Nothing);
            match left {
                Ok(left) => {
                    backoff.succeeded();
                    if left == LeftInQueue::OnlyWaiting {
                        let _ = timeout(LOOK_AGAIN, freed.notified()).await;
                    }
                }
                Err(error) => backoff.wait(&error).await,
            }
        }
    }

    /// Claims and starts up to `wanted` jobs.
    async fn claim(&self, wanted: usize, may_block: bool, tasks: &mut JoinSet<()>) -> Result<LeftInQueue> {
        let tickets = Reservation::new(&self.session, wanted);
        let first = tickets.first;
        let room = lock(&self.session.ledger).room(self.kind, &self.limits);
        let mut claim = self.session.script(&scripts::CLAIM);
        claim.arg(self.kind.queue()).arg(first).arg(wanted).arg(json!(room).to_string()).arg(&self.script_settings);
        let (left, rows): (usize, Vec<Row>) = if may_block {
            let queue = self.session.worker.settings.queue.keys.queue(self.kind);
            let mut both = redis::pipe();
            both.cmd("BLMOVE")
                .arg(&queue)
                .arg(format!("{queue}:taken"))
                .arg(&["LEFT", "RIGHT"])
                .arg(BLOCK_SECS)
                .ignore();
            self.link.pipeline::<(_,)>(both.invoke_script(&claim)).await?.0
        } else {
            self.link.script(&claim).await?
        };
        for (ticket, (id, body, size, provider, deaths, has_meta, is_canceled)) in (first..).zip(rows) {
            let id = (!id.is_empty()).then(|| String::from_utf8_lossy(&id).into_owned());
            let claim = Claim { id, body, size, deaths, has_meta, is_canceled };
            tasks.spawn(Task::new(&self.session, ticket, self.kind, provider).run(claim));
        }
        Ok(match left {
            0 => LeftInQueue::Nothing,
            2 => LeftInQueue::OnlyWaiting,
            _ => LeftInQueue::More,
        })
    }
}
