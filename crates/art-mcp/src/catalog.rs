//! A server's resources and prompts.

use art_core::Message;
use serde::Serialize;
use serde_json::Value;

use crate::output;

/// Something that a server lets its clients read.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct McpResource {
    /// Its address, or an RFC 6570 template for addresses, such as `notes://{id}`.
    pub uri: String,
    /// Whether `uri` is a template.
    pub is_template: bool,
    /// Its name.
    pub name: Option<String>,
    /// What it holds.
    pub description: Option<String>,
    /// Its media type.
    pub media_type: Option<String>,
}

/// A prompt that a server offers to the user.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct McpPrompt {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// What it is filled in with.
    pub arguments: Vec<McpPromptArgument>,
}

/// One argument of an [`McpPrompt`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct McpPromptArgument {
    /// Its name.
    pub name: String,
    /// What it means.
    pub description: Option<String>,
    /// Whether it must be given.
    pub is_required: bool,
}

impl McpResource {
    pub(crate) fn from_entry(entry: &Value) -> Option<Self> {
        let template = text(entry, "uriTemplate");
        Some(Self {
            is_template: template.is_some(),
            uri: template.or_else(|| text(entry, "uri"))?,
            name: text(entry, "name"),
            description: text(entry, "description"),
            media_type: text(entry, "mimeType"),
        })
    }
}

impl McpPrompt {
    pub(crate) fn from_entry(entry: &Value) -> Option<Self> {
        let argument = |entry: &Value| {
            let is_required = entry["required"] == true;
            Some(McpPromptArgument { name: text(entry, "name")?, description: text(entry, "description"), is_required })
        };
        let arguments = output::items(&entry["arguments"]).iter().filter_map(argument).collect();
        Some(Self { name: text(entry, "name")?, description: text(entry, "description"), arguments })
    }
}

/// The messages in the result of `prompts/get`. A server cannot speak as the system.
pub(crate) fn messages(result: &Value) -> Vec<Message> {
    let message = |entry: &Value| {
        let text = output::texts(&entry["content"]).join("\n");
        if entry["role"] == "assistant" { Message::assistant(text) } else { Message::user(text) }
    };
    output::items(&result["messages"]).iter().map(message).collect()
}

fn text(entry: &Value, field: &str) -> Option<String> {
    entry[field].as_str().filter(|text| !text.is_empty()).map(String::from)
}
