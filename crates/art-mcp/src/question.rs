//! A server's `elicitation/create` as a question for the user, and their decision as its result.

use art_core::{Question, journal::Decision};
use serde_json::{Value, json};

use crate::schema;

pub(crate) fn for_user(server: &str, params: &Value) -> Question {
    let text = format!("The MCP server `{server}` asks: {}", params["message"].as_str().unwrap_or_default());
    if params["mode"] == "url" {
        let address = params["url"].as_str().unwrap_or_default();
        return Question::new(format!("{text}\nIf you trust this address, open it, and then say yes: {address}"));
    }
    let mut form = schema::usable(&params["requestedSchema"]);
    if form["properties"] == json!({}) {
        return Question::new(text);
    }
    if let Some(required) = form.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|name| !defaults(params).any(|(field, _)| name == field));
    }
    Question::new(text).with_schema(form)
}

pub(crate) fn answer(params: &Value, decision: Decision) -> Value {
    if !decision.approved {
        return json!({"action": "decline"});
    }
    if params["mode"] == "url" {
        return json!({"action": "accept"});
    }
    let mut content = decision.answer.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
    for (field, default) in defaults(params) {
        content.entry(field).or_insert_with(|| default.clone());
    }
    json!({"action": "accept", "content": content})
}

fn defaults(params: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let fields = params["requestedSchema"]["properties"].as_object().into_iter().flatten();
    fields.map(|(name, field)| (name, &field["default"])).filter(|(_, default)| !default.is_null())
}
