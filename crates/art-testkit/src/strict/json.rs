//! Lenient reading of request bodies, and the framing of events.

use serde_json::Value;

/// The items of an array; anything else has none.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string; anything else is empty.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether a name or an id matches `^[a-zA-Z0-9_-]{1,most}$`.
pub(super) fn is_plain(name: &str, most: usize) -> bool {
    (1..=most).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// A JSON Schema and all the schemas inside it.
pub(super) fn subschemas(schema: &Value) -> Vec<&Value> {
    let named = ["properties", "$defs", "definitions"].into_iter().filter_map(|key| schema[key].as_object());
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| items(&schema[key]));
    let children = named.flat_map(|schemas| schemas.values()).chain(listed).chain(schema.get("items"));
    std::iter::once(schema).chain(children.flat_map(subschemas)).collect()
}

/// A server-sent event without a name.
pub(super) fn data_event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

/// A server-sent event that is named after its `type`.
pub(super) fn typed_event(data: &Value) -> String {
    format!("event: {}\n{}", text(&data["type"]), data_event(data))
}

/// Whether a model's name begins with one of `families`.
pub(super) fn is_of(model: &str, families: &[&str]) -> bool {
    families.iter().any(|family| model.starts_with(family))
}
