//! The system prompt and the turns of a request.

use std::borrow::Cow;

use art_core::{EncodingKey, Error, ErrorKind, Message, Prompt, Result, Role};
use art_http::{
    JsonBody,
    conversation::{to_json_items, warn_of_names, write_turns},
};

use crate::{blocks::BlockWriter, media::Documents};

const USER: &str = "user";
const ASSISTANT: &str = "assistant";
/// Most models need a conversation to begin and end with the user.
const OPENING: &[u8] = br#"{"text":"(The conversation begins.)"}"#;
const CONTINUE: &[u8] = br#"{"text":"Continue."}"#;
/// Separates a turn of results from content that the model does not take beside them.
const BRIDGE: &[u8] = br#"{"text":"OK"}"#;

type Turns<'a> = Vec<(&'static str, Cow<'a, [u8]>)>;

pub(crate) struct Conversation<'a> {
    writer: BlockWriter<'a>,
    key: EncodingKey,
    documents: Documents,
    cache_point: Option<&'static str>,
}

impl<'a> Conversation<'a> {
    pub(crate) fn new(writer: BlockWriter<'a>, documents: Documents, cache_point: Option<&'static str>) -> Self {
        Self { writer, key: EncodingKey::new(("bedrock", writer)), documents, cache_point }
    }

    /// Every system message goes here, wherever it stands in the prompt.
    pub(crate) fn write_system(
        &mut self,
        body: &mut JsonBody<'_>,
        prompt: &Prompt,
        more: Option<&Message>,
    ) -> Result<()> {
        let system = prompt.iter().filter(|message| message.role() == Role::System).chain(more);
        let mut pieces = system.map(|message| self.encoded(message)).collect::<Result<Vec<_>>>()?;
        if pieces.iter().all(|piece| piece.is_empty()) {
            return Ok(());
        }
        // A point of its own lets other conversations share the tools and the system prompt.
        pieces.extend(self.cache_point.map(|point| point.as_bytes().into()));
        body.list("system", &pieces)
    }

    pub(crate) fn write_messages(&mut self, body: &mut JsonBody<'_>, prompt: &Prompt) -> Result<()> {
        warn_of_names(body, prompt);
        let spoken: Vec<_> = prompt.iter().filter(|message| message.role() != Role::System).collect();
        let mut turns = Turns::with_capacity(spoken.len() + 2);
        let mut ends_in_results = false;
        for run in spoken.chunk_by(|one, next| one.role() == next.role()) {
            let mut pieces = run.iter().map(|message| self.encoded(message)).collect::<Result<Vec<_>>>()?;
            let role = run[0].role();
            if role == Role::Tool {
                turns.extend(pieces.drain(..).map(|piece| (USER, piece)));
                ends_in_results = self.writer.has_tools;
                for message in run.iter().filter(|message| message.attachments().next().is_some()) {
                    pieces.push(to_json_items(&self.writer.after_results(message, &mut self.documents)?)?.into());
                }
            }
            pieces.retain(|piece| !piece.is_empty());
            if pieces.is_empty() {
                continue;
            }
            if role == Role::Assistant {
                ends_in_results = false;
            } else if ends_in_results && !self.fits_beside_results(run) {
                turns.push((ASSISTANT, BRIDGE.into()));
                ends_in_results = false;
            }
            let wire_role = if role == Role::Assistant { ASSISTANT } else { USER };
            turns.extend(pieces.into_iter().map(|piece| (wire_role, piece)));
        }
        self.add_ends(&mut turns)?;
        write_turns(body, ("messages", "content"), &turns)
    }

    fn fits_beside_results(&self, run: &[&Message]) -> bool {
        self.writer.author.family.takes_beside_results(run.iter().any(|message| has_document(message)))
    }

    /// Makes the turns begin and end with the user, and adds the cache point.
    fn add_ends(&self, turns: &mut Turns<'_>) -> Result<()> {
        match turns.first() {
            None => {
                return Err(Error::new(ErrorKind::InvalidRequest, "Bedrock needs a user message; the prompt has none"));
            }
            Some((ASSISTANT, _)) => turns.insert(0, (USER, OPENING.into())),
            Some(_) => {}
        }
        if matches!(turns.last(), Some((ASSISTANT, _))) {
            turns.push((USER, CONTINUE.into()));
        }
        turns.extend(self.cache_point.map(|point| (USER, point.as_bytes().into())));
        Ok(())
    }

    /// A document's name depends on those before it, so a message with one is not remembered.
    fn encoded<'m>(&mut self, message: &'m Message) -> Result<Cow<'m, [u8]>> {
        let mut encode = || to_json_items(&self.writer.blocks(message, &mut self.documents)?);
        if has_document(message) { encode().map(Cow::Owned) } else { message.encoded(self.key, encode) }
    }
}

fn has_document(message: &Message) -> bool {
    message.attachments().any(|media| !media.is_image())
}
