//! What is kept of all of a thread's earlier runs.

use art_core::{
    TraceId,
    journal::{Aside, Dismissal, Entry, Record, Steering},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Past {
    /// Whether it has had a run or a message.
    pub(crate) is_used: bool,
    /// The first user that a run or message has named.
    pub(crate) owner: Option<String>,
    /// A digest of each [used key](key_used_by), one after the other.
    keys: String,
}

impl Past {
    /// `false` is certain. After `true`, only the records can tell.
    pub(crate) fn may_have_used(&self, key: &TraceId) -> bool {
        self.keys.contains(&digest(key))
    }

    pub(super) fn apply(&mut self, record: &Record) {
        match record.entry() {
            Entry::RunStarted(start) if self.owner.is_none() => self.begin(&start.user_id),
            Entry::Received(message) if !self.is_used => self.begin(&message.user_id),
            _ => {}
        }
        if let Some(key) = key_used_by(record) {
            self.keys.push_str(&digest(key));
        }
    }

    fn begin(&mut self, user: &Option<String>) {
        self.is_used = true;
        self.owner.clone_from(user);
    }
}

/// The id of the run that `record` starts, or of the message that it takes out of the inbox.
pub(crate) fn key_used_by(record: &Record) -> Option<&TraceId> {
    match record.entry() {
        Entry::RunStarted(_) => record.trace_id.as_ref(),
        Entry::Steered(Steering { id, .. })
        | Entry::AnsweredAside(Aside { id, .. })
        | Entry::Dismissed(Dismissal { id, .. }) => Some(id),
        _ => None,
    }
}

/// FNV-1a. Snapshots hold it, so it cannot be a hash that changes with the toolchain.
fn digest(key: &TraceId) -> String {
    let hash =
        key.as_str().bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{hash:08x}")
}
