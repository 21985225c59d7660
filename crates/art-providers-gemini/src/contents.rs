//! The system instruction and the turns of a request.

use std::borrow::Cow;

use art_core::{Error, ErrorKind, Media, MediaSource, Message, Part, Prompt, Result, Role};
use art_http::{
    JsonBody,
    conversation::{attachments_after_results, in_call_order, to_json_items, warn_of_names, write_turns},
};

use crate::{
    parts::{parts, responses},
    request::Encoder,
};

/// A conversation must begin and end with the user. These stand in where it does not.
const OPENING: &[u8] = br#"{"text":"(The conversation begins.)"}"#;
const GO_ON: &[u8] = br#"{"text":"Continue."}"#;

/// What a function's response can hold.
const IN_RESULTS: [&str; 5] = ["image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain"];

impl Encoder {
    /// Every system message goes here, wherever it stands in the prompt.
    pub(crate) fn write_system(&self, body: &mut JsonBody<'_>, prompt: &Prompt, more: Option<&Message>) -> Result<()> {
        let system = prompt.iter().filter(|message| message.role() == Role::System).chain(more);
        let mut pieces = system.map(|message| self.encoded(message)).collect::<Result<Vec<_>>>()?;
        pieces.retain(|piece| !piece.is_empty());
        if pieces.is_empty() {
            return Ok(());
        }
        body.raw("systemInstruction", &[br#"{"parts":["#, &*pieces.join(&b','), b"]}"].concat())
    }

    pub(crate) fn write_contents(&self, body: &mut JsonBody<'_>, prompt: &Prompt) -> Result<()> {
        warn_of_names(body, prompt);
        let prompt = attachments_after_results(prompt, |media| self.fits_in_result(media));
        let ordered = in_call_order(&prompt);
        let mut turns = Vec::with_capacity(ordered.len() + 2);
        for run in ordered.chunk_by(|a, b| a.role() == b.role()) {
            let role = match run[0].role() {
                Role::System => continue,
                Role::Assistant => "model",
                _ => "user",
            };
            for message in run {
                turns.push((role, self.encoded(message)?));
            }
            // Text that a tool message holds beside its results comes after all the responses.
            for message in run.iter().filter(|message| has_text(message)) {
                turns.push((role, to_json_items(&parts(message, &self.provider)?)?.into()));
            }
        }
        turns.retain(|(_, parts)| !parts.is_empty());
        let (Some(&(first, _)), Some(&(last, _))) = (turns.first(), turns.last()) else {
            return Err(Error::new(ErrorKind::InvalidRequest, "Gemini needs a user message; the prompt has none"));
        };
        if first == "model" {
            turns.insert(0, ("user", OPENING.into()));
        }
        if last == "model" {
            turns.push(("user", GO_ON.into()));
        }
        write_turns(body, ("contents", "parts"), &turns)
    }

    fn fits_in_result(&self, media: &Media) -> bool {
        self.model.takes_attachments_in_results
            && matches!(media.source, MediaSource::Base64(_))
            && IN_RESULTS.contains(&media.media_type.as_str())
    }

    fn encoded<'m>(&self, message: &'m Message) -> Result<Cow<'m, [u8]>> {
        message.encoded(self.key, || {
            to_json_items(&match message.role() {
                Role::Tool => responses(message, &self.provider)?,
                _ => parts(message, &self.provider)?,
            })
        })
    }
}

fn has_text(message: &Message) -> bool {
    message.role() == Role::Tool && message.parts().iter().any(|part| matches!(part, Part::Text(_)))
}
