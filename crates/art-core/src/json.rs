//! JSON from outside, as a tree of bounded size.

use serde::de::Error as _;
use serde_json::{Error, Value};

/// More than any model can write in one reply.
const MOST_VALUES: usize = 100_000;

/// Parses what a model or a provider wrote, and refuses more than 100,000 values.
///
/// A tree can take a hundred times the bytes of its text, so a limit on those does not bound it.
pub fn parse_bounded_json(text: &str) -> Result<Value, Error> {
    if text.len() > MOST_VALUES && values(text).nth(MOST_VALUES).is_some() {
        return Err(Error::custom(format!("more than {MOST_VALUES} values")));
    }
    serde_json::from_str(text)
}

/// The marks outside strings that a value may follow.
fn values(text: &str) -> impl Iterator<Item = u8> {
    let mut in_string = false;
    let mut is_escaped = false;
    text.bytes().filter(move |&byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        !in_string && matches!(byte, b'[' | b'{' | b',')
    })
}

/// About the length of a value as JSON.
pub(crate) fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(text_bytes).sum::<usize>() + 2,
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + text_bytes(field)).sum::<usize>() + 2,
        _ => 4,
    }
}

/// Not part of the API. A copy whose text is the same whether or not the build has serde_json's `preserve_order`.
#[doc(hidden)]
pub fn sorted_json(value: &Value) -> Value {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted
}
