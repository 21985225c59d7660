//! The messages that wait for a thread, and the asides that its model has not been told of.

use art_core::{
    TraceId,
    journal::{Aside, Delivery, Entry, InboxMessage, Record},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inbox {
    messages: Vec<InboxMessage>,
    pub(crate) untold: Vec<Aside>,
}

impl Inbox {
    pub(crate) fn find(&self, id: &TraceId) -> Option<&InboxMessage> {
        self.messages.iter().find(|message| message.id == *id)
    }

    /// Whether a run with this id would pass nobody who waits.
    pub(crate) fn admits(&self, id: &TraceId) -> bool {
        self.messages.is_empty() || self.find(id).is_some()
    }

    pub(crate) fn next_to_steer(&self) -> Option<&InboxMessage> {
        self.messages.iter().find(|message| message.delivery == Delivery::Steer)
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match record.entry() {
            Entry::Received(message) => self.messages.push(message.clone()),
            Entry::RunStarted(_) => {
                if let Some(id) = &record.trace_id {
                    self.remove(id);
                }
            }
            Entry::Steered(steering) => self.remove(&steering.id),
            Entry::Dismissed(dismissal) => self.remove(&dismissal.id),
            Entry::AnsweredAside(aside) => {
                self.remove(&aside.id);
                self.untold.push(aside.clone());
            }
            Entry::Forked(_) => self.messages.clear(),
            _ => {}
        }
    }

    fn remove(&mut self, id: &TraceId) {
        self.messages.retain(|message| message.id != *id);
        self.untold.retain(|aside| aside.id != *id);
    }
}
