//! One line of a journal.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Entry;
use crate::{Error, ErrorKind, Message, Result, TraceId};

/// The newest stored format that this release reads and writes. A record gets the lowest that can express it.
pub const FORMAT_VERSION: u32 = 2;

/// A moment, in milliseconds since the Unix epoch. Order comes from sequence numbers, never from time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The system clock's time.
    pub fn now() -> Self {
        Self::default().after(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    /// From milliseconds since the epoch.
    pub fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// Milliseconds since the epoch.
    pub fn as_millis(self) -> u64 {
        self.0
    }

    /// The moment `wait` later.
    pub fn after(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(wait.as_millis()).unwrap_or(u64::MAX)))
    }

    /// The time since `earlier`, or zero if that is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

/// The exchange with a model that a record belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lane {
    /// The conversation itself. Only this lane's messages are the thread's history.
    #[default]
    Main,
    /// Making or revising a plan.
    Planning,
    /// Working on the todo item with this id.
    Step(Arc<str>),
    /// Writing the answer from the items' results.
    Synthesis,
    /// Summarising old exchanges.
    Compaction,
}

impl Lane {
    fn is_main(&self) -> bool {
        *self == Self::Main
    }
}

/// An [`Entry`] with its place in a thread. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    #[serde(rename = "v", deserialize_with = "known_version")]
    version: u32,
    /// Its position in the thread, from 0 and without gaps.
    pub seq: u64,
    /// When it was written.
    pub at: Timestamp,
    /// The run that wrote it, if a run did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<TraceId>,
    /// The exchange that it belongs to.
    #[serde(default, skip_serializing_if = "Lane::is_main")]
    pub lane: Lane,
    entry: Arc<Entry>,
    /// The whole of a record that is [skipped](Entry::Skipped), so that a copy of its thread loses nothing.
    #[serde(skip)]
    skipped: Option<Arc<Value>>,
}

/// What a record of any format has.
#[derive(Deserialize)]
struct Envelope {
    v: u32,
    seq: u64,
    at: Timestamp,
    #[serde(default)]
    skippable: bool,
}

impl Record {
    /// A record of the main lane, written now.
    pub fn new(seq: u64, entry: Entry) -> Self {
        Self {
            version: entry.format(),
            seq,
            at: Timestamp::now(),
            trace_id: None,
            lane: Lane::Main,
            entry: Arc::new(entry),
            skipped: None,
        }
    }

    /// What it says.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// The message that it contributes to prompts, if any.
    pub fn message(&self) -> Option<Message> {
        match self.entry() {
            Entry::Message(saved) => Some(saved.message.clone()),
            Entry::ModelReplied(reply) => Some(reply.message.clone()),
            Entry::ToolFinished(end) => Some(end.output.to_message(&end.call)),
            Entry::Compacted(compaction) => Some(compaction.summary.clone()),
            Entry::Substituted(substitute) => Some(substitute.message.clone()),
            Entry::Steered(steering) => Some(steering.message.clone()),
            _ => None,
        }
    }

    /// The stored form: one line of JSON.
    pub fn to_json(&self) -> Result<String> {
        if let Some(whole) = &self.skipped {
            let mut whole = Value::clone(whole);
            whole["seq"] = self.seq.into();
            return Ok(whole.to_string());
        }
        serde_json::to_string(self)
            .map_err(|error| Error::new(ErrorKind::Storage, format!("record {} cannot be stored: {error}", self.seq)))
    }

    /// For stores: the stored form, or an error if [`from_json`](Self::from_json) would refuse it.
    ///
    /// JSON can be written deeper than it can be read, and one such record would make its whole thread unreadable.
    pub fn to_readable_json(&self) -> Result<String> {
        let json = self.to_json()?;
        let Err(error) = Self::from_json(&json) else { return Ok(json) };
        let is_too_deep = error.message().contains("recursion limit");
        let why = if is_too_deep { "its JSON is nested deeper than 127 levels" } else { error.message() };
        let message = format!("record {} was not stored, as it could not be read back: {why}", self.seq);
        Err(Error::new(ErrorKind::Storage, message))
    }

    /// Reads the stored form. A record of a newer format is never half understood: it is [skipped](Entry::Skipped) if
    /// it allows that, and otherwise refused with an error that [needs an upgrade](Error::needs_upgrade).
    pub fn from_json(json: &str) -> Result<Self> {
        let fault = match serde_json::from_str(json) {
            Ok(record) => return Ok(record),
            Err(fault) => fault,
        };
        let error = Error::new(ErrorKind::Storage, format!("a journal record cannot be read: {fault}"));
        let Ok(Envelope { v, seq, at, skippable }) = serde_json::from_str(json) else { return Err(error) };
        match serde_json::from_str(json) {
            Ok(whole @ Value::Object(_)) if skippable => {
                Ok(Self { version: v, at, skipped: Some(Arc::new(whole)), ..Self::new(seq, Entry::Skipped) })
            }
            _ => Err(error.with_needs_upgrade(v > FORMAT_VERSION)),
        }
    }
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        version @ ..=FORMAT_VERSION => Ok(version),
        newer => Err(serde::de::Error::custom(format_args!(
            "it has format {newer} and this release reads up to format {FORMAT_VERSION}, so upgrade ART"
        ))),
    }
}
