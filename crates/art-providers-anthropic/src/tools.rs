//! Tool definitions. The API refuses a schema that is not valid by the 2020-12 draft.

use art_core::ToolSpec;
use art_http::schema::{for_each, object_root};
use serde_json::{Map, Value, json};

pub(crate) fn definition(spec: &ToolSpec) -> Value {
    let mut input_schema = object_root(&spec.parameters);
    for_each(&mut input_schema, &mut modernise);
    json!({ "name": spec.wire_name(), "description": spec.description, "input_schema": input_schema })
}

/// Rewrites the keywords whose form has changed since earlier drafts.
fn modernise(schema: &mut Map<String, Value>) {
    schema.retain(|keyword, value| keyword != "required" || value.is_array());
    if let Some(tuple) = schema.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
        schema.insert("prefixItems".into(), tuple);
        let others = schema.remove("additionalItems").unwrap_or_else(|| json!({}));
        schema.insert("items".into(), others);
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) else { continue };
        schema.remove(exclusive);
        if is_exclusive && let Some(number) = schema.remove(bound) {
            schema.insert(exclusive.into(), number);
        }
    }
}
