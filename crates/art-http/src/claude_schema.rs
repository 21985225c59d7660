//! Fits a schema to the subset that the structured outputs of Claude and of Bedrock take.

use serde_json::{Map, Value};

use crate::schema::{for_each, inline_refs};

const STRING_FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];

/// The schema with every object closed, and each rule that the API lacks moved into a description.
///
/// `None` if the subset would forbid what the schema is for: a value of any type, a map, a tuple or recursion.
pub fn enforceable(schema: &Value) -> Option<Value> {
    let mut schema = inline_refs(schema);
    let mut fits = schema.is_object();
    for_each(&mut schema, &mut |inner| fits &= restrict(inner));
    fits.then_some(schema)
}

/// Whether the schema, apart from those inside it, now fits.
fn restrict(schema: &mut Map<String, Value>) -> bool {
    if let Some(variants) = schema.remove("oneOf") {
        schema.entry("anyOf").or_insert(variants);
    }
    let fits = is_expressible(schema);
    schema.retain(|keyword, _| !keyword.starts_with('$') && keyword != "additionalProperties");
    describe_other_rules(schema);
    if schema.contains_key("properties") {
        schema.insert("additionalProperties".into(), false.into());
    }
    fits
}

fn is_expressible(schema: &Map<String, Value>) -> bool {
    let has = |keyword| schema.contains_key(keyword);
    let field = |keyword| schema.get(keyword).unwrap_or(&Value::Null);
    let allows = |kind: &str| match field("type") {
        Value::Array(kinds) => kinds.iter().any(|known| known == kind),
        single => single == kind,
    };
    let is_shaped = if allows("object") || has("properties") {
        let is_map = has("patternProperties") || field("additionalProperties").is_object();
        let is_typed = field("properties").as_object().is_some_and(|named| named.values().all(Value::is_object));
        allows("object") && is_typed && !is_map && !has("anyOf")
    } else if allows("array") {
        field("items").is_object() && !has("prefixItems")
    } else if let Some(variants) = field("anyOf").as_array() {
        variants.iter().all(Value::is_object)
    } else {
        has("type") || ["const", "enum"].into_iter().any(|name| has(name) && is_supported(name, field(name)))
    };
    is_shaped && !has("allOf")
}

fn describe_other_rules(schema: &mut Map<String, Value>) {
    let (kept, others): (Map<_, _>, Map<_, _>) =
        std::mem::take(schema).into_iter().partition(|(keyword, value)| is_supported(keyword, value));
    *schema = kept;
    if !others.is_empty() {
        let words = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{words} {}", Value::Object(others));
        schema.insert("description".into(), description.trim_start().into());
    }
}

fn is_supported(keyword: &str, value: &Value) -> bool {
    let is_plain = |value: &Value| !value.is_object() && !value.is_array();
    match keyword {
        "anyOf" | "description" | "items" | "properties" | "required" | "title" | "type" => true,
        "const" => is_plain(value),
        "enum" => value.as_array().is_some_and(|values| values.iter().all(is_plain)),
        "format" => STRING_FORMATS.iter().any(|format| value == format),
        "minItems" => value.as_u64().is_some_and(|least| least <= 1),
        _ => false,
    }
}
