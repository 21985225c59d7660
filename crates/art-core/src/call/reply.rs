//! A whole reply: the events of a call, collected.

use std::borrow::Cow;

use super::{Channel, EventKind, FinishReason, Metadata, Notice, PartEnd};
use crate::{Error, ErrorKind, Message, Opaque, Part, Result, Role, Text, message::Parts};

const MOST_BYTES: usize = 64 << 20;
const MOST_PARTS: usize = 16_384;

/// What a model answered.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The assistant message, ready to join the next prompt.
    pub message: Message,
    /// Usage, the finish reason and timings.
    pub metadata: Metadata,
    /// Warnings, retries and fallbacks on the way.
    pub notices: Vec<Notice>,
}

impl Reply {
    /// The text of the answer.
    pub fn text(&self) -> Cow<'_, str> {
        self.message.text()
    }
}

/// Builds a [`Reply`] from events, for callers that also want to see them as they come.
#[derive(Debug, Default)]
pub struct ReplyBuilder {
    parts: Parts,
    open: Option<Channel>,
    bytes: usize,
    metadata: Metadata,
    notices: Vec<Notice>,
}

impl ReplyBuilder {
    /// An empty reply.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next event. Fails on an error event, and past 64 MiB or 16,384 parts.
    pub fn push(&mut self, event: EventKind) -> Result<()> {
        match event {
            EventKind::Token(token) => return self.add_text(token.channel(), token.into_text().into()),
            EventKind::PartEnd(end) => {
                self.bytes += end.opaque.as_ref().map_or(0, Opaque::bytes);
                self.end_part(*end);
            }
            EventKind::ToolCall(call) => {
                let id = call.reference().provider_id().unwrap_or_default();
                self.bytes += id.len() + call.name().len() + call.arguments().len();
                self.bytes += call.opaque().map_or(0, Opaque::bytes);
                self.add(Part::ToolCall(*call), None);
            }
            EventKind::Opaque(opaque) => {
                self.bytes += opaque.bytes();
                self.add(Part::Opaque(*opaque), None);
            }
            EventKind::Metadata(metadata) => self.metadata.update(*metadata),
            EventKind::Notice(notice) => {
                self.bytes += notice.message.len();
                self.notices.push(notice);
            }
            EventKind::Discard => *self = Self { notices: std::mem::take(&mut self.notices), ..Self::default() },
            EventKind::Error(error) => return Err(error),
            EventKind::ArgumentsDelta(_) | EventKind::End => {}
        }
        self.check_size()
    }

    /// Takes a token by reference; otherwise the same as [`push`](Self::push).
    pub fn push_text(&mut self, channel: Channel, text: &str) -> Result<()> {
        self.add_text(channel, text.into())
    }

    fn add_text(&mut self, channel: Channel, text: Cow<'_, str>) -> Result<()> {
        self.bytes += text.len();
        match self.open_text(channel) {
            Some(open) => open.text.push_str(&text),
            None if text.is_empty() => {}
            None => self.add(text_part(channel, Text::new(text)), Some(channel)),
        }
        self.check_size()
    }

    /// The reply so far. A normal stop with tool calls becomes [`FinishReason::ToolCalls`].
    pub fn finish(mut self) -> Reply {
        let message = Message::from_parts(Role::Assistant, self.parts);
        if message.tool_calls().next().is_some() && matches!(self.metadata.finish, None | Some(FinishReason::Stop)) {
            self.metadata.finish = Some(FinishReason::ToolCalls);
        }
        Reply { message, metadata: self.metadata, notices: self.notices }
    }

    fn end_part(&mut self, PartEnd { channel, opaque }: PartEnd) {
        match (self.open_text(channel), opaque) {
            (Some(open), opaque) => {
                open.opaque = opaque;
                self.open = None;
            }
            (None, Some(opaque)) => self.add(text_part(channel, Text::new("").with_opaque(opaque)), None),
            (None, None) => {}
        }
    }

    fn open_text(&mut self, channel: Channel) -> Option<&mut Text> {
        match self.parts.last_mut() {
            Some(Part::Text(text) | Part::Reasoning(text)) if self.open == Some(channel) => Some(text),
            _ => None,
        }
    }

    fn add(&mut self, part: Part, open: Option<Channel>) {
        self.parts.push(part);
        self.open = open;
    }

    fn check_size(&self) -> Result<()> {
        if self.bytes <= MOST_BYTES && self.parts.len() + self.notices.len() <= MOST_PARTS {
            return Ok(());
        }
        let limits = format!("{} MiB or {MOST_PARTS} parts", MOST_BYTES >> 20);
        Err(Error::new(ErrorKind::TooLarge, format!("the reply is larger than {limits}; set a token cap")))
    }
}

fn text_part(channel: Channel, text: Text) -> Part {
    match channel {
        Channel::Thinking => Part::Reasoning(text),
        Channel::Response => Part::Text(text),
    }
}
