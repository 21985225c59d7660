//! Tool definitions. The API refuses a schema that is not valid by the 2020-12 draft.

use art_core::ToolSpec;
use art_http::schema::{for_each, modernise, object_root};
use serde_json::{Value, json};

pub(crate) fn definition(spec: &ToolSpec) -> Value {
    let mut input_schema = object_root(&spec.parameters);
    for_each(&mut input_schema, &mut modernise);
    json!({ "name": spec.wire_name(), "description": spec.description, "input_schema": input_schema })
}
