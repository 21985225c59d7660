//! One call of `Worker::run`, from registering to leaving, and what its tasks share.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use art_core::{CancelToken, ErrorKind, Result, ThreadId};
use art_redis::Link;
use redis::{Script, ScriptInvocation};
use tokio::{
    sync::{Notify, mpsc},
    task::JoinSet,
    time::timeout,
};

use super::{
    Shared, backoff::Backoff, callbacks, hosting::Hosting, intake::Intake, keeper, ledger::Ledger, lock, publish,
    upkeep,
};
use crate::{JobKind, scripts};

/// How long a worker that is leaving waits for Redis.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

pub(super) struct Session {
    pub(super) worker: Arc<Shared>,
    /// The name on its claims. Ids repeat where containers restart; this never does.
    pub(super) holder: String,
    pub(super) link: Link,
    /// `None` if it does steps alone.
    pub(super) hosting: Option<Hosting>,
    pub(super) ledger: Mutex<Ledger>,
    /// Tells the intake of each kind that a job has left the ledger.
    pub(super) freed: [Notify; 2],
    pub(super) results: mpsc::UnboundedSender<publish::Request>,
    /// Last attempts run one at a time, so that a job which kills its worker takes no other job with it for good.
    pub(super) last_attempt: tokio::sync::Mutex<()>,
}

impl Session {
    pub(super) async fn work(worker: Arc<Shared>, stop: &CancelToken) -> Result<()> {
        let (results, requests) = mpsc::unbounded_channel();
        let settings = &worker.settings;
        let hosting =
            settings.journal.clone().map(|journal| Hosting::new(journal, settings.concurrency)).transpose()?;
        let session = Arc::new(Self {
            hosting,
            holder: format!("{}#{}", worker.settings.id, ThreadId::generate()),
            link: worker.settings.queue.link.fork(),
            worker,
            ledger: Mutex::default(),
            freed: Default::default(),
            results,
            last_attempt: tokio::sync::Mutex::default(),
        });
        let had_to_wait = tokio::select! {
            () = stop.cancelled() => return Ok(()),
            waited = session.await_redis() => waited?,
        };
        tracing::info!(worker_id = session.worker.settings.id, redis = ?session.link, "the worker has started");
        let mut background = JoinSet::new();
        background.spawn(keeper::keep(session.clone(), had_to_wait));
        background.spawn(publish::serve(session.clone(), requests));
        if let Some(hosting) = &session.hosting {
            background.spawn(upkeep::keep_up(session.clone(), hosting.threads().clone()));
        }
        let (steps, runs, ()) = tokio::join!(
            session.serve(JobKind::Step, stop),
            session.serve(JobKind::Run, stop),
            session.serve_callbacks(stop)
        );
        background.shutdown().await;
        session.worker.health.set_last_beat(None);
        session.leave(steps + runs).await
    }

    pub(super) fn script(&self, script: &'static Script) -> ScriptInvocation<'static> {
        let mut invocation = script.arg(self.worker.settings.queue.keys.prefix());
        invocation.arg(&self.holder);
        invocation
    }

    /// Runs a script that returns nothing, however long Redis is away.
    pub(super) async fn run_with_retries(&self, activity: &'static str, script: &ScriptInvocation<'_>) {
        let mut backoff = Backoff::new(&self.worker.health, activity);
        while let Err(error) = self.link.script::<()>(script).await {
            backoff.wait(&error).await;
        }
    }

    /// Says whether Redis was away at first.
    async fn await_redis(&self) -> Result<bool> {
        let mut backoff = Backoff::new(&self.worker.health, "connecting");
        let mut waited = false;
        loop {
            match self.link.command::<()>(&redis::cmd("PING")).await {
                Ok(()) => return Ok(waited),
                Err(error) if error.kind() == ErrorKind::Auth => return Err(error),
                Err(error) => backoff.wait(&error).await,
            }
            waited = true;
        }
    }

    /// Does jobs of one kind until told to stop, drains, and returns how many it had to leave unfinished.
    async fn serve(self: &Arc<Self>, kind: JobKind, stop: &CancelToken) -> usize {
        let settings = &self.worker.settings;
        if kind == JobKind::Run && settings.journal.is_none() {
            return 0;
        }
        let mut tasks = JoinSet::new();
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            () = Intake::new(self.clone(), kind).run(&mut tasks) => {}
        }
        let jobs = timeout(settings.drain_timeout, async { while tasks.join_next().await.is_some() {} });
        let runs = async {
            if let (JobKind::Run, Some(hosting)) = (kind, &self.hosting) {
                hosting.drain(settings.drain_timeout).await;
            }
        };
        let (drained, ()) = tokio::join!(jobs, runs);
        let unfinished = if drained.is_ok() { 0 } else { lock(&self.ledger).jobs(kind) };
        tasks.shutdown().await;
        unfinished
    }

    async fn serve_callbacks(self: &Arc<Self>, stop: &CancelToken) {
        let mut deliveries = JoinSet::new();
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            () = callbacks::adopt(self, &mut deliveries) => {}
        }
        // Any that outlasts the drain is given back with the other claims.
        let _ = timeout(self.worker.settings.drain_timeout, deliveries.join_all()).await;
    }

    async fn leave(&self, unfinished: usize) -> Result<()> {
        let left = timeout(TIME_TO_LEAVE, self.link.script::<()>(&self.script(&scripts::LEAVE))).await;
        if unfinished > 0 && !matches!(left, Ok(Ok(()))) {
            let message = format!("Redis is away, so {unfinished} unfinished jobs wait for this worker's lease to end");
            return Err(art_core::Error::new(ErrorKind::Connection, message));
        }
        tracing::info!(worker_id = self.worker.settings.id, unfinished, "the worker has stopped");
        Ok(())
    }
}
