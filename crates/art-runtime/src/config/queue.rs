//! The `[queue]` table.

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroU64, NonZeroUsize},
};

use serde::Deserialize;

/// The `[queue]` table: the Redis queue and its workers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct QueueSettings {
    /// What every Redis key begins with; `savant` by default. `ART_QUEUE_PREFIX` sets it too.
    pub prefix: Option<String>,
    /// How many steps a worker does at once, and besides them how many whole runs; 16 by default.
    pub concurrency: Option<NonZeroUsize>,
    /// How long a silent worker keeps its jobs; 15 by default.
    pub lease_secs: Option<NonZeroU64>,
    /// How many workers may die with a job before it fails; 5 by default.
    pub max_attempts: Option<NonZeroU32>,
    /// The size past which a job fails unread; 4 MiB by default.
    pub max_job_bytes: Option<NonZeroUsize>,
    /// How long a result stays in Redis; 300 by default. `REASONING_RESULT_TTL` beats it.
    pub result_ttl_secs: Option<NonZeroU64>,
    /// How long a step's model call may take, retries included; 600 by default.
    pub step_timeout_secs: Option<NonZeroU64>,
    /// How long the jobs in hand may go on once a worker is told to stop; 30 by default.
    pub drain_secs: Option<u64>,
    /// The only hosts that a job may have called back: `HOST`, `HOST:PORT` or `*.DOMAIN`. Unset, any.
    pub callback_hosts: Option<Vec<String>>,
    /// Whether whole runs use every tool unasked. If not, a call that needs approval suspends its run.
    pub approve_tools: bool,
    /// How long a suspended run waits before the answer is no. Unset, it waits for ever.
    pub suspension_timeout_secs: Option<NonZeroU64>,
    /// How long a thread stays in Redis after its last record. Unset, for ever.
    pub retention_secs: Option<NonZeroU64>,
    /// The credentials that a job can name. Each gives, for a provider, the variable that holds its key.
    pub credentials: BTreeMap<String, BTreeMap<String, String>>,
}
