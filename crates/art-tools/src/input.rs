//! Reading a call's arguments, within limits.

use art_core::ToolCall;
use serde_json::Value;

use crate::sanitise::excerpt;

const MAX_DEPTH: usize = 10;
const MAX_STRING_BYTES: usize = 1_000_000;
const QUOTED_BYTES: usize = 500;

enum Fault {
    TooDeep,
    TooLong { path: String, bytes: usize },
}

/// The arguments as a JSON object, or what the model must correct.
pub(crate) fn parse(call: &ToolCall) -> Result<Value, String> {
    let quoted = || excerpt(call.arguments(), QUOTED_BYTES);
    let arguments = call.parse_arguments().map_err(|error| {
        if error.to_string().starts_with("recursion limit") {
            return Fault::TooDeep.describe();
        }
        format!("The arguments are not valid JSON ({error}). Call again with one JSON object. You sent: {}", quoted())
    })?;
    check(&arguments, 1).map_err(Fault::describe)?;
    if !arguments.is_object() {
        return Err(format!("The arguments must be a JSON object of names and values. You sent: {}", quoted()));
    }
    Ok(arguments)
}

fn check(value: &Value, depth: usize) -> Result<(), Fault> {
    match value {
        _ if depth > MAX_DEPTH => Err(Fault::TooDeep),
        Value::String(text) => check_length(text),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check(item, depth + 1).map_err(|fault| fault.under(&index.to_string()))),
        Value::Object(fields) => fields.iter().try_for_each(|(name, field)| {
            check_length(name).and_then(|()| check(field, depth + 1)).map_err(|fault| fault.under(name))
        }),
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
