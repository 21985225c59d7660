//! A worker's own account of its claims, which the keeper compares with Redis's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use art_core::CancelToken;

use crate::JobKind;

/// Numbers one claim. A worker never uses a number twice.
pub(super) type Ticket = u64;

/// How the keeper reaches a job.
#[derive(Clone, Default)]
pub(super) struct Signals {
    pub(super) cancel: CancelToken,
    pub(super) lost: CancelToken,
}

struct Held {
    kind: JobKind,
    provider: String,
    signals: Signals,
}

#[derive(Default)]
pub(super) struct Ledger {
    next: Ticket,
    /// The first tickets of the claim requests that are under way.
    asked: BTreeSet<Ticket>,
    held: HashMap<Ticket, Held>,
    /// Jobs in hand by provider, for each kind.
    load: [HashMap<String, usize>; 2],
}

impl Ledger {
    /// Sets aside `count` tickets for a claim request, and returns the first.
    pub(super) fn ask(&mut self, count: usize) -> Ticket {
        let first = self.next;
        self.next += count as u64;
        self.asked.insert(first);
        first
    }

    /// Ends a request. Any of its tickets that is not held by now will be given back.
    pub(super) fn settle(&mut self, first: Ticket) {
        self.asked.remove(&first);
    }

    pub(super) fn hold(&mut self, ticket: Ticket, kind: JobKind, provider: String) -> Signals {
        *self.load[kind as usize].entry(provider.clone()).or_default() += 1;
        let signals = Signals::default();
        self.held.insert(ticket, Held { kind, provider, signals: signals.clone() });
        signals
    }

    pub(super) fn release(&mut self, ticket: Ticket) {
        if let Some(held) = self.held.remove(&ticket) {
            self.load[held.kind as usize].entry(held.provider).and_modify(|jobs| *jobs -= 1);
        }
    }

    pub(super) fn signals(&self, ticket: Ticket) -> Option<&Signals> {
        self.held.get(&ticket).map(|held| &held.signals)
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
