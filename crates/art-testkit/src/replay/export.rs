//! Reads an export: a thread's records, then each child's after a line that names it.

use art_core::{Result, ThreadId, journal::Record};
use serde::Deserialize;

#[derive(Default)]
pub(super) struct Export {
    pub(super) top: Vec<Record>,
    /// Each comes after its parent.
    pub(super) children: Vec<(ThreadId, Vec<Record>)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Heading {
    thread: ThreadId,
}

impl Export {
    pub(super) fn add_line(&mut self, line: &str) -> Result<()> {
        if let Ok(Heading { thread }) = serde_json::from_str(line) {
            self.children.push((thread, Vec::new()));
            return Ok(());
        }
        let records = self.children.last_mut().map_or(&mut self.top, |(_, records)| records);
        records.push(Record::from_json(line)?);
        Ok(())
    }
}
