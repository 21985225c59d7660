//! A server's input schema, made fit for our validator and for providers.

use art_core::Schema;
use serde_json::{Map, Value, json};

/// The schema with what providers insist on filled in. One that does not compile is reduced until it does; the
/// server still checks the arguments itself.
pub(crate) fn usable(listed: &Value) -> Value {
    let mut root = listed.as_object().cloned().unwrap_or_default();
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    let mut schema = Value::Object(root);
    give_arrays_items(&mut schema);
    if compiles(&schema) {
        return schema;
    }
    if let Some(root) = schema.as_object_mut() {
        root.remove("$schema");
    }
    if compiles(&schema) { schema } else { reduced(&schema) }
}

fn compiles(schema: &Value) -> bool {
    Schema::compile(schema.clone()).is_ok()
}

/// OpenAI and Gemini refuse an array without `items`.
fn give_arrays_items(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|all| all.iter().any(|it| it == "array"));
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(give_arrays_items)
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                all.iter_mut().for_each(give_arrays_items)
            }
            ("items" | "additionalProperties", inner) => give_arrays_items(inner),
            _ => {}
        }
    }
}

/// The properties alone, each with those of its keywords that compile.
fn reduced(schema: &Value) -> Value {
    let sound_keywords = |property: &Value| {
        let mut keywords = property.as_object().cloned().unwrap_or_default();
        keywords.retain(|keyword, value| compiles(&json!({"properties": {"it": {keyword: value}}})));
        let mut property = Value::Object(keywords);
        give_arrays_items(&mut property);
        property
    };
    let properties = schema["properties"].as_object().into_iter().flatten();
    let properties: Map<_, _> = properties.map(|(name, property)| (name.clone(), sound_keywords(property))).collect();
    let is_required =
        |name: &&String| schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == *name));
    let required: Vec<_> = properties.keys().filter(is_required).collect();
    let reduced = json!({"type": "object", "properties": properties, "required": required});
    if compiles(&reduced) { reduced } else { json!({"type": "object", "properties": {}}) }
}
