//! Listing workers.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use art_core::{Result, journal::Timestamp};
use redis::cmd;

use super::{Client, WorkerInfo, views::from_unix_seconds};
use crate::keys;

/// Savant's hub counts a worker as alive for this long after it was last seen.
const ALIVE_FOR: Duration = Duration::from_secs(60);

impl Client {
    /// The registered workers and any others that have a job: the living first, then by id.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let running = self.running_jobs().await?;
        let mut ids: BTreeSet<String> = self.link.command(cmd("SMEMBERS").arg(self.keys.named(keys::REGISTRY))).await?;
        ids.extend(running.iter().filter_map(|(_, worker)| worker.clone()));
        let mut reads = redis::pipe();
        for id in &ids {
            let gone = self.keys.named(&format!("workers:gone:{id}"));
            reads.cmd("MGET").arg(self.keys.last_seen(id)).arg(self.keys.heartbeat(id)).arg(gone);
        }
        let signs: Vec<[Option<String>; 3]> = self.link.pipeline(&reads).await?;
        let describe = |(id, [last_seen, heartbeat, gone]): (String, [Option<String>; 3])| {
            let last_seen = last_seen.or(heartbeat).and_then(|seconds| seconds.parse().ok()).map(from_unix_seconds);
            let alive = gone.is_none() && last_seen.is_some_and(|seen| Timestamp::now().since(seen) < ALIVE_FOR);
            let its_own = running.iter().filter(|(_, worker)| worker.as_ref() == Some(&id));
            WorkerInfo { jobs: its_own.map(|(job, _)| job.clone()).collect(), id, alive, last_seen }
        };
        let mut workers: Vec<_> = ids.into_iter().zip(signs).map(describe).collect();
        workers.sort_by_key(|worker| Reverse(worker.alive));
        Ok(workers)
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
