//! The names of the Redis keys. The scripts in `lua/` have those that only they touch.

use std::sync::Arc;

use art_core::ThreadId;

use crate::JobKind;

pub(crate) const RUNNING: &str = "jobs:running";
pub(crate) const COMPLETED: &str = "jobs:completed";
pub(crate) const FAILED: &str = "jobs:failed";
pub(crate) const CANCELED: &str = "jobs:canceled";
pub(crate) const CANCEL_REQUESTED: &str = "jobs:cancel:requested";
pub(crate) const SUSPENDED: &str = "jobs:suspended";
pub(crate) const WAITING: &str = "jobs:waiting";
pub(crate) const UNCLOSED: &str = "runs:unclosed";
pub(crate) const LEASES: &str = "workers:leases";
pub(crate) const REGISTRY: &str = "workers:registry";

/// The prefix of every key, with its colon.
#[derive(Clone, Debug)]
pub(crate) struct Keys(Arc<str>);

impl Default for Keys {
    fn default() -> Self {
        Self::new("savant")
    }
}

impl Keys {
    pub(crate) fn new(prefix: &str) -> Self {
        Self(format!("{}:", prefix.trim_end_matches(':')).into())
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.0
    }

    pub(crate) fn named(&self, name: &str) -> String {
        [&self.0, name].concat()
    }

    pub(crate) fn queue(&self, kind: JobKind) -> String {
        [&self.0, "queue:", kind.queue()].concat()
    }

    pub(crate) fn result(&self, id: &str) -> String {
        [&self.0, "result:", id].concat()
    }

    pub(crate) fn meta(&self, id: &str) -> String {
        [&self.0, "job:meta:", id].concat()
    }

    pub(crate) fn job_worker(&self, id: &str) -> String {
        [&self.0, "job:worker:", id].concat()
    }

    pub(crate) fn retried(&self, id: &str) -> String {
        [&self.0, "job:retried:", id].concat()
    }

    pub(crate) fn open_run(&self, id: &str) -> String {
        [&self.0, "job:open:", id].concat()
    }

    pub(crate) fn line(&self, thread: &ThreadId) -> String {
        [&self.0, "line:", thread.as_str()].concat()
    }

    pub(crate) fn parked(&self, id: &str) -> String {
        [&self.0, "job:parked:", id].concat()
    }

    pub(crate) fn heartbeat(&self, worker: &str) -> String {
        [&self.0, "workers:heartbeat:", worker].concat()
    }

    pub(crate) fn last_seen(&self, worker: &str) -> String {
        [&self.0, "workers:last_seen:", worker].concat()
    }
}
