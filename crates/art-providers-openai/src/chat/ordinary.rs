//! Reads the usual whole reply, one choice of text alone, and gives up at anything else.
//!
//! A whole reply is parsed once, after a wait, so its cost is mostly that of fetching the parser's code, and the derived
//! parser has a lot. Here a field is either known by name or `null`, so whatever is read is what that one would read.

use std::borrow::Cow;

use super::scan::Scanner;
use crate::shared::usage::{Details, Report};

pub(super) struct Ordinary<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) finish_reason: &'a str,
    /// With its JSON.
    pub(super) usage: (Report, &'a str),
}

impl<'a> Ordinary<'a> {
    pub(super) fn read(json: &'a str) -> Option<Self> {
        let (mut scanner, mut choice, mut usage) = (Scanner::new(json), None, None);
        scanner.object(&mut |key, value| match key {
            "choices" => once(&mut choice, value.only_item(read_choice)?),
            "usage" => once(&mut usage, value.with_json(read_usage)?),
            "id" | "object" | "created" | "model" | "service_tier" | "system_fingerprint" => value.skip_plain(),
            _ => value.null(),
        })?;
        let (text, finish_reason) = choice.filter(|_| scanner.is_at_end())?;
        Some(Self { text, finish_reason, usage: usage? })
    }
}

fn read_choice<'a>(scanner: &mut Scanner<'a>) -> Option<(Cow<'a, str>, &'a str)> {
    let (mut text, mut reason) = (None, None);
    scanner.object(&mut |key, value| match key {
        "index" => value.count().filter(|index| *index == 0).map(drop),
        "finish_reason" => once(&mut reason, value.plain_string().filter(|reason| !reason.is_empty())?),
        "message" => value.object(&mut |key, value| match key {
            "content" => once(&mut text, value.string()?),
            "role" | "annotations" => value.skip_plain(),
            _ => value.null(),
        }),
        _ => value.null(),
    })?;
    text.zip(reason)
}

fn read_usage(scanner: &mut Scanner<'_>) -> Option<Report> {
    let mut report = Report::default();
    scanner.object(&mut |key, value| match key {
        "prompt_tokens" => once(&mut report.prompt_tokens, value.count()?.into()),
        "completion_tokens" => once(&mut report.completion_tokens, value.count()?.into()),
        "total_tokens" => once(&mut report.total_tokens, value.count()?.into()),
        "prompt_tokens_details" => once(&mut report.prompt_tokens_details, read_details(value)?),
        "completion_tokens_details" => once(&mut report.completion_tokens_details, read_details(value)?),
        _ => value.null(),
    })?;
    Some(report)
}

fn read_details(scanner: &mut Scanner<'_>) -> Option<Details> {
    let mut details = Details::default();
    scanner.object(&mut |key, value| match key {
        "cached_tokens" => once(&mut details.cached_tokens, value.count()?.into()),
        "cache_write_tokens" => once(&mut details.cache_write_tokens, value.count()?.into()),
        "reasoning_tokens" => once(&mut details.reasoning_tokens, value.count()?.into()),
        "audio_tokens" | "accepted_prediction_tokens" | "rejected_prediction_tokens" => value.skip_plain(),
        _ => value.null(),
    })?;
    Some(details)
}

fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

#[cfg(test)]
mod tests {
    use art_core::{CallOptions, ProviderConfig, Result};
    use art_http::{Decoder, Output};

    use super::Ordinary;
    use crate::{chat::decoder::ChatDecoder, shared::Names};

    /// Synthetic, in OpenAI's layout.
    const REPLY: &str = r#"{"id": "c1", "created": 17, "system_fingerprint": null,
        "choices": [{"index": 0, "logprobs": null, "finish_reason": "length",
            "message": {"role": "assistant", "content": "Caf\u00e9 \"é\"\n", "refusal": null, "annotations": []}}],
        "usage": {"prompt_tokens": 25, "completion_tokens": 10, "total_tokens": 38,
            "prompt_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 2, "audio_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": 3}}}"#;

    fn outcome(decode: impl FnOnce(&mut ChatDecoder, &mut Output) -> Result<()>) -> String {
        let (config, mut out) = (ProviderConfig::new("p", "m"), Output::default());
        let mut decoder = ChatDecoder::new(Names::new(&config, &CallOptions::new("t", config.clone())));
        let ended = decode(&mut decoder, &mut out);
        // What follows the events and the flags is of no use to a whole reply.
        format!("{ended:?} {}", format!("{out:?}").split(", delta:").next().unwrap())
    }

    #[test]
    fn whatever_is_read_is_what_the_full_parser_reads() {
        assert_eq!(Ordinary::read(REPLY).unwrap().text, "Café \"é\"\n");
        let edits = ["", " ", "\"", "\\", "\n", "\u{c}", "0", "1", "-", ".", "e", ",", ":", "[", "]", "{", "}", "null"];
        let mut read = 0;
        for (at, old) in REPLY.char_indices() {
            for (edit, rest) in edits.iter().flat_map(|edit| [(edit, at), (edit, at + old.len_utf8())]) {
                let json = format!("{}{edit}{}", &REPLY[..at], &REPLY[rest..]);
                if Ordinary::read(&json).is_some() {
                    read += 1;
                    let full = outcome(|decoder, out| decoder.whole_in_full(&json, out));
                    assert_eq!(outcome(|decoder, out| decoder.whole(&json, out)), full, "{json}");
                }
            }
        }
        assert!(read > 1000, "{read}");
    }
}
