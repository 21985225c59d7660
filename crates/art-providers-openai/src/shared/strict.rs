//! The strict form of a schema: every property required, and no others allowed.

use art_http::schema::for_each;
use serde_json::{Map, Value, json};

const REFUSED: [&str; 9] = [
    "allOf",
    "oneOf",
    "not",
    "if",
    "patternProperties",
    "dependentRequired",
    "dependentSchemas",
    "contains",
    "prefixItems",
];

/// `None` unless whatever fits the strict form also fits `schema`, and no map is lost: an optional property must allow
/// `null`, which the model then writes for it.
pub(super) fn strict_form(schema: &Value) -> Option<Value> {
    let mut strict = schema.clone();
    let mut converts = schema["type"] == "object";
    let mut is_root = true;
    for_each(&mut strict, &mut |schema| converts &= tighten(schema, std::mem::take(&mut is_root)));
    converts.then_some(strict)
}

/// Whether this schema, apart from those inside it, has a strict form.
fn tighten(schema: &mut Map<String, Value>, is_root: bool) -> bool {
    schema.remove("$schema");
    schema.remove("default");
    let has = |keyword: &&str| schema.contains_key(*keyword);
    if REFUSED.iter().any(has) || !["type", "anyOf", "$ref"].iter().any(has) {
        return false;
    }
    if !schema.get("type").is_some_and(|types| includes(types, "object")) {
        return true;
    }
    let is_closed = schema.get("additionalProperties").map(|others| *others == false);
    let none = Map::new();
    let properties = schema.get("properties").and_then(Value::as_object).unwrap_or(&none);
    let is_required = |name: &str| schema.get("required").is_some_and(|required| includes(required, name));
    let converts = is_closed.unwrap_or(is_root || !properties.is_empty())
        && properties
            .iter()
            .all(|(name, property)| property.is_object() && (is_required(name) || allows_null(property)));
    let all = properties.keys().map(String::as_str).collect();
    schema.extend([("required".into(), all), ("additionalProperties".into(), false.into())]);
    schema.entry("properties").or_insert_with(|| json!({}));
    converts
}

fn allows_null(schema: &Value) -> bool {
    let is_listed = schema["enum"].as_array().is_none_or(|values| values.contains(&Value::Null));
    includes(&schema["type"], "null") && is_listed
        || schema["anyOf"].as_array().is_some_and(|branches| branches.iter().any(allows_null))
}

fn includes(one_or_many: &Value, name: &str) -> bool {
    one_or_many == name || one_or_many.as_array().is_some_and(|many| many.iter().any(|one| one == name))
}
