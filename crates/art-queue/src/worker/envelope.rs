//! Reads a job's JSON, and refuses what is malformed.

use art_core::{Error, ErrorKind, Result};
use serde_json::Value;

/// The errors give a position and never the text, which may hold a key.
pub(super) fn read_envelope(job: &[u8]) -> Result<Value> {
    let text = std::str::from_utf8(job).map_err(|error| refuse(format!("the job is not UTF-8: {error}")))?;
    match serde_json::from_str(text) {
        Ok(envelope @ Value::Object(_)) => Ok(envelope),
        Ok(_) => Err(refuse("the job is not a JSON object")),
        Err(error) => Err(refuse(format!("the job is not valid JSON: {error}"))),
    }
}

/// A string field, trimmed. One that is absent, null or blank is `None`.
pub(super) fn text_field<'a>(object: &'a Value, name: &str) -> Result<Option<&'a str>> {
    match &object[name] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
        _ => Err(refuse(format!("`{name}` must be a string"))),
    }
}

pub(super) fn refuse(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, why)
}
