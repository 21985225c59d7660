//! The claims of this process, each with what it remembers of its thread.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Mutex,
};

use art_core::ThreadId;

use crate::{lock, rows::Head};

#[derive(Default)]
pub(crate) struct Held(Mutex<State>);

#[derive(Default)]
struct State {
    claims: HashMap<ThreadId, Claim>,
    granted: usize,
    last_ticket: i64,
}

struct Claim {
    /// Tells it from this process's earlier and later claims of the thread.
    ticket: i64,
    is_granted: bool,
    head: Option<Head>,
}

impl Held {
    /// The ticket for a claim that is about to be asked for, unless this process has one already.
    pub(crate) fn reserve(&self, thread: &ThreadId) -> Option<i64> {
        let state = &mut *lock(&self.0);
        let Entry::Vacant(place) = state.claims.entry(thread.clone()) else { return None };
        state.last_ticket += 1;
        place.insert(Claim { ticket: state.last_ticket, is_granted: false, head: None });
        Some(state.last_ticket)
    }

    pub(crate) fn grant(&self, thread: &ThreadId) {
        let state = &mut *lock(&self.0);
        if let Some(claim) = state.claims.get_mut(thread) {
            claim.is_granted = true;
            state.granted += 1;
        }
    }

    pub(crate) fn remove(&self, thread: &ThreadId) {
        let mut state = lock(&self.0);
        if state.claims.remove(thread).is_some_and(|claim| claim.is_granted) {
            state.granted -= 1;
        }
    }

    pub(crate) fn any(&self) -> bool {
        lock(&self.0).granted > 0
    }

    pub(crate) fn has(&self, thread: &ThreadId) -> bool {
        lock(&self.0).claims.get(thread).is_some_and(|claim| claim.is_granted)
    }

    pub(crate) fn granted(&self) -> Vec<(ThreadId, i64)> {
        let state = lock(&self.0);
        let granted = state.claims.iter().filter(|(_, claim)| claim.is_granted);
        granted.map(|(thread, claim)| (thread.clone(), claim.ticket)).collect()
    }

    /// The tickets in use, and the last that was given out.
    pub(crate) fn tickets(&self) -> (Vec<i64>, i64) {
        let state = lock(&self.0);
        (state.claims.values().map(|claim| claim.ticket).collect(), state.last_ticket)
    }

    pub(crate) fn take_head(&self, thread: &ThreadId) -> Option<Head> {
        lock(&self.0).claims.get_mut(thread)?.head.take()
    }

    pub(crate) fn remember(&self, head: Head) {
        if let Some(claim) = lock(&self.0).claims.get_mut(&head.summary.id) {
            claim.head = Some(head);
        }
    }
}
