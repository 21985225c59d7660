//! Messages: ordered parts, immutable and shared.

mod encoding;
#[cfg(feature = "files")]
pub(crate) mod file;
mod media;
mod part;
mod passage;
mod prompt;
mod tool_call;

use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub(crate) use encoding::EncodingCache;
pub use encoding::EncodingKey;
pub use media::{Media, MediaSource};
pub use part::{Opaque, Part, Text};
pub use passage::Passage;
pub use prompt::Prompt;
pub use tool_call::{CallRef, ToolCall, ToolResult};

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Instructions for the model.
    System,
    /// The person or program that asks.
    User,
    /// The model.
    #[serde(alias = "tool_request")]
    Assistant,
    /// The result of a tool call. Its pictures and documents are the parts after it.
    #[serde(alias = "tool_result")]
    Tool,
}

/// One message of a conversation. It never changes, so clones share it, and an adapter encodes it only once.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Message(Arc<Body>);

/// Most messages have one part, which then needs no allocation of its own.
pub(crate) type Parts = SmallVec<[Part; 1]>;

/// The first two fields are all that a step of a loop reads of its history, so they lie together.
#[derive(Serialize, Deserialize)]
#[repr(C)]
struct Body {
    role: Role,
    #[serde(skip)]
    encodings: EncodingCache,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    parts: Parts,
}

/// The file's name, if `text` is what `Part::from_file` makes of a text file.
pub(crate) fn attached_file(text: &str) -> Option<&str> {
    let file = text.strip_prefix("<file name=\"")?.strip_suffix("\n</file>\n\n")?;
    Some(file.split_once("\">\n")?.0)
}

impl Message {
    /// A message of any parts.
    pub fn new(role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        Self::from_parts(role, parts.into_iter().collect())
    }

    pub(crate) fn from_parts(role: Role, parts: Parts) -> Self {
        Self(Arc::new(Body { role, name: None, parts, encodings: EncodingCache::default() }))
    }

    /// A system message.
    pub fn system(text: impl Into<String>) -> Self {
        Self::from_parts(Role::System, [Part::text(text)].into())
    }

    /// A user message of text alone.
    pub fn user(text: impl Into<String>) -> Self {
        Self::from_parts(Role::User, [Part::text(text)].into())
    }

    /// An assistant message of text alone.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::from_parts(Role::Assistant, [Part::text(text)].into())
    }

    /// The message that answers one tool call.
    pub fn tool(result: ToolResult) -> Self {
        Self::from_parts(Role::Tool, [Part::ToolResult(result)].into())
    }

    /// The same message with the name of its author.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        let role = self.role();
        let parts = self.0.parts.clone();
        Self(Arc::new(Body { role, name: Some(name.into()), parts, encodings: EncodingCache::default() }))
    }

    /// Who the message is from.
    pub fn role(&self) -> Role {
        self.0.role
    }

    /// The name of its author.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// Its parts, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0.parts
    }

    /// Its text parts and tool results, joined with nothing between them.
    pub fn text(&self) -> Cow<'_, str> {
        joined(self.parts().iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.text.as_str()),
            Part::ToolResult(result) => Some(result.content.as_str()),
            _ => None,
        }))
    }

    /// Its text without the attached files, or their names if it has nothing else.
    #[doc(hidden)]
    pub fn question(&self) -> String {
        let texts =
            || self.parts().iter().filter_map(|part| if let Part::Text(it) = part { Some(&*it.text) } else { None });
        let typed: String = texts().filter(|text| attached_file(text).is_none()).collect();
        if typed.trim().is_empty() { texts().filter_map(attached_file).collect::<Vec<_>>().join(", ") } else { typed }
    }

    /// Its reasoning parts, joined with nothing between them.
    pub fn reasoning(&self) -> Cow<'_, str> {
        joined(self.parts().iter().filter_map(|part| match part {
            Part::Reasoning(text) => Some(text.text.as_str()),
            _ => None,
        }))
    }

    /// The tool calls that it makes.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts().iter().filter_map(|part| if let Part::ToolCall(call) = part { Some(call) } else { None })
    }

    /// The tool results that it holds.
    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts().iter().filter_map(|part| if let Part::ToolResult(result) = part { Some(result) } else { None })
    }

    /// Its pictures and documents.
    pub fn attachments(&self) -> impl Iterator<Item = &Media> {
        self.parts().iter().filter_map(Part::media)
    }

    /// The message with a note in place of each attachment for which `note` gives one. In a tool message, the notes end
    /// the result's text.
    pub fn replace_attachments(&self, mut note: impl FnMut(&Media) -> Option<String>) -> Self {
        if self.attachments().next().is_none() {
            return self.clone();
        }
        let mut parts = Parts::new();
        for part in self.parts() {
            let Some(note) = part.media().and_then(&mut note) else {
                parts.push(part.clone());
                continue;
            };
            match parts.iter_mut().rfind(|part| matches!(part, Part::ToolResult(_))) {
                Some(Part::ToolResult(result)) => result.content.extend(["\n", &note]),
                _ => parts.push(Part::text(note)),
            }
        }
        let role = self.role();
        let name = self.0.name.clone();
        Self(Arc::new(Body { role, name, parts, encodings: EncodingCache::default() }))
    }

    /// For adapters: the bytes that `encode` makes of this message, made once for each key and then reused.
    ///
    /// The bytes must depend only on the message and on what went into `key`. A failure is not remembered.
    pub fn encoded<E>(
        &self,
        key: EncodingKey,
        encode: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Cow<'_, [u8]>, E> {
        self.0.encodings.get_or_encode(key, encode)
    }
}

fn joined<'a>(pieces: impl Iterator<Item = &'a str>) -> Cow<'a, str> {
    pieces.fold(Cow::Borrowed(""), |whole, piece| whole + piece)
}

impl From<&str> for Message {
    /// A user message.
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

impl From<String> for Message {
    /// A user message.
    fn from(text: String) -> Self {
        Self::user(text)
    }
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.role(), self.name(), self.parts()) == (other.role(), other.name(), other.parts())
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Body { role, name, parts, .. } = &*self.0;
        f.debug_struct("Message").field("role", role).field("name", name).field("parts", parts).finish()
    }
}
