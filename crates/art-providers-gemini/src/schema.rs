//! JSON Schemas, as Gemini takes them.

use art_core::ToolSpec;
use art_http::schema::{for_each, inline_refs, modernise, object_root};
use serde_json::{Map, Value, json};

pub(crate) fn declaration(spec: &ToolSpec) -> Value {
    let parameters = accepted(&object_root(&spec.parameters));
    json!({ "name": spec.wire_name(), "description": spec.description, "parametersJsonSchema": parameters })
}

/// References are inlined, since Gemini refuses one that has siblings or that makes a required property recursive.
pub(crate) fn accepted(schema: &Value) -> Value {
    let mut schema = inline_refs(schema);
    for_each(&mut schema, &mut fit);
    schema
}

fn fit(schema: &mut Map<String, Value>) {
    modernise(schema);
    schema.remove("$schema");
    if let Some(only) = schema.get("const").filter(|only| only.is_string() || only.is_number()).cloned() {
        schema.remove("const");
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(Value::Array(mut names)) = schema.remove("required") {
        names.retain(|name| name.as_str().and_then(|name| schema.get("properties")?.get(name)).is_some());
        if !names.is_empty() {
            schema.insert("required".into(), names.into());
        }
    }
}
