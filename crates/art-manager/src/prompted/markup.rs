//! The text form of tool calls: written strictly, read tolerantly.

use art_core::ToolCall;
use serde::Deserialize;
use serde_json::{Deserializer, Value, json, value::RawValue};

pub(super) const OPEN: &str = "<tool_call>";
pub(super) const CLOSE: &str = "</tool_call>";
pub(super) const FENCE: &str = "```";
pub(super) const EXAMPLE: &str =
    "<tool_call>[\n{\"name\": \"tool_name\", \"arguments\": {\"key\": \"value\"}}\n]</tool_call>";
/// The call that stands for markup that cannot be read. Its arguments hold the `text` and the `problem`.
const UNREADABLE: &str = "unreadable_tool_call";

#[derive(Deserialize)]
struct Written<'a> {
    name: Option<String>,
    #[serde(borrow, alias = "parameters", alias = "args")]
    arguments: Option<&'a RawValue>,
    /// Some models copy the nesting of the tool list.
    #[serde(borrow)]
    function: Option<Box<Written<'a>>>,
}

/// The calls in what stood between the tags. One bad call spoils them all, so that no batch runs by half.
pub(super) fn read(text: &str) -> Result<Vec<ToolCall>, String> {
    let is_filler = |c: char| c.is_whitespace() || "[],}`".contains(c);
    let mut rest = after_fence(text.trim_start()).trim_start_matches(is_filler);
    let mut calls = Vec::new();
    while rest.starts_with('{') {
        let mut objects = Deserializer::from_str(rest).into_iter::<Written>();
        let Some(written) = objects.next() else { break };
        calls.push(written.map_err(|error| error.to_string())?.into_call()?);
        rest = rest[objects.byte_offset()..].trim_start_matches(is_filler);
    }
    let is_all_read = if calls.is_empty() { rest.is_empty() } else { !rest.contains("\"name\"") };
    if is_all_read { Ok(calls) } else { Err("it is not a JSON list of calls".into()) }
}

/// The text after a leading code fence and its language.
pub(super) fn after_fence(text: &str) -> &str {
    let language = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.strip_prefix(FENCE).map_or(text, |rest| rest.trim_start_matches(language).trim_start())
}

impl Written<'_> {
    fn into_call(self) -> Result<ToolCall, String> {
        match (self.name, self.function) {
            (Some(name), _) if !name.trim().is_empty() => {
                let raw = self.arguments.map_or("", RawValue::get);
                let unquoted = serde_json::from_str::<String>(raw);
                Ok(ToolCall::new(name.trim(), unquoted.unwrap_or_else(|_| raw.into())))
            }
            (_, Some(nested)) => nested.into_call(),
            _ => Err("a call has no \"name\"".into()),
        }
    }
}

pub(super) fn unreadable(text: &str, problem: &str) -> ToolCall {
    ToolCall::new(UNREADABLE, json!({"text": text, "problem": problem}).to_string())
}

/// The text and the problem of a call that [`unreadable`] made.
pub(super) fn as_unreadable(call: &ToolCall) -> Option<(String, String)> {
    let arguments = (call.name() == UNREADABLE).then(|| call.parse_arguments().ok())??;
    Some((arguments["text"].as_str()?.into(), arguments["problem"].as_str()?.into()))
}

pub(super) fn write<'a>(calls: impl Iterator<Item = &'a ToolCall>) -> String {
    let (mut listed, mut blocks) = (Vec::new(), Vec::new());
    for call in calls {
        match as_unreadable(call) {
            Some((text, _)) => blocks.push(format!("{OPEN}{text}{CLOSE}")),
            None => {
                listed.push(format!(
                    r#"{{"name": {}, "arguments": {}}}"#,
                    Value::from(call.name()),
                    call.wire_arguments()
                ));
            }
        }
    }
    if !listed.is_empty() {
        blocks.insert(0, format!("{OPEN}[{}]{CLOSE}", listed.join(", ")));
    }
    blocks.join("\n")
}
