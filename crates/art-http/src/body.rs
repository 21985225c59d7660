//! Writes a request from values and from JSON that was encoded earlier.

use std::fmt;

use art_core::{Error, ErrorKind, Result};
use serde::Serialize;
use serde_json::{Map, Value};

/// Room for the small fields, so that one written after a long list does not move it.
const SPARE_BYTES: usize = 512;

/// Encodes a value, as [`Message::encoded`](art_core::Message::encoded) wants it.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(unwritable)
}

/// The JSON object that a call posts, and the warnings about what it leaves out. Write each field at most once.
///
/// The caller's extra fields are merged over the adapter's: objects key by key, `null` removes a field, and any other
/// value replaces it. An object that only removes fields removes them from each item of an array.
pub struct JsonBody<'a> {
    bytes: Vec<u8>,
    extra: &'a Map<String, Value>,
    merged: Vec<&'a str>,
    warnings: Vec<String>,
}

impl<'a> JsonBody<'a> {
    /// An empty object. `extra` is [`ModelParams::extra`](art_core::ModelParams::extra).
    pub fn new(extra: &'a Map<String, Value>) -> Self {
        let mut bytes = Vec::with_capacity(SPARE_BYTES);
        bytes.push(b'{');
        Self { bytes, extra, merged: Vec::new(), warnings: Vec::new() }
    }

    /// Writes a field.
    pub fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.write(name, |bytes| serde_json::to_writer(bytes, value).map_err(unwritable))
    }

    /// Writes a field if it has a value.
    pub fn optional(&mut self, name: &str, value: Option<impl Serialize>) -> Result<()> {
        match value {
            Some(value) => self.field(name, &value),
            None => Ok(()),
        }
    }

    /// Writes a field whose value is JSON already.
    pub fn raw(&mut self, name: &str, json: &[u8]) -> Result<()> {
        self.write(name, |bytes| {
            make_room(bytes, json.len());
            bytes.extend_from_slice(json);
            Ok(())
        })
    }

    /// Writes an array. Each piece is JSON already: one item, several with commas between them, or nothing.
    pub fn list(&mut self, name: &str, pieces: &[impl AsRef<[u8]>]) -> Result<()> {
        self.write(name, |bytes| {
            make_room(bytes, pieces.iter().map(|piece| piece.as_ref().len() + 1).sum());
            bytes.push(b'[');
            for piece in pieces.iter().map(AsRef::as_ref).filter(|piece| !piece.is_empty()) {
                bytes.extend_from_slice(piece);
                bytes.push(b',');
            }
            close(bytes, b']');
            Ok(())
        })
    }

    /// Writes a field whose value `write` appends, as JSON, to the bytes so far.
    pub fn write(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let field_start = self.bytes.len();
        self.key(name)?;
        let value_start = self.bytes.len();
        write(&mut self.bytes)?;
        let Some((name, theirs)) = self.extra.get_key_value(name) else {
            self.bytes.push(b',');
            return Ok(());
        };
        let mut value = Value::Null;
        if theirs.is_object() {
            value = serde_json::from_slice(&self.bytes[value_start..]).map_err(unwritable)?;
        }
        merge(&mut value, theirs);
        self.bytes.truncate(field_start);
        self.merged.push(name);
        self.append(name, &value)
    }

    /// Tells the caller, by an event, about an option or a part that the wire cannot carry.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(message.into());
    }

    /// [`warn`](Self::warn), for each of `messages`.
    #[doc(hidden)]
    pub fn warn_all(&mut self, messages: &[String]) {
        self.warnings.extend_from_slice(messages);
    }

    pub(crate) fn finish(mut self) -> Result<(Vec<u8>, Vec<String>)> {
        for (name, value) in self.extra {
            if !self.merged.contains(&name.as_str()) {
                let mut added = Value::Null;
                merge(&mut added, value);
                self.append(name, &added)?;
            }
        }
        close(&mut self.bytes, b'}');
        // A body is held until the provider answers, and most of a short one's buffer is spare.
        if self.bytes.len() < SPARE_BYTES / 2 {
            self.bytes.shrink_to_fit();
        }
        Ok((self.bytes, self.warnings))
    }

    fn key(&mut self, name: &str) -> Result<()> {
        serde_json::to_writer(&mut self.bytes, name).map_err(unwritable)?;
        self.bytes.push(b':');
        Ok(())
    }

    fn append(&mut self, name: &str, value: &Value) -> Result<()> {
        if !value.is_null() {
            self.key(name)?;
            serde_json::to_writer(&mut self.bytes, value).map_err(unwritable)?;
            self.bytes.push(b',');
        }
        Ok(())
    }
}

/// Grows a body to a power of two. A loop's body is a little longer at each step, and would otherwise never fit the
/// block that the last one freed: the allocator would map new pages every time.
pub(crate) fn make_room(bytes: &mut Vec<u8>, more: usize) {
    if bytes.capacity() - bytes.len() < more {
        let needed = bytes.len() + more + SPARE_BYTES;
        bytes.reserve_exact(needed.next_power_of_two() - bytes.len());
    }
}

fn close(bytes: &mut Vec<u8>, bracket: u8) {
    bytes.pop_if(|last| *last == b',');
    bytes.push(bracket);
}

fn merge(ours: &mut Value, theirs: &Value) {
    let Value::Object(changes) = theirs else {
        *ours = theirs.clone();
        return;
    };
    match ours {
        Value::Object(fields) => {
            for (name, change) in changes {
                match fields.get_mut(name) {
                    Some(_) if change.is_null() => drop(fields.remove(name)),
                    Some(field) => merge(field, change),
                    None if only_removes(change) => {}
                    None => merge(fields.entry(name).or_insert(Value::Null), change),
                }
            }
        }
        Value::Array(items) if only_removes(theirs) => items.iter_mut().for_each(|item| merge(item, theirs)),
        _ if only_removes(theirs) => {}
        _ => {
            *ours = Map::new().into();
            merge(ours, theirs);
        }
    }
}

fn only_removes(change: &Value) -> bool {
    match change {
        Value::Object(fields) => !fields.is_empty() && fields.values().all(only_removes),
        other => other.is_null(),
    }
}

fn unwritable(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::InvalidRequest, format!("the request cannot be written as JSON: {error}"))
}

impl fmt::Debug for JsonBody<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonBody").field("bytes", &self.bytes.len()).field("warnings", &self.warnings).finish()
    }
}
