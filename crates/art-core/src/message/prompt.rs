//! The ordered messages of one model call.

use std::{ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Message, Part, Passage, Role, passage::Groups};
use crate::{CallId, Error, ErrorKind, Result};

/// An ordered list of messages. Clones share it; it reads as a slice.
#[derive(Clone, Debug, Default)]
pub struct Prompt(Arc<Checked>);

/// Each message is checked as it is added, so that checking a long prompt before each send costs nothing.
#[derive(Clone, Debug, Default)]
struct Checked {
    messages: Vec<Message>,
    unanswered: Vec<CallId>,
    first_fault: Option<String>,
    has_tool_attachments: bool,
    groups: Groups,
}

impl Prompt {
    /// An empty prompt.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message at the end.
    pub fn push(&mut self, message: Message) {
        Arc::make_mut(&mut self.0).push(message);
    }

    /// For adapters: whether a tool message holds a picture or a document. It reads no message.
    pub fn has_tool_attachments(&self) -> bool {
        self.0.has_tool_attachments
    }

    /// For adapters: all the messages, with the old steps of a long tool loop in groups that are encoded only once.
    pub fn passages(&self) -> impl Iterator<Item = Passage<'_>> {
        self.0.groups.passages(&self.0.messages)
    }

    /// Fails if providers would refuse the prompt: it is empty, a system or user message is, or tool calls and their
    /// results do not pair up. Adapters call this before they send.
    pub fn validate(&self) -> Result<()> {
        let fault = match (&self.0.first_fault, self.0.unanswered.first()) {
            (Some(fault), _) => fault.clone(),
            (None, Some(call)) => format!("tool call {call} has no result"),
            (None, None) if self.is_empty() => "it has no messages".into(),
            (None, None) => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidRequest, format!("the prompt cannot be sent: {fault}")))
    }
}

impl Checked {
    fn push(&mut self, message: Message) {
        if let Err(fault) = self.admit(&message) {
            let number = self.messages.len() + 1;
            self.first_fault.get_or_insert_with(|| format!("message {number} {fault}"));
        }
        self.groups.add(&self.messages, &message);
        self.messages.push(message);
    }

    fn admit(&mut self, message: &Message) -> Result<(), String> {
        if message.role() == Role::Tool {
            if message.tool_results().next().is_none() {
                return Err("is a tool message without a result".into());
            }
            self.has_tool_attachments |= message.attachments().next().is_some();
            for id in message.tool_results().map(|result| result.call.id()) {
                let position = self.unanswered.iter().position(|open| open == id);
                self.unanswered.remove(position.ok_or_else(|| format!("answers {id}, which is not an open call"))?);
            }
            return Ok(());
        }
        if let Some(call) = self.unanswered.first() {
            return Err(format!("comes before the result of tool call {call}"));
        }
        if message.tool_results().next().is_some() {
            return Err("holds a tool result but is not a tool message".into());
        }
        if message.role() == Role::Assistant {
            self.unanswered.extend(message.tool_calls().map(|call| call.id().clone()));
            return Ok(());
        }
        if message.tool_calls().next().is_some() {
            return Err("holds a tool call but is not an assistant message".into());
        }
        let is_blank = |part: &Part| matches!(part, Part::Text(text) if text.text.trim_start().is_empty());
        if message.parts().iter().all(is_blank) { Err("is empty".into()) } else { Ok(()) }
    }
}

impl Deref for Prompt {
    type Target = [Message];

    fn deref(&self) -> &[Message] {
        &self.0.messages
    }
}

impl Extend<Message> for Prompt {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, messages: I) {
        let checked = Arc::make_mut(&mut self.0);
        let messages = messages.into_iter();
        checked.messages.reserve(messages.size_hint().0);
        messages.for_each(|message| checked.push(message));
    }
}

impl FromIterator<Message> for Prompt {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        let mut prompt = Self::new();
        prompt.extend(messages);
        prompt
    }
}

impl<const N: usize> From<[Message; N]> for Prompt {
    fn from(messages: [Message; N]) -> Self {
        messages.into_iter().collect()
    }
}

impl From<&str> for Prompt {
    /// One user message.
    fn from(text: &str) -> Self {
        [Message::user(text)].into()
    }
}

impl PartialEq for Prompt {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Serialize for Prompt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.messages.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Prompt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<Message>::deserialize(deserializer)?.into_iter().collect())
    }
}
