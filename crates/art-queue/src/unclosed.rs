//! The runs of canceled jobs that may still be open in the journal.

use art_agent::Threads;
use art_core::{ErrorKind, Result, ThreadId, TraceId};
use redis::cmd;

use crate::{Client, keys};

const BATCH: usize = 64;

/// A member of the set `runs:unclosed`, which `lua/cancel.lua` fills.
pub(crate) struct UnclosedRun {
    thread: ThreadId,
    run: TraceId,
}

impl UnclosedRun {
    pub(crate) fn new(thread: impl Into<ThreadId>, run: impl Into<TraceId>) -> Self {
        Self { thread: thread.into(), run: run.into() }
    }

    /// Picked at random, so that those which cannot be closed yet hold up no others.
    pub(crate) async fn random_batch(queue: &Client) -> Result<Vec<Self>> {
        let set = queue.keys.named(keys::UNCLOSED);
        let members: Vec<String> = queue.link.command(cmd("SRANDMEMBER").arg(set).arg(BATCH)).await?;
        let pairs = members.iter().filter_map(|member| serde_json::from_str(member).ok());
        Ok(pairs.map(|(thread, run)| Self { thread, run }).collect())
    }

    pub(crate) fn member(&self) -> String {
        serde_json::json!([self.thread, self.run]).to_string()
    }

    pub(crate) async fn is_listed(&self, queue: &Client) -> Result<bool> {
        queue.link.command(cmd("SISMEMBER").arg(queue.keys.named(keys::UNCLOSED)).arg(self.member())).await
    }

    /// Ends the run, if it is in the set.
    pub(crate) async fn close(&self, queue: &Client, threads: &Threads) -> Result<()> {
        if !self.is_listed(queue).await? {
            return Ok(());
        }
        match threads.get(&self.thread).cancel_run(&self.run).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => self.forget(queue).await,
        }
    }

    pub(crate) async fn forget(&self, queue: &Client) -> Result<()> {
        queue.link.command(cmd("SREM").arg(queue.keys.named(keys::UNCLOSED)).arg(self.member())).await
    }
}
