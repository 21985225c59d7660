//! Listing workers.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use art_core::{Result, journal::Timestamp};
use redis::cmd;

use super::{Client, WorkerInfo, views::from_unix_seconds};
use crate::keys;

/// Savant's hub counts a worker as alive for this long after it was last seen.
const ALIVE_FOR: Duration = Duration::from_secs(60);
const LISTED_WHILE_DEAD_FOR: Duration = Duration::from_secs(3600);

impl Client {
    /// The registered workers and any others that have a job: the living first, then by id. One that has been dead for
    /// an hour is left out, unless it still has a job.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let running = self.running_jobs().await?;
        let mut ids: BTreeSet<String> = self.link.command(cmd("SMEMBERS").arg(self.keys.named(keys::REGISTRY))).await?;
        ids.extend(running.iter().filter_map(|(_, worker)| worker.clone()));
        let mut workers = self.signs_of_life(ids).await?;
        for worker in &mut workers {
            let its_own = running.iter().filter(|(_, holder)| holder.as_ref() == Some(&worker.id));
            worker.jobs = its_own.map(|(job, _)| job.clone()).collect();
        }
        workers.retain(|worker| {
            worker.alive || !worker.jobs.is_empty() || is_within(worker.last_seen, LISTED_WHILE_DEAD_FOR)
        });
        workers.sort_by_key(|worker| Reverse(worker.alive));
        Ok(workers)
    }

    /// These workers, without their jobs.
    pub(super) async fn signs_of_life(&self, ids: BTreeSet<String>) -> Result<Vec<WorkerInfo>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let leases = self.leases().await?;
        let mut reads = redis::pipe();
        for id in &ids {
            let gone = self.keys.named(&format!("workers:gone:{id}"));
            reads.cmd("MGET").arg(self.keys.last_seen(id)).arg(self.keys.heartbeat(id)).arg(gone);
        }
        let signs: Vec<[Option<String>; 3]> = self.link.pipeline(&reads).await?;
        let describe = |(id, [last_seen, heartbeat, gone]): (String, [Option<String>; 3])| {
            let last_seen = last_seen.or(heartbeat).and_then(|seconds| seconds.parse().ok()).map(from_unix_seconds);
            let alive = leases.get(&id).copied().unwrap_or(gone.is_none() && is_within(last_seen, ALIVE_FOR));
            WorkerInfo { id, alive, last_seen, jobs: Vec::new() }
        };
        Ok(ids.into_iter().zip(signs).map(describe).collect())
    }

    /// For each worker that has a lease, whether that still runs. Only a living worker removes one that has ended.
    async fn leases(&self) -> Result<HashMap<String, bool>> {
        let mut reads = redis::pipe();
        reads.cmd("TIME").zrange_withscores(self.keys.named(keys::LEASES), 0, -1);
        let ((seconds, micros), leases): ((f64, f64), Vec<(String, f64)>) = self.link.pipeline(&reads).await?;
        let now = seconds * 1000.0 + micros / 1000.0;
        // A restarted worker may have two, and its latest comes last.
        let by_worker = leases.iter().filter_map(|(holder, end)| Some((holder.rsplit_once('#')?.0.into(), *end > now)));
        Ok(by_worker.collect())
    }

    /// The ids of the running jobs, sorted, each with its worker.
    pub(super) async fn running_jobs(&self) -> Result<Vec<(String, Option<String>)>> {
        let ids: BTreeSet<String> = self.link.command(cmd("SMEMBERS").arg(self.keys.named(keys::RUNNING))).await?;
        let mut reads = redis::pipe();
        for id in &ids {
            reads.get(self.keys.job_worker(id));
        }
        let workers: Vec<Option<String>> = self.link.pipeline(&reads).await?;
        Ok(ids.into_iter().zip(workers).collect())
    }
}

fn is_within(moment: Option<Timestamp>, span: Duration) -> bool {
    moment.is_some_and(|moment| Timestamp::now().since(moment) < span)
}
