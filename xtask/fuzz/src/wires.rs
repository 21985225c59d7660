//! A wire's decoder gives the same events however the body is cut, with or without the template, and ends once.
//!
//! A body of an SSE wire that starts as JSON is read whole, so each target covers both forms.

use art_core::{EventKind, Result};
use art_http::{
    Decoder,
    fuzzing::{WithoutTemplate, read},
};

use crate::support::{OPTIONS, chunks, comparable};

pub fn chat(body: &[u8]) {
    check(|| art_providers_openai::fuzzing::chat_decoder(&OPTIONS), false, true, body);
}

pub fn responses(body: &[u8]) {
    check(|| art_providers_openai::fuzzing::responses_decoder(&OPTIONS), false, true, body);
}

pub fn anthropic(body: &[u8]) {
    check(|| art_providers_anthropic::fuzzing::decoder(&OPTIONS), false, true, body);
}

pub fn gemini(body: &[u8]) {
    check(|| art_providers_gemini::fuzzing::decoder(&OPTIONS), false, true, body);
}

/// AWS's own library splits the binary stream, so the events come as server-sent ones here.
pub fn bedrock(body: &[u8]) {
    check(|| art_providers_bedrock::fuzzing::decoder(&OPTIONS), false, true, body);
}

pub fn ollama(body: &[u8]) {
    for framed in [true, false] {
        check(|| art_providers_ollama::fuzzing::decoder(&OPTIONS), true, framed, body);
    }
}

fn check<D: Decoder>(decoder: impl Fn() -> D, is_ndjson: bool, framed: bool, body: &[u8]) {
    let fast = |chunks: &[&[u8]]| ended_once(read(decoder(), is_ndjson, framed, chunks));
    let slow = |chunks: &[&[u8]]| ended_once(read(WithoutTemplate(decoder()), is_ndjson, framed, chunks));
    let whole = fast(&[body]);
    assert_eq!(fast(&chunks(body)), whole, "the cuts matter");
    if !framed || !is_ndjson && body.starts_with(b"{") {
        return;
    }
    assert_eq!(whole, slow(&[body]), "the template differs from the decoder");
    // Mutation seldom keeps two frames alike, and only then is the template used.
    if let Ok(text) = str::from_utf8(body) {
        let frames = text.split_inclusive(if is_ndjson { "\n" } else { "\n\n" });
        let twice: Vec<_> = frames.flat_map(|frame| [frame.as_bytes(); 2]).collect();
        assert_eq!(fast(&twice), slow(&twice), "the template differs from the decoder when each frame comes twice");
    }
}

/// A reply closes with its only metadata, or else fails. The stream adds the end or the error.
fn ended_once((events, outcome): (Vec<EventKind>, Result<()>)) -> (Vec<EventKind>, Result<()>) {
    let is_closing = |event: &EventKind| matches!(event, EventKind::Metadata(_) | EventKind::End | EventKind::Error(_));
    assert_eq!(events.iter().filter(|event| is_closing(event)).count(), usize::from(outcome.is_ok()), "{events:?}");
    assert!(outcome.is_err() || matches!(events.last(), Some(EventKind::Metadata(_))), "{events:?}");
    assert!(!events.iter().any(|event| matches!(event, EventKind::Token(token) if token.text().is_empty())));
    (events.into_iter().map(comparable).collect(), outcome)
}
