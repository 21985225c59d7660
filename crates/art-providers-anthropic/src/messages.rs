//! The system prompt and the turns of a request.

use std::borrow::Cow;

use art_core::{Error, ErrorKind, Message, Prompt, Result, Role};
use art_http::{
    JsonBody,
    conversation::{to_json_items, warn_of_names, write_turns},
};

use crate::{
    blocks::{Block, blocks},
    request::Encoder,
};

/// Stands before a conversation that the assistant opens.
const OPENING: &[u8] = br#"{"type":"text","text":"(The conversation begins.)"}"#;

impl Encoder {
    /// Every system message goes here, wherever it stands in the prompt.
    pub(crate) fn write_system(
        &self,
        body: &mut JsonBody<'_>,
        prompt: &Prompt,
        more: Option<&Message>,
        cache: Option<&str>,
    ) -> Result<()> {
        let system = prompt.iter().filter(|message| message.role() == Role::System).chain(more);
        let mut pieces = system.map(|message| self.encoded(message)).collect::<Result<Vec<_>>>()?;
        pieces.retain(|piece| !piece.is_empty());
        let Some(last) = pieces.last_mut() else { return Ok(()) };
        // A marker of its own lets other conversations share the tools and the system prompt.
        if let Some(control) = cache
            && let Some(open_block) = last.strip_suffix(b"}")
        {
            *last = [open_block, br#","cache_control":"#, control.as_bytes(), b"}"].concat().into();
        }
        body.list("system", &pieces)
    }

    pub(crate) fn write_messages(&self, body: &mut JsonBody<'_>, prompt: &Prompt) -> Result<()> {
        warn_of_names(body, prompt);
        let mut turns = Vec::with_capacity(prompt.len() + 1);
        let mut last = None;
        for message in prompt.iter().filter(|message| message.role() != Role::System) {
            let blocks = self.encoded(message)?;
            if blocks.is_empty() {
                continue;
            }
            let is_assistant = message.role() == Role::Assistant;
            if turns.is_empty() && is_assistant {
                turns.push(("user", OPENING.into()));
            }
            turns.push((if is_assistant { "assistant" } else { "user" }, blocks));
            last = Some(message);
        }
        let (Some(last), Some((_, blocks))) = (last, turns.last_mut()) else {
            return Err(Error::new(ErrorKind::InvalidRequest, "Anthropic needs a user message; the prompt has none"));
        };
        if last.role() == Role::Assistant {
            *blocks = self.unfinished(last)?.into();
        }
        write_turns(body, ("messages", "content"), &turns)
    }

    fn encoded<'m>(&self, message: &'m Message) -> Result<Cow<'m, [u8]>> {
        message.encoded(self.key, || to_json_items(&blocks(message, &self.provider)?))
    }

    /// A message that the model is to continue must not end in white space.
    fn unfinished(&self, message: &Message) -> Result<Vec<u8>> {
        let mut blocks = blocks(message, &self.provider)?;
        if let Some(Block::Text { text, .. }) = blocks.last_mut() {
            *text = text.trim_end();
        }
        to_json_items(&blocks)
    }
}
