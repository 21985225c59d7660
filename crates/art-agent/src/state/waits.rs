//! What a run waits for.

use art_core::journal::{Lane, Resolution, Signal, Suspension, Timestamp};

#[derive(Clone, Debug)]
pub(crate) struct OpenWait {
    pub(crate) lane: Lane,
    pub(crate) suspension: Suspension,
}

#[derive(Debug, Default)]
pub(crate) struct Waits {
    /// Oldest first.
    pub(crate) open: Vec<OpenWait>,
    /// Signals that no wait has taken yet, and when each was sent.
    pub(crate) signals: Vec<(Signal, Timestamp)>,
    /// The ids of the waits that had a deadline and have closed.
    pub(crate) past_deadlines: Vec<String>,
}

impl Waits {
    pub(crate) fn find(&self, id: &str) -> Option<&OpenWait> {
        self.open.iter().find(|wait| wait.suspension.id == id)
    }

    pub(crate) fn next_deadline(&self) -> Option<Timestamp> {
        self.open.iter().filter_map(|wait| wait.suspension.expires_at).min()
    }

    /// The wait that `resolution` ends. Of two answers to one wait, the first counts.
    pub(super) fn close(&mut self, resolution: &Resolution) -> Option<Suspension> {
        let index = self.open.iter().position(|wait| wait.suspension.id == resolution.suspension)?;
        let closed = self.open.remove(index).suspension;
        if closed.expires_at.is_some() {
            self.past_deadlines.push(closed.id.clone());
        }
        let taken = self.signals.iter().position(|(signal, _)| closed.signal.as_ref() == Some(&signal.name));
        if resolution.decision.approved
            && let Some(index) = taken
        {
            self.signals.remove(index);
        }
        Some(closed)
    }
}
