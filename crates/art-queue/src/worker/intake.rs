//! Claiming jobs from one queue, as many as can start at once.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use art_core::Result;
use art_redis::Link;
use serde_json::json;
use tokio::{task::JoinSet, time::timeout};

use super::{backoff::Backoff, ledger::Reservation, lock, shift::Shift, task::Task};
use crate::{JobKind, scripts};

const BLOCK_SECS: u32 = 1;
const LARGEST_BATCH: usize = 64;
/// Redis cannot block on a list that has jobs, and others may arrive behind those that wait for a busy provider.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// A job as `lua/claim.lua` returns it.
pub(super) struct Claim {
    pub(super) id: Option<String>,
    /// The job or, if it is oversized or out of attempts, just enough of it to report that.
    pub(super) body: Vec<u8>,
    pub(super) size: usize,
    pub(super) deaths: u32,
    pub(super) has_meta: bool,
    pub(super) is_canceled: bool,
}

type Row = (Vec<u8>, Vec<u8>, usize, String, u32, bool, bool);

pub(super) struct Intake {
    shift: Arc<Shift>,
    kind: JobKind,
    link: Link,
    /// The providers that fill up before the worker does.
    limits: BTreeMap<String, usize>,
    script_settings: String,
}

/// What a claim left in the queue, in the order of the script's numbers.
#[derive(Clone, Copy, PartialEq)]
enum Left {
    Nothing,
    More,
    /// Only jobs that cannot start here yet.
    OnlyWaiting,
}

impl Intake {
    pub(super) fn new(shift: Arc<Shift>, kind: JobKind) -> Self {
        let settings = &shift.worker.settings;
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
        Self { link: shift.link.fork(), kind, limits, script_settings: script_settings.to_string(), shift }
    }

    pub(super) async fn run(self, tasks: &mut JoinSet<()>) {
        let freed = &self.shift.freed[self.kind as usize];
        let mut backoff = Backoff::new(&self.shift.worker.health, "claiming jobs");
        // The first request, and the first after a failure, does not block: only it can load the script.
        let mut may_block = false;
        loop {
            while tasks.try_join_next().is_some() {}
            let free = self.shift.worker.settings.concurrency.saturating_sub(lock(&self.shift.ledger).jobs(self.kind));
            if free == 0 {
                freed.notified().await;
                continue;
            }
            let left = self.claim(free.min(LARGEST_BATCH), may_block, tasks).await;
            may_block = left == Ok(Left::Nothing);
            match left {
                Ok(left) => {
                    backoff.succeeded();
                    if left == Left::OnlyWaiting {
                        let _ = timeout(LOOK_AGAIN, freed.notified()).await;
                    }
                }
                Err(error) => backoff.wait(&error).await,
            }
        }
    }

    /// Claims and starts up to `wanted` jobs.
    async fn claim(&self, wanted: usize, may_block: bool, tasks: &mut JoinSet<()>) -> Result<Left> {
        let tickets = Reservation::new(&self.shift, wanted);
        let (first, room) = (tickets.first, lock(&self.shift.ledger).room(self.kind, &self.limits));
        let mut claim = self.shift.script(&scripts::CLAIM);
        claim.arg(self.kind.queue()).arg(first).arg(wanted).arg(json!(room).to_string()).arg(&self.script_settings);
        let (left, rows): (usize, Vec<Row>) = if may_block {
            let queue = self.shift.worker.settings.queue.keys.queue(self.kind);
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
            tasks.spawn(Task::new(&self.shift, ticket, self.kind, provider).run(claim));
        }
        Ok([Left::Nothing, Left::More, Left::OnlyWaiting].get(left).copied().unwrap_or(Left::More))
    }
}
