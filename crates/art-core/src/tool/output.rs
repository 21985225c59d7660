//! What a tool returns, and how the model is shown it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{CallRef, Media, Message, Part, Role, ToolResult};

/// The outcome of a tool call. A tool's failure is an output too: the model reads it and the run goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What the model is told.
    pub content: ToolContent,
    /// Facts for the host, such as sources. The model does not see them.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
    /// Pictures and documents that the model is shown with the content.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Media>,
}

/// The kinds of [`ToolOutput`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolContent {
    /// Success, as text.
    Text(String),
    /// Success, as JSON.
    Json(Value),
    /// Failure, and why.
    Error(String),
    /// The call was not run because nobody approved it, and why it needs approval.
    NeedsApproval(String),
    /// The call was not run because a person said no, and what they said.
    Rejected(String),
    /// A question for a person. The run is suspended, and their decision becomes the call's result.
    Suspended(String),
}

impl ToolOutput {
    /// Success, as text.
    pub fn text(text: impl Into<String>) -> Self {
        ToolContent::Text(text.into()).into()
    }

    /// Success, as JSON.
    pub fn json(value: Value) -> Self {
        ToolContent::Json(value).into()
    }

    /// Failure. Say what the model could do differently.
    pub fn error(reason: impl Into<String>) -> Self {
        ToolContent::Error(reason.into()).into()
    }

    /// Suspends the run until a person answers `question`.
    pub fn ask(question: impl Into<String>) -> Self {
        ToolContent::Suspended(question.into()).into()
    }

    /// Adds a fact for the host.
    pub fn with_metadata(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.insert(name.into(), value.into());
        self
    }

    /// Adds a picture or a document for the model to look at.
    pub fn with_attachment(mut self, media: Media) -> Self {
        self.attachments.push(media);
        self
    }

    /// Whether the tool ran and succeeded.
    pub fn is_success(&self) -> bool {
        matches!(self.content, ToolContent::Text(_) | ToolContent::Json(_))
    }

    /// The output as text: JSON pretty-printed, and anything but success behind a prefix such as `[ERROR]`.
    pub fn render(&self) -> Cow<'_, str> {
        match &self.content {
            ToolContent::Text(text) => text.into(),
            ToolContent::Json(value) => format!("{value:#}").into(),
            ToolContent::Error(reason) => format!("[ERROR] {reason}").into(),
            ToolContent::NeedsApproval(reason) => format!("[NEEDS APPROVAL] {reason}").into(),
            ToolContent::Rejected(reason) => format!("[REJECTED] {reason} Do not try this call again.").into(),
            ToolContent::Suspended(question) => format!("[WAITING] {question}").into(),
        }
    }

    /// What the model reads: the rendered output inside a `<tool_output>` element that it cannot close.
    pub fn to_result(&self, call: &CallRef) -> ToolResult {
        let rendered = self.render();
        let mut wrapped = String::with_capacity(rendered.len() + call.name().len() + 40);
        wrapped.push_str("<tool_output name=\"");
        push_xml_escaped(&mut wrapped, call.name());
        wrapped.push_str("\">\n");
        push_with_closing_tags_escaped(&mut wrapped, &rendered);
        wrapped.push_str("\n</tool_output>");
        if self.is_success() { ToolResult::new(call, wrapped) } else { ToolResult::error(call, wrapped) }
    }

    /// The message that answers `call`: the [result](Self::to_result), and then the attachments.
    pub fn to_message(&self, call: &CallRef) -> Message {
        let attachments = self.attachments.iter().cloned().map(Part::from);
        Message::new(Role::Tool, [Part::ToolResult(self.to_result(call))].into_iter().chain(attachments))
    }
}

impl From<ToolContent> for ToolOutput {
    fn from(content: ToolContent) -> Self {
        Self { content, metadata: Map::new(), attachments: Vec::new() }
    }
}

fn push_xml_escaped(out: &mut String, text: &str) {
    for letter in text.chars() {
        match letter {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            '\'' => out.push_str("&apos;"),
            _ => out.push(letter),
        }
    }
}

/// A model reads `</ TOOL_OUTPUT` as the closing tag too, so case and spaces do not matter.
fn push_with_closing_tags_escaped(out: &mut String, text: &str) {
    const TAG: &str = "tool_output";
    let mut pieces = text.split('<');
    out.push_str(pieces.next().unwrap_or_default());
    for piece in pieces {
        let name = piece.trim_start().strip_prefix('/').and_then(|rest| rest.trim_start().get(..TAG.len()));
        out.push_str(if name.is_some_and(|name| name.eq_ignore_ascii_case(TAG)) { "&lt;" } else { "<" });
        out.push_str(piece);
    }
}
