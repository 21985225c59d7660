//! What wires have in common when they write a conversation.

use std::borrow::Cow;

use art_core::{CallOptions, Error, ErrorKind, Message, Result, Role, Schema, ToolCall, ToolChoice};
use serde::Serialize;
use serde_json::value::RawValue;

pub use crate::attachments::attachments_after_results;
use crate::{JsonBody, body::make_room, to_json};

/// Encodes values with commas between them and no brackets, as [`JsonBody::list`] and [`write_turns`] take them.
pub fn to_json_items(items: &[impl Serialize]) -> Result<Vec<u8>> {
    let mut json = to_json(items)?;
    json.pop();
    json.remove(0);
    Ok(json)
}

/// Writes the field `name` as turns of the form `{"role": ROLE, ITEMS_FIELD: [..]}`, from pairs of a role and its
/// [items](to_json_items). Neighbours of one role become one turn, and a pair without items is left out.
pub fn write_turns(
    body: &mut JsonBody<'_>,
    (name, items_field): (&str, &str),
    turns: &[(&str, impl AsRef<[u8]>)],
) -> Result<()> {
    /// Room for the role and the brackets around a turn.
    const TURN_BYTES: usize = 40;
    body.write(name, |bytes| {
        make_room(bytes, turns.iter().map(|(_, items)| items.as_ref().len() + TURN_BYTES).sum());
        bytes.push(b'[');
        let mut open_role = None;
        for (role, items) in turns.iter().filter(|(_, items)| !items.as_ref().is_empty()) {
            if open_role == Some(role) {
                bytes.push(b',');
            } else {
                if open_role.is_some() {
                    bytes.extend_from_slice(b"]},");
                }
                for piece in [r#"{"role":""#, role, r#"",""#, items_field, r#"":["#] {
                    bytes.extend_from_slice(piece.as_bytes());
                }
                open_role = Some(role);
            }
            bytes.extend_from_slice(items.as_ref());
        }
        bytes.extend_from_slice(if open_role.is_some() { b"]}]" } else { b"]" });
        Ok(())
    })
}

/// The messages with each run of tool results in the order of their calls, for wires that pair the two by position.
pub fn in_call_order(messages: &[Message]) -> Cow<'_, [Message]> {
    let mut ordered = Cow::Borrowed(messages);
    for (at, asking) in messages.iter().enumerate().filter(|(_, message)| message.role() == Role::Assistant) {
        let count = messages[at + 1..].iter().take_while(|message| message.role() == Role::Tool).count();
        let run = at + 1..at + 1 + count;
        let place = |answer: &Message| {
            let first = answer.tool_results().next()?;
            asking.tool_calls().position(|call| call.id() == first.call.id())
        };
        if count > 1 && !messages[run.clone()].is_sorted_by_key(place) {
            ordered.to_mut()[run].sort_by_cached_key(place);
        }
    }
    ordered
}

/// A call's [arguments](ToolCall::wire_arguments), for wires that take them as an object.
pub fn raw_arguments(call: &ToolCall) -> Result<&RawValue> {
    serde_json::from_str(call.wire_arguments()).map_err(|error| {
        Error::new(ErrorKind::InvalidRequest, format!("the arguments of call {} cannot be sent: {error}", call.id()))
    })
}

/// The tool choice to send, with a tool under its wire name. Without tools there is none, and a choice that the tools
/// on offer cannot meet is an error.
pub fn wire_tool_choice(options: &CallOptions) -> Result<Option<ToolChoice>> {
    let unmet = |what: &str| Error::new(ErrorKind::InvalidRequest, format!("the tool choice needs {what} on offer"));
    let tools = options.tools();
    match &options.params().tool_choice {
        Some(ToolChoice::Tool(name)) => {
            let spec = tools.find(name).ok_or_else(|| unmet(&format!("the tool `{name}`, which is not")))?;
            Ok(Some(ToolChoice::Tool(spec.wire_name().into())))
        }
        Some(ToolChoice::Required) if tools.is_empty() => Err(unmet("a tool, and none is")),
        choice => Ok(choice.clone().filter(|_| !tools.is_empty())),
    }
}

/// Warns if a message names its author, for wires that have no place for that.
pub fn warn_of_names(body: &mut JsonBody<'_>, messages: &[Message]) {
    if messages.iter().any(|message| message.name().is_some() && message.role() != Role::Tool) {
        body.warn("this provider takes no author names, so the messages were sent without theirs");
    }
}

/// Asks for JSON in words, for a system prompt, where the provider cannot enforce `schema` itself.
pub fn schema_instruction(schema: &Schema) -> String {
    format!("Give your final answer as JSON alone, matching this JSON Schema: {}", schema.json())
}
