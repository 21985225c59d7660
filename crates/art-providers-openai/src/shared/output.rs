//! Asking for JSON of a given shape.

use art_core::Schema;
use art_http::JsonBody;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::strict::strict_form;

/// How a host takes an output schema.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutputForm {
    JsonSchema,
    /// As `JsonSchema` if the root is an object, else as `Prompt`.
    ObjectSchema,
    /// JSON mode, with the schema in the prompt.
    JsonObject,
    Prompt,
}

/// What to send for an output schema.
#[derive(Default)]
pub(crate) struct OutputRequest {
    /// The name, the schema and `strict`.
    pub(crate) schema: Option<Value>,
    pub(crate) json_mode: bool,
    /// An addition to the system prompt.
    pub(crate) instruction: Option<String>,
}

impl OutputRequest {
    pub(crate) fn new(schema: Option<&Schema>, form: OutputForm, strict: bool, body: &mut JsonBody<'_>) -> Self {
        let Some(schema) = schema.map(Schema::json) else { return Self::default() };
        let is_object = schema["type"] == "object";
        if form == OutputForm::JsonSchema || form == OutputForm::ObjectSchema && is_object {
            let converted = if strict { strict_form(schema) } else { None };
            if strict && converted.is_none() {
                body.warn("the output schema has no strict form, so it is sent without `strict`");
            }
            let schema = converted.as_ref().unwrap_or(schema);
            return Self {
                schema: Some(json!({ "name": "output", "schema": schema, "strict": converted.is_some() })),
                ..Self::default()
            };
        }
        let instruction = format!("Give your final answer as JSON alone. It must match this JSON Schema: {schema}");
        Self { schema: None, json_mode: form == OutputForm::JsonObject && is_object, instruction: Some(instruction) }
    }
}
