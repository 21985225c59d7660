//! The one slot that all local providers share.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex},
};

use art_core::{Error, ErrorKind, Lease, ProviderAdapter, ProviderConfig, Result};
use futures_util::FutureExt;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, oneshot};

use super::{Registered, Shutdowns, instance::Instance, shut_down_error};
use crate::lock;

/// What happens to a request for a local model while the local slot is busy.
///
/// Under either policy one local model is loaded at a time, serves up to its provider's `max_parallel` calls, and
/// stays loaded until another is asked for. That one is built only after the first has shut down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LocalPolicy {
    /// It fails at once: with [`LocalInstanceBusy`](ErrorKind::LocalInstanceBusy) if it asks for the model in use,
    /// otherwise with [`LocalProviderConflict`](ErrorKind::LocalProviderConflict).
    #[default]
    Reject,
    /// It waits its turn. A request for another model waits for the running calls to end, and is not overtaken.
    Queue,
}

pub(crate) struct LocalPool {
    policy: LocalPolicy,
    state: Mutex<State>,
    /// Held by the head of the queue, which alone watches `changed`.
    turn: Semaphore,
    changed: Notify,
    shutdowns: Shutdowns,
}

#[derive(Default)]
struct State {
    model: Model,
    seats: usize,
}

#[derive(Default)]
enum Model {
    #[default]
    None,
    /// The slot is reserved for this model, from before the last one's eviction.
    Loading(ProviderConfig),
    Loaded(Instance),
}

/// The right to one call on the local model. Dropping it lets the queue move.
struct Seat {
    pool: Arc<LocalPool>,
    registered: Arc<Registered>,
}

enum Admitted {
    Reuse(Seat, Arc<dyn ProviderAdapter>),
    Load(Seat, Option<Instance>),
}

enum Refused {
    BusyWith(ProviderConfig),
    ShutDown,
}

impl LocalPool {
    pub(crate) fn new(policy: LocalPolicy, shutdowns: Shutdowns) -> Self {
        Self { policy, state: Mutex::default(), turn: Semaphore::new(1), changed: Notify::new(), shutdowns }
    }

    pub(super) async fn lease(self: &Arc<Self>, provider: &Arc<Registered>, config: &ProviderConfig) -> Result<Lease> {
        let (admitted, _turn) = match self.policy {
            LocalPolicy::Reject => (self.admit(provider, config).map_err(|refused| refused.error(config))?, None),
            LocalPolicy::Queue => {
                let turn = self.turn.try_acquire().ok();
                match turn.as_ref().and_then(|_| self.admit(provider, config).ok()) {
                    Some(admitted) => (admitted, turn),
                    None => Box::pin(provider.queue_for(self.wait(turn, provider, config))).await?,
                }
            }
        };
        match admitted {
            Admitted::Reuse(seat, adapter) => Ok(Lease::new(adapter, seat)),
            Admitted::Load(seat, evicted) => {
                // A task of its own: were the caller to drop half an unload or half a load, a model could stay in
                // memory with nobody to account for it.
                let (caller, lease) = oneshot::channel();
                tokio::spawn(seat.switch(evicted, config.clone(), caller));
                match lease.await {
                    Ok(loaded) if !self.shutdowns.is_final() => loaded,
                    _ => Err(shut_down_error()),
                }
            }
        }
    }

    pub(super) fn close(&self) {
        self.turn.close();
        self.update(|_| {});
    }

    async fn wait<'a>(
        self: &'a Arc<Self>,
        turn: Option<SemaphorePermit<'a>>,
        provider: &Arc<Registered>,
        config: &ProviderConfig,
    ) -> Result<(Admitted, Option<SemaphorePermit<'a>>)> {
        let turn = match turn {
            Some(turn) => turn,
            None => self.turn.acquire().await.map_err(|_| shut_down_error())?,
        };
        loop {
            let changed = self.changed.notified();
            match self.admit(provider, config) {
                Ok(admitted) => return Ok((admitted, Some(turn))),
                Err(Refused::BusyWith(_)) => changed.await,
                Err(Refused::ShutDown) => return Err(shut_down_error()),
            }
        }
    }

    fn admit(self: &Arc<Self>, provider: &Arc<Registered>, config: &ProviderConfig) -> Result<Admitted, Refused> {
        let State { model, seats } = &mut *lock(&self.state);
        if self.shutdowns.is_final() {
            return Err(Refused::ShutDown);
        }
        let seat = || {
            provider.meter.slot_taken();
            Seat { pool: self.clone(), registered: provider.clone() }
        };
        let admitted = match model {
            Model::Loaded(loaded) if loaded.config == *config && *seats < provider.cap => {
                Admitted::Reuse(seat(), loaded.adapter.clone())
            }
            Model::Loaded(Instance { config: active, .. }) | Model::Loading(active) if *seats > 0 => {
                return Err(Refused::BusyWith(active.clone()));
            }
            _ => Admitted::Load(seat(), model.replace(Model::Loading(config.clone()))),
        };
        *seats += 1;
        Ok(admitted)
    }

    /// Changes the state, ends the model if the manager has shut down and nobody uses it, and wakes the queue.
    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        let is_over = state.seats == 0 && self.shutdowns.is_final();
        let ending = is_over.then(|| (self.shutdowns.hold(), state.model.replace(Model::None)));
        drop(state);
        if let Some((_held, Some(instance))) = ending {
            self.shutdowns.start(instance);
        }
        self.changed.notify_waiters();
    }
}

impl Model {
    fn replace(&mut self, next: Self) -> Option<Instance> {
        if let Self::Loaded(instance) = std::mem::replace(self, next) { Some(instance) } else { None }
    }
}

impl Seat {
    fn switch(
        self,
        evicted: Option<Instance>,
        config: ProviderConfig,
        caller: oneshot::Sender<Result<Lease>>,
    ) -> impl Future<Output = ()> {
        let eviction = evicted.map(|instance| (instance, self.pool.shutdowns.hold()));
        async move {
            if let Some((instance, _held)) = eviction {
                instance.shut_down().await;
            }
            if !caller.is_closed() {
                // If the caller has gone by now, the lease is dropped here and the model stays, idle.
                drop(caller.send(self.load(&config).await));
            }
        }
    }

    async fn load(self, config: &ProviderConfig) -> Result<Lease> {
        if self.pool.shutdowns.is_final() {
            return Err(shut_down_error());
        }
        let build = AssertUnwindSafe(Instance::build(&self.registered, config)).catch_unwind();
        let panicked = |_| Error::new(ErrorKind::AdapterInstantiation, format!("the factory of {config} panicked"));
        let instance = build.await.map_err(panicked)??;
        let adapter = instance.adapter.clone();
        self.pool.update(|state| state.model = Model::Loaded(instance));
        if self.pool.shutdowns.is_final() { Err(shut_down_error()) } else { Ok(Lease::new(adapter, self)) }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.registered.meter.slot_freed();
        self.pool.update(|state| state.seats -= 1);
    }
}

impl Refused {
    fn error(self, asked: &ProviderConfig) -> Error {
        const ADVICE: &str = "wait for that call to end, or use LocalPolicy::Queue";
        match self {
            Self::BusyWith(active) if active == *asked => {
                Error::new(ErrorKind::LocalInstanceBusy, format!("local model {asked} is serving a call; {ADVICE}"))
            }
            Self::BusyWith(active) => Error::new(
                ErrorKind::LocalProviderConflict,
                format!("local model {asked} cannot be loaded while {active} is serving a call; {ADVICE}"),
            ),
            Self::ShutDown => shut_down_error(),
        }
    }
}
