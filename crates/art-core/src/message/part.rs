//! The parts that a message is made of.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Media, ToolCall, ToolResult};

/// One piece of a [`Message`](super::Message).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Visible text.
    Text(Text),
    /// The model's hidden reasoning.
    Reasoning(Text),
    /// A picture.
    Image(Media),
    /// A file such as a PDF.
    Document(Media),
    /// A request to run a tool.
    ToolCall(ToolCall),
    /// What a tool answered.
    ToolResult(ToolResult),
    /// Something that only the provider that made it understands.
    Opaque(Opaque),
}

impl Part {
    /// A text part.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(Text::new(text))
    }

    /// Its picture or document, if it is one.
    pub fn media(&self) -> Option<&Media> {
        match self {
            Self::Image(media) | Self::Document(media) => Some(media),
            _ => None,
        }
    }
}

impl From<Media> for Part {
    /// A picture or a document, by the media type.
    fn from(media: Media) -> Self {
        if media.is_image() { Self::Image(media) } else { Self::Document(media) }
    }
}

/// Text or reasoning, with whatever its provider needs back with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Text {
    /// The words. Empty for reasoning that is only a signature.
    pub text: String,
    /// A signature or the like.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

impl Text {
    /// Plain words.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), opaque: None }
    }

    /// Attaches a provider's data.
    pub fn with_opaque(mut self, opaque: Opaque) -> Self {
        self.opaque = Some(opaque);
        self
    }
}

/// A provider's own data, such as a signature or encrypted reasoning. It goes back to that provider alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    provider: String,
    data: Value,
}

impl Opaque {
    /// Tags `data` with the registered name of the provider that made it.
    pub fn new(provider: impl Into<String>, data: Value) -> Self {
        Self { provider: provider.into(), data }
    }

    /// The provider that made the data.
    pub fn provider(&self) -> &str {
        &self.provider
    }

    pub(crate) fn bytes(&self) -> usize {
        crate::json::text_bytes(&self.data)
    }

    /// The data, if `provider` made it.
    pub fn data_for(&self, provider: &str) -> Option<&Value> {
        (self.provider == provider).then_some(&self.data)
    }
}
