//! The worker: it claims jobs, does them side by side, and stores their results.

mod agents;
mod backoff;
mod builder;
mod callbacks;
mod envelope;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod health;
mod hosting;
mod intake;
mod keeper;
mod ledger;
mod models;
mod notify;
mod outcome;
mod publish;
mod request;
mod run;
mod session;
mod stats;
mod step;
mod task;
mod upkeep;

use std::{fmt, sync::Arc};

use art_core::{CancelToken, Result};
pub use builder::WorkerBuilder;
pub use stats::WorkerStats;

use self::{builder::Settings, health::Health, notify::Notifier, session::Session, stats::Counters};
use crate::Client;

/// Works the queue. Cheap to clone.
///
/// A job that it has claimed stays in Redis under its lease. If the worker falls silent, another requeues the job;
/// if it then comes back, its result is refused. So a job may be started more than once, and ends once.
///
/// ```no_run
/// use art_core::{CancelToken, ReasoningEngine};
/// use art_queue::{Client, Worker};
///
/// async fn work(engine: impl ReasoningEngine + 'static, stop: CancelToken) -> art_core::Result<()> {
///     let queue = Client::new("redis://localhost:6379/0")?;
///     let worker = Worker::builder(queue, engine).provider("ollama", 1).provider("openai", 64).concurrency(64).build()?;
///     worker.run(&stop).await
/// }
/// ```
#[derive(Clone)]
pub struct Worker(Arc<Shared>);

struct Shared {
    settings: Settings,
    notifier: Notifier,
    counters: Counters,
    health: Health,
}

impl Worker {
    /// A worker of `queue` that calls models through `engine`. Retrying is the engine's business.
    pub fn builder(queue: Client, engine: impl art_core::ReasoningEngine + 'static) -> WorkerBuilder {
        WorkerBuilder::new(queue, Arc::new(engine))
    }

    /// The name under which it registers.
    pub fn id(&self) -> &str {
        &self.0.settings.id
    }

    /// What it has done so far.
    pub fn stats(&self) -> WorkerStats {
        self.0.counters.snapshot()
    }

    /// Fails, with the cause, unless it is running, has its lease, and can claim jobs and store their results.
    pub fn health(&self) -> Result<()> {
        self.0.health.check(self.0.settings.lease)
    }

    /// Works until `stop` is cancelled, then finishes the jobs in hand and gives back any that outlast the drain time.
    /// In the second half of that time a whole run is given back before its next model call.
    ///
    /// It waits for Redis, at the start as well as later. It fails only if Redis refuses its login at the start, or
    /// is away when there are jobs to give back. Dropping the future is like a crash: the lease recovers its jobs.
    pub async fn run(&self, stop: &CancelToken) -> Result<()> {
        Session::work(self.0.clone(), stop).await
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// A panic in one job must not close the lock to the others.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
