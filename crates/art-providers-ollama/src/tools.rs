//! Tool definitions, in the schema keywords that Ollama's types have a slot for.

use art_core::ToolSpec;
use art_http::schema::{for_each, inline_refs, modernise, object_root};
use serde_json::{Map, Value, json};

pub(crate) fn definition(spec: &ToolSpec) -> Value {
    let mut parameters = object_root(&inline_refs(&spec.parameters));
    for_each(&mut parameters, &mut fit);
    let function = json!({ "name": spec.wire_name(), "description": spec.description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}

fn fit(schema: &mut Map<String, Value>) {
    while schema.contains_key("allOf") {
        merge_all_of(schema);
    }
    if let Some(choices) = schema.remove("oneOf") {
        schema.entry("anyOf").or_insert(choices);
    }
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    modernise(schema);
    // The server refuses the whole request over a schema that is `true` or `false`.
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|_, property| *property != false);
        properties.values_mut().for_each(as_object);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| *choice != false);
        choices.iter_mut().for_each(as_object);
    }
}

fn as_object(schema: &mut Value) {
    if !schema.is_object() {
        *schema = json!({});
    }
}

fn merge_all_of(schema: &mut Map<String, Value>) {
    let Some(Value::Array(mut parts)) = schema.remove("allOf") else { return };
    if parts.iter().any(|part| part.get("properties").is_some()) {
        schema.insert("allOf".into(), parts.into());
        parts = vec![object_root(&std::mem::take(schema).into())];
    }
    for (keyword, value) in parts.iter().filter_map(Value::as_object).flatten() {
        schema.entry(keyword).or_insert_with(|| value.clone());
    }
}
