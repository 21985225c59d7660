//! Reading a call's arguments, within limits.

use art_core::{ToolCall, parse_bounded_json};
use serde_json::{Map, Value};

use super::Arguments;
use crate::sanitise::excerpt;

const MAX_DEPTH: usize = 10;
const MAX_STRING_BYTES: usize = 1_000_000;
const QUOTED_BYTES: usize = 500;

enum Fault {
    TooDeep,
    TooLong { path: String, bytes: usize },
}

pub(super) fn parse(call: &ToolCall) -> Result<Arguments, String> {
    let mut value = parse_json(call.arguments())?;
    let is_mended = !value.is_object();
    // Some models encode the object once more, as a string.
    while let Value::String(inner) = &value
        && inner.trim_start().starts_with(['{', '"'])
    {
        value = parse_json(inner)?;
    }
    if value.is_null() || value == "" {
        value = Value::Object(Map::new());
    }
    check(&value, 1).map_err(Fault::describe)?;
    if !value.is_object() {
        let sent = excerpt(call.arguments(), QUOTED_BYTES);
        return Err(format!("The arguments must be a JSON object of names and values. You sent: {sent}"));
    }
    Ok(Arguments { value, is_mended })
}

/// What came out of a string is held to the same limits, and the stored call must be readable again.
pub(super) fn parse_mended(mended: &Value) -> Result<Arguments, String> {
    check(mended, 1).map_err(Fault::describe)?;
    Ok(Arguments { value: parse_json(&mended.to_string())?, is_mended: true })
}

fn parse_json(text: &str) -> Result<Value, String> {
    parse_bounded_json(text).map_err(|error| {
        if error.to_string().starts_with("recursion limit") {
            return Fault::TooDeep.describe();
        }
        let sent = excerpt(text, QUOTED_BYTES);
        format!("The arguments are not valid JSON ({error}). Call again with one JSON object. You sent: {sent}")
    })
}

fn check(value: &Value, depth: usize) -> Result<(), Fault> {
    match value {
        _ if depth > MAX_DEPTH => Err(Fault::TooDeep),
        Value::String(text) => check_length(text),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check(item, depth + 1).map_err(|fault| fault.under(&index.to_string()))?;
            }
            Ok(())
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                check_length(name).and_then(|()| check(field, depth + 1)).map_err(|fault| fault.under(name))?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn check_length(text: &str) -> Result<(), Fault> {
    if text.len() > MAX_STRING_BYTES { Err(Fault::TooLong { path: String::new(), bytes: text.len() }) } else { Ok(()) }
}

impl Fault {
    fn under(self, parent: &str) -> Self {
        match self {
            Self::TooLong { path, bytes } => Self::TooLong { path: format!("/{}{path}", excerpt(parent, 100)), bytes },
            Self::TooDeep => self,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::TooDeep => format!("The arguments are nested deeper than the limit of {MAX_DEPTH} levels."),
            Self::TooLong { path, bytes } => {
                format!("The string at {path} has {bytes} bytes; the limit is {MAX_STRING_BYTES} bytes.")
            }
        }
    }
}
