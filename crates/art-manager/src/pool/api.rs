//! One API provider's pool: a cap on leases, a queue in order of arrival, and idle adapters to reuse.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use art_core::{Lease, ProviderConfig, Result, Signature};
use tokio::{sync::Semaphore, time::Instant};

use super::{Registered, Shutdowns, instance::Instance, shut_down_error};
use crate::lock;

/// Callers choose models and keys, so without a limit they would choose the size of the pool too.
const MOST_IDLE_PAST_THE_CAP: usize = 1024;
/// Longer than any process lives, and short enough to add to an `Instant`.
const FOR_EVER: Duration = Duration::from_secs(30 * 365 * 24 * 3600);

pub(crate) struct ApiPool {
    pub(super) registered: Registered,
    slots: Semaphore,
    idle: Mutex<IdleList>,
    idle_timeout: Duration,
    shutdowns: Shutdowns,
}

#[derive(Default)]
struct IdleList {
    oldest_first: VecDeque<Idle>,
    has_sweeper: bool,
}

struct Idle {
    signature: Signature,
    expires: Instant,
    instance: Instance,
}

/// One of the provider's slots. Dropping it gives back the instance, then the slot.
pub(super) struct Slot {
    pool: Arc<ApiPool>,
    instance: Option<Instance>,
}

impl ApiPool {
    pub(crate) fn new(registered: Registered, idle_timeout: Duration, shutdowns: Shutdowns) -> Self {
        let slots = Semaphore::new(registered.cap.min(Semaphore::MAX_PERMITS));
        Self { registered, slots, idle: Mutex::default(), idle_timeout: idle_timeout.min(FOR_EVER), shutdowns }
    }

    pub(super) async fn lease(self: &Arc<Self>, config: &ProviderConfig) -> Result<Lease> {
        let mut slot = self.take_slot().await?;
        let instance = match self.take_idle(config.signature()) {
            Some(instance) => instance,
            // The rare paths are boxed, to keep this future small.
            None => Box::pin(Instance::build(&self.registered, config)).await?,
        };
        let adapter = slot.instance.insert(instance).adapter.clone();
        if self.shutdowns.is_final() { Err(shut_down_error()) } else { Ok(Lease::new(adapter, slot)) }
    }

    pub(super) fn close(&self) {
        self.slots.close();
        let _held = self.shutdowns.hold();
        let idle = std::mem::take(&mut lock(&self.idle).oldest_first);
        idle.into_iter().for_each(|idle| self.shutdowns.start(idle.instance));
    }

    pub(super) async fn take_slot(self: &Arc<Self>) -> Result<Slot> {
        // A freed permit goes straight to the oldest waiter, so this cannot jump the queue.
        let permit = match self.slots.try_acquire() {
            Ok(permit) => permit,
            Err(_) if self.slots.is_closed() => return Err(shut_down_error()),
            Err(_) => {
                let permit = async { self.slots.acquire().await.map_err(|_| shut_down_error()) };
                Box::pin(self.registered.queue_for(permit)).await?
            }
        };
        permit.forget();
        self.registered.meter.slot_taken();
        Ok(Slot { pool: self.clone(), instance: None })
    }

    /// Takes the most recently used one, so that a surplus grows old and is evicted.
    fn take_idle(&self, signature: Signature) -> Option<Instance> {
        let idle = &mut lock(&self.idle).oldest_first;
        let position = idle.iter().rposition(|idle| idle.signature == signature)?;
        idle.remove(position).map(|idle| idle.instance)
    }

    fn give_back(self: &Arc<Self>, instance: Instance) {
        let mut idle = lock(&self.idle);
        if self.shutdowns.is_final() {
            drop(idle);
            return self.shutdowns.start(instance);
        }
        let expires = Instant::now() + self.idle_timeout;
        let sweeper_runtime = if idle.has_sweeper { None } else { Some(instance.runtime()) };
        idle.has_sweeper = true;
        idle.oldest_first.push_back(Idle { signature: instance.config.signature(), expires, instance });
        let is_full = idle.oldest_first.len() > self.registered.cap.saturating_add(MOST_IDLE_PAST_THE_CAP);
        let surplus = if is_full { idle.oldest_first.pop_front() } else { None };
        drop(idle);
        if let Some(surplus) = surplus {
            self.shutdowns.start(surplus.instance);
        }
        if let Some(runtime) = sweeper_runtime {
            runtime.spawn(Sweeper(Arc::downgrade(self)).run(expires));
        }
    }

    /// Evicts what has expired, and says when to look again. `None` dismisses the sweeper.
    fn sweep(&self) -> Option<Instant> {
        let _held = self.shutdowns.hold();
        let mut idle = lock(&self.idle);
        let now = Instant::now();
        let expired = idle.oldest_first.partition_point(|idle| idle.expires <= now);
        let expired: Vec<_> = idle.oldest_first.drain(..expired).collect();
        let next = idle.oldest_first.front().map(|oldest| oldest.expires);
        idle.has_sweeper = next.is_some();
        drop(idle);
        expired.into_iter().for_each(|idle| self.shutdowns.start(idle.instance));
        next
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(instance) = self.instance.take() {
            self.pool.give_back(instance);
        }
        self.pool.registered.meter.slot_freed();
        self.pool.slots.add_permits(1);
    }
}

/// The one task that evicts a pool's idle adapters. It does not keep the pool alive.
struct Sweeper(Weak<ApiPool>);

impl Sweeper {
    async fn run(mut self, mut wake: Instant) {
        loop {
            tokio::time::sleep_until(wake).await;
            let Some(next) = self.0.upgrade().and_then(|pool| pool.sweep()) else { break };
            wake = next;
        }
        self.0 = Weak::new();
    }
}

impl Drop for Sweeper {
    /// If its runtime stops first, the next release starts another.
    fn drop(&mut self) {
        if let Some(pool) = self.0.upgrade() {
            lock(&pool.idle).has_sweeper = false;
        }
    }
}
