//! Reading what a model proposes, from labels, from JSON or from plain prose.

use serde_json::{Map, Value};

use super::{
    as_text, beginning, first_of, first_text, labels,
    tools::{Tools, leading_name},
};
use crate::{json::find_json, think::ThinkSplitter};

const REASONING_CHARS: usize = 200;
const WAYS_TO_FINISH: [&str; 10] =
    ["finish", "finished", "final", "final_answer", "answer", "respond", "reply", "none", "agree", "disagree"];

pub(super) struct Proposal {
    pub(super) verb: Verb,
    /// The answer, or the tool's query or arguments.
    pub(super) value: String,
    pub(super) reasoning: String,
    /// How the reply was read, for the trace.
    pub(super) form: &'static str,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verb {
    Finish,
    Ignore,
    /// Anything else that the model asked for, be it a tool on offer or not.
    Use(String),
}

pub(super) fn without_thinking(reply: &str) -> String {
    let mut splitter = ThinkSplitter::new(false);
    splitter.push(reply);
    splitter.finish().1.visible
}

pub(super) fn read(reply: &str, tools: &Tools) -> Proposal {
    let [action, result, reasoning] = labels::read(reply).map(|value| value.filter(|value| !value.is_empty()));
    let labelled_reason = || reasoning.clone().unwrap_or_else(|| beginning(reply, REASONING_CHARS).to_owned());
    let (verb, value, reason, form) = if let Some(action) = action {
        (verb(&action, tools), result.unwrap_or_else(|| after_verb(&action)), None, "labels")
    } else if let Some((verb, value, reason)) = from_json(reply, tools) {
        (verb, value, reason, "JSON")
    } else if tools.offered.is_empty() && bare(reply).trim_end_matches('.').eq_ignore_ascii_case("ignore") {
        (Verb::Ignore, String::new(), None, "prose")
    } else {
        (Verb::Finish, result.unwrap_or_else(|| reply.to_owned()), None, "prose")
    };
    Proposal { verb, value, reasoning: reason.unwrap_or_else(labelled_reason), form }
}

fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "*`\"'[]<>".contains(c))
}

fn verb(action: &str, tools: &Tools) -> Verb {
    let action = bare(action.lines().next().unwrap_or_default());
    match leading_name(action).to_lowercase().as_str() {
        word if word != "finish" && tools.named_by(action).is_some() => Verb::Use(action.to_owned()),
        "ignore" => Verb::Ignore,
        word if WAYS_TO_FINISH.contains(&word) => Verb::Finish,
        _ => Verb::Use(action.to_owned()),
    }
}

/// What stands in for a missing result: the lines under the action, or arguments on its line.
fn after_verb(action: &str) -> String {
    let (line, below) = action.split_once('\n').unwrap_or((action, ""));
    let inline = line.find('{').map(|start| line[start..].trim_end_matches(')'));
    inline.filter(|_| below.trim().is_empty()).unwrap_or(below).trim().to_owned()
}

fn from_json(reply: &str, tools: &Tools) -> Option<(Verb, String, Option<String>)> {
    let object = Value::Object(find_object(reply)?);
    let named = first_text(&object, &["tool_name", "tool"]);
    let action =
        first_text(&object, &["action"]).filter(|action| named.is_none() || !action.eq_ignore_ascii_case("tool"));
    let verb = verb(action.or(named)?, tools);
    let arguments =
        first_of(&object, &["args", "tool_args", "arguments"]).filter(|args| **args != Value::Object(Map::new()));
    let text = first_of(&object, &["result", "final", "final_text"]);
    let value = match &verb {
        // An answer that is JSON may have an `action` field of its own.
        Verb::Use(name)
            if tools.named_by(name).is_none() && (tools.offered.is_empty() || arguments.or(text).is_none()) =>
        {
            named.and(arguments)?;
            None
        }
        Verb::Use(_) => arguments.or(text),
        _ => text.or_else(|| first_of(&object["args"], &["query", "q"])),
    };
    let reason = first_text(&object, &["reasoning", "reason"]).map(String::from);
    Some((verb, value.map(as_text).unwrap_or_default(), reason))
}

fn find_object(text: &str) -> Option<Map<String, Value>> {
    match find_json(text)? {
        Value::Object(object) => Some(object),
        _ => None,
    }
}

/// The arguments in a value that is a JSON object, fenced or not.
pub(super) fn arguments(value: &str) -> Option<Map<String, Value>> {
    value.starts_with(['{', '`']).then(|| find_object(value)).flatten()
}
