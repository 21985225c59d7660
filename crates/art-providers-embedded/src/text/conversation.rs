//! A prompt in the terms of a chat template.

use art_core::ToolSpec;
use serde_json::Value;

use super::{CALL_CLOSE, CALL_OPEN};

pub(crate) struct Conversation {
    pub(crate) turns: Vec<Turn>,
    /// The JSON of each tool.
    pub(super) tools: Vec<String>,
    pub(crate) thinks: bool,
}

#[derive(Clone)]
pub(crate) struct Turn {
    pub(crate) role: &'static str,
    pub(crate) content: String,
    pub(crate) calls: Vec<Call>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) name: String,
    /// A JSON object, as the model spelled it.
    pub(crate) arguments: String,
}

impl Conversation {
    pub(crate) fn new(turns: Vec<Turn>) -> Self {
        Self { turns, tools: Vec::new(), thinks: false }
    }

    pub(crate) fn with_tools<'a>(self, tools: impl IntoIterator<Item = &'a ToolSpec>) -> Self {
        Self { tools: tools.into_iter().map(describe).collect(), ..self }
    }

    /// Adds to the system prompt.
    pub(crate) fn instruct(&mut self, instruction: &str) {
        match self.turns.first_mut() {
            Some(first) if first.role == "system" => first.content.extend(["\n\n", instruction]),
            _ => self.turns.insert(0, Turn::new("system", instruction)),
        }
    }

    /// Every text that comes from outside the model's template.
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let of_turns = self.turns.iter_mut().flat_map(|Turn { content, calls, .. }| {
            calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.arguments]).chain([content])
        });
        of_turns.chain(&mut self.tools)
    }

    /// The system prompt and the tools, before an empty question.
    pub(super) fn without_dialogue(mut self) -> Self {
        self.turns.truncate(self.turns.iter().take_while(|turn| turn.role == "system").count());
        self.turns.push(Turn::new("user", ""));
        self
    }
}

fn describe(tool: &ToolSpec) -> String {
    let name = Value::from(tool.name.as_str());
    let description = Value::from(tool.description.as_str());
    let function = format!(r#"{{"name": {name}, "description": {description}, "parameters": {}}}"#, tool.parameters);
    format!(r#"{{"type": "function", "function": {function}}}"#)
}

impl Turn {
    pub(crate) fn new(role: &'static str, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), calls: Vec::new() }
    }

    /// The turn as the model writes one, so that its tokens need not be read a second time.
    pub(super) fn text_with_calls(&self) -> String {
        let mut text = self.content.clone();
        for Call { name, arguments } in &self.calls {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            let name = Value::from(name.as_str());
            text += &format!("{CALL_OPEN}\n{{\"name\": {name}, \"arguments\": {arguments}}}\n{CALL_CLOSE}");
        }
        text
    }
}
