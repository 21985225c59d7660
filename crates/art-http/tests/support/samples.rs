//! Synthetic conversations and schemas that every wire must take.

#![allow(dead_code, reason = "each crate that includes this uses a part of it")]

use art_core::{Media, Message, Opaque, Part, Prompt, Role, Schema, Text, ToolCall, ToolResult, ToolSet, ToolSpec};
use serde_json::{Value, json};

pub(crate) fn image() -> Part {
    Part::Image(Media::from_bytes("image/png", b"png"))
}

pub(crate) fn document(media_type: &str, bytes: &[u8]) -> Part {
    Part::Document(Media::from_bytes(media_type, bytes).with_name("report"))
}

/// A tool loop that another provider began, with everything in it that a strict wire could object to.
pub(crate) fn foreign_conversation() -> Prompt {
    let foreign = || Opaque::new("other", json!({ "signature": "foreign", "thoughtSignature": "foreign" }));
    let call = |id: &str, arguments| {
        ToolCall::new("notes.find", arguments).with_id(id).with_provider_id("other", format!("functions.find:{id}"))
    };
    let (first, second) = (call("call00001", r#"{"text": "a"}"#).with_opaque(foreign()), call("call00002", r#"{"te"#));
    let thought = Part::Reasoning(Text::new("foreign thought").with_opaque(foreign()));
    let failed = Part::ToolResult(ToolResult::error(second.reference(), "bad arguments"));
    let found = ToolResult::new(first.reference(), "found");
    Prompt::from([
        Message::system("Be brief."),
        Message::assistant("How can I help?"),
        Message::user("Find a."),
        Message::assistant(""),
        Message::new(Role::Assistant, [thought.clone()]),
        Message::system("Use tools."),
        Message::new(Role::User, [Part::text("And this."), image()]),
        Message::assistant("Looking."),
        Message::new(
            Role::Assistant,
            [thought, Part::Opaque(foreign()), Part::ToolCall(first), Part::ToolCall(second)],
        ),
        Message::new(Role::Tool, [failed, image()]),
        Message::tool(found),
        Message::user("Well?"),
    ])
}

/// One tool, whose name no wire takes as it is.
pub(crate) fn find_tool() -> ToolSet {
    let parameters = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
    [ToolSpec::new("notes.find", "Finds a note.", parameters)].into_iter().collect()
}

/// Schemas as MCP servers write them.
pub(crate) fn awkward_tools() -> ToolSet {
    let variant = |kind, field: &str| json!({ "properties": { "kind": { "const": kind }, field: { "type": "string" } }, "required": ["kind", field] });
    let node = json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/node" } } });
    let loose = json!({
        "anything": true,
        "maybe": { "type": ["string", "null"], "required": true },
        "either": { "oneOf": [{ "type": "string" }, true] },
        "wrapped": { "allOf": [{ "$ref": "#/definitions/count" }], "description": "How many." },
        "joined": { "allOf": [{ "properties": { "a": {} } }, { "properties": { "b": {} } }] },
        "const": { "type": "string" },
        "pair": { "type": "array", "items": [{ "type": "number", "minimum": 0, "exclusiveMinimum": true }] },
    });
    let definitions = json!({ "count": { "type": "integer" } });
    let schemas = [
        ("all_of", json!({ "allOf": [variant("a", "x"), { "properties": { "y": { "type": "number" } } }] })),
        ("bare", json!({ "$schema": "http://json-schema.org/draft-07/schema#" })),
        ("loose", json!({ "properties": loose, "required": ["ghost"], "definitions": definitions })),
        ("none", Value::Null),
        ("one_of", json!({ "oneOf": [variant("a", "x"), variant("b", "y")] })),
        ("recursive", json!({ "$ref": "#/$defs/node", "$defs": { "node": node } })),
    ];
    schemas.into_iter().map(|(name, schema)| ToolSpec::new(name, "A tool.", schema)).collect()
}

/// A schema that accepts every value, since adapters only send it.
pub(crate) fn schema(json: Value) -> Schema {
    Schema::with_check(json, |_| Ok(()))
}

pub(crate) fn city_schema() -> Schema {
    let properties = json!({ "name": { "type": "string" }, "people": { "type": "integer", "minimum": 0 } });
    schema(json!({ "type": "object", "properties": properties, "required": ["name"] }))
}

/// "Hello", then `reply`, then a result for each of its calls.
pub(crate) fn follow_up(reply: &Message) -> Prompt {
    let results = reply.tool_calls().map(|call| Message::tool(ToolResult::new(call.reference(), "done")));
    [Message::user("Hello"), reply.clone()].into_iter().chain(results).collect()
}
