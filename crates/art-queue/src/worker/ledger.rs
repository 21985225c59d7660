//! A worker's own account of its claims, which the keeper compares with Redis's.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use art_core::CancelToken;

use super::{lock, session::Session};
use crate::JobKind;

/// Numbers one claim. A worker never uses a number twice.
pub(super) type Ticket = u64;

/// How the keeper reaches a job.
#[derive(Clone, Default)]
pub(super) struct Signals {
    pub(super) cancel: CancelToken,
    pub(super) lost: CancelToken,
}

#[derive(Default)]
pub(super) struct Ledger {
    next: Ticket,
    /// The first tickets of the claim requests that are under way.
    asked: BTreeSet<Ticket>,
    held: HashMap<Ticket, Signals>,
    /// Jobs in hand by provider, for each kind.
    load: [HashMap<String, usize>; 2],
}

impl Ledger {
    pub(super) fn signals(&self, ticket: Ticket) -> Option<&Signals> {
        self.held.get(&ticket)
    }

    pub(super) fn tickets(&self) -> Vec<Ticket> {
        self.held.keys().copied().collect()
    }

    /// The lowest ticket that Redis may have handed out without our knowing yet.
    pub(super) fn first_unsettled(&self) -> Ticket {
        self.asked.first().copied().unwrap_or(self.next)
    }

    pub(super) fn jobs(&self, kind: JobKind) -> usize {
        self.load[kind as usize].values().sum()
    }

    /// How many more jobs of this kind each of these providers can start.
    pub(super) fn room<'a>(&self, kind: JobKind, limits: &'a BTreeMap<String, usize>) -> BTreeMap<&'a str, usize> {
        let busy = |provider| self.load[kind as usize].get(provider).copied().unwrap_or(0);
        limits.iter().map(|(provider, limit)| (provider.as_str(), limit.saturating_sub(busy(provider)))).collect()
    }
}

/// Tickets that are set aside for a claim request. Any that is not held when this is dropped will be given back.
pub(super) struct Reservation<'a> {
    session: &'a Session,
    pub(super) first: Ticket,
}

impl<'a> Reservation<'a> {
    pub(super) fn new(session: &'a Session, count: usize) -> Self {
        let mut ledger = lock(&session.ledger);
        let first = ledger.next;
        ledger.next += count as u64;
        ledger.asked.insert(first);
        Self { session, first }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        lock(&self.session.ledger).asked.remove(&self.first);
    }
}

/// A claim on a job or a callback. If Redis still has it when this is dropped, it will be given back.
pub(super) struct HeldTicket {
    pub(super) session: Arc<Session>,
    pub(super) ticket: Ticket,
    pub(super) signals: Signals,
}

impl HeldTicket {
    pub(super) fn new(session: Arc<Session>, ticket: Ticket) -> Self {
        let signals = Signals::default();
        lock(&session.ledger).held.insert(ticket, signals.clone());
        Self { session, ticket, signals }
    }
}

impl Drop for HeldTicket {
    fn drop(&mut self) {
        lock(&self.session.ledger).held.remove(&self.ticket);
    }
}

/// One job's share of the worker's concurrency, and of its provider's.
pub(super) struct Place {
    session: Arc<Session>,
    pub(super) kind: JobKind,
    provider: String,
}

impl Place {
    pub(super) fn new(session: Arc<Session>, kind: JobKind, provider: String) -> Self {
        *lock(&session.ledger).load[kind as usize].entry(provider.clone()).or_default() += 1;
        session.worker.counters.update(|stats| stats.active += 1);
        Self { session, kind, provider }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(jobs) = lock(&self.session.ledger).load[self.kind as usize].get_mut(&self.provider) {
            *jobs -= 1;
        }
        self.session.worker.counters.update(|stats| stats.active -= 1);
        self.session.freed[self.kind as usize].notify_one();
    }
}
