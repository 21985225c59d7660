//! The steps taken so far.

use serde_json::Value;

use super::{as_text, beginning, first_of, first_text};

pub(super) const PREVIEW_CHARS: usize = 200;

/// A step, whether its action is nested or flat.
#[derive(Clone, Debug)]
pub(super) struct Step<'a> {
    pub(super) action: &'a str,
    pub(super) tool: Option<&'a str>,
    pub(super) arguments: Option<&'a Value>,
    output: Option<&'a Value>,
}

impl<'a> Step<'a> {
    pub(super) fn new(step: &'a Value) -> Self {
        let action = if step["action"].is_object() { &step["action"] } else { step };
        let tool = first_text(action, &["tool_name", "tool"]);
        Self {
            action: first_text(action, &["action", "type"]).unwrap_or(if tool.is_some() { "tool" } else { "note" }),
            tool,
            arguments: first_of(action, &["args", "input"])
                .filter(|args| args.as_object().is_none_or(|a| !a.is_empty())),
            output: first_of(step, &["output", "result", "content", "final", "note", "summary"])
                .or_else(|| first_of(action, &["final", "reasoning"])),
        }
    }

    /// The tool, if this step was a search.
    pub(super) fn search_tool(&self) -> Option<&'a str> {
        self.tool.filter(|tool| self.action.eq_ignore_ascii_case("tool") && tool.to_lowercase().contains("search"))
    }

    /// The whole of the output's first text, or else the beginning of the output.
    pub(super) fn preview(&self) -> String {
        let Some(output) = self.output else { return String::new() };
        let content = if output.is_array() { output } else { &output["content"] };
        match content[0]["text"].as_str() {
            Some(text) => text.to_owned(),
            None => beginning(&as_text(output), PREVIEW_CHARS).to_owned(),
        }
    }
}
