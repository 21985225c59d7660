//! Counting each provider's leases and waits.

use std::{
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use tokio::time::Instant;

/// One provider's load now, and its totals since the manager was built.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProviderStats {
    /// Its registered name.
    pub name: String,
    /// Whether it shares the one local slot.
    pub local: bool,
    /// Its cap on simultaneous calls.
    pub max_parallel: usize,
    /// Slots in use: leases, and adapters that are being built for one.
    pub active: usize,
    /// Requests in its queue.
    pub waiting: usize,
    /// Leases given.
    pub leases: u64,
    /// Requests that have left its queue, with a slot or without.
    pub waits: u64,
    /// The time that those requests spent in the queue.
    pub wait_time: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Meter {
    active: AtomicUsize,
    waiting: AtomicUsize,
    leases: AtomicU64,
    waits: AtomicU64,
    wait_micros: AtomicU64,
}

/// Counts as a waiting request until it is dropped.
pub(crate) struct Waiting<'a> {
    meter: &'a Meter,
    since: Instant,
}

impl Meter {
    pub(crate) fn slot_taken(&self) {
        self.active.fetch_add(1, Relaxed);
    }

    pub(crate) fn slot_freed(&self) {
        self.active.fetch_sub(1, Relaxed);
    }

    pub(crate) fn leased(&self) {
        self.leases.fetch_add(1, Relaxed);
    }

    pub(crate) fn waiting(&self) -> Waiting<'_> {
        self.waiting.fetch_add(1, Relaxed);
        Waiting { meter: self, since: Instant::now() }
    }

    pub(crate) fn read(&self, name: &str, local: bool, max_parallel: usize) -> ProviderStats {
        ProviderStats {
            name: name.into(),
            local,
            max_parallel,
            active: self.active.load(Relaxed),
            waiting: self.waiting.load(Relaxed),
            leases: self.leases.load(Relaxed),
            waits: self.waits.load(Relaxed),
            wait_time: Duration::from_micros(self.wait_micros.load(Relaxed)),
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.meter.waiting.fetch_sub(1, Relaxed);
        self.meter.waits.fetch_add(1, Relaxed);
        self.meter.wait_micros.fetch_add(self.since.elapsed().as_micros().try_into().unwrap_or(u64::MAX), Relaxed);
    }
}
