//! Keys and tokens that have a known form. Each kind is one vectorised search for a marker, so a scan takes linear time.

use std::{ops::Range, sync::LazyLock};

use memchr::memmem::Finder;
use serde_json::Value;

const PRIVATE_KEY: &str = "a private key";
const PEM_MARKER: &str = "PRIVATE KEY";
const MIN_TOKEN_BYTES: usize = 20;
const MAX_TOKEN_BYTES: usize = 512;

/// Given where a marker lies in a text, says where the secret lies, if it is one.
type Confirm = fn(&[u8], Range<usize>) -> Option<Range<usize>>;

const PATTERNS: [(&str, &str, Confirm); 15] = [
    ("sk-", "an API key", api_key),
    ("xai-", "an API key", unbroken_key),
    ("csk-", "an API key", unbroken_key),
    ("gsk_", "an API key", unbroken_key),
    ("hf_", "an API key", unbroken_key),
    ("ghp_", "a GitHub token", token),
    ("gho_", "a GitHub token", token),
    ("ghs_", "a GitHub token", token),
    ("ghu_", "a GitHub token", token),
    ("github_pat_", "a GitHub token", token),
    ("glpat-", "a GitLab token", token),
    ("AKIA", "an AWS key id", aws_key_id),
    ("AIza", "a Google API key", google_key),
    (PEM_MARKER, PRIVATE_KEY, pem_header),
    (".eyJ", "a JWT", jwt),
];

static FINDERS: LazyLock<[Finder<'static>; PATTERNS.len()]> =
    LazyLock::new(|| PATTERNS.map(|(marker, ..)| Finder::new(marker)));

fn findings(text: &str) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    let text = text.as_bytes();
    PATTERNS.iter().zip(&*FINDERS).flat_map(move |(&(marker, kind, confirm), finder)| {
        finder.find_iter(text).filter_map(move |at| Some((kind, confirm(text, at..at + marker.len())?)))
    })
}

/// The kind of a secret in `text`, such as "a JWT".
pub fn in_text(text: &str) -> Option<&'static str> {
    if text.len() < MIN_TOKEN_BYTES { None } else { findings(text).next().map(|(kind, _)| kind) }
}

/// The kind of a secret in any name or string of `value`.
pub fn in_json(value: &Value) -> Option<&'static str> {
    match value {
        Value::String(text) => in_text(text),
        Value::Array(items) => items.iter().find_map(in_json),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| in_text(name).or_else(|| in_json(field))),
        _ => None,
    }
}

/// `text` without its secrets, and without whatever might be part of a private key.
pub fn mask(text: &str) -> String {
    mask_with(text, |_, _| true, blocked)
}

/// `text` with only the secrets taken out, so that a person can still judge all the rest.
pub fn mask_exactly(text: &str) -> String {
    mask_with(text, is_line_of_key, blocked)
}

/// As [`mask_exactly`], with the mark that people are shown.
pub fn hide(text: &str) -> String {
    mask_with(text, is_line_of_key, |_| super::HIDDEN.into())
}

fn blocked(kind: &str) -> String {
    format!("[BLOCKED: {kind}]")
}

/// `is_key` judges a run of base64 that follows a key's header. It also gets the text since the key's last piece.
fn mask_with(text: &str, is_key: fn(&str, &str) -> bool, mark: fn(&str) -> String) -> String {
    let mut found: Vec<_> = findings(text).collect();
    if let Some(header_end) = found.iter().find(|(kind, _)| *kind == PRIVATE_KEY).map(|(_, header)| header.end) {
        let mut key_end = header_end;
        for run in base64_lines(text.as_bytes(), header_end) {
            if is_key(&text[key_end..run.start], &text[run.clone()]) {
                key_end = run.end;
                found.push((PRIVATE_KEY, run));
            }
        }
    }
    found.sort_by_key(|(_, place)| place.start);
    let mut masked = String::new();
    let mut done = 0;
    for (kind, place) in found {
        if place.start >= done {
            masked.extend([&text[done..place.start], &mark(kind)]);
        }
        done = done.max(place.end);
    }
    masked + &text[done..]
}

/// A path is made of the same characters. But a key's line starts a line or follows another, and looks random.
fn is_line_of_key(gap: &str, run: &str) -> bool {
    let gap = gap.trim_end_matches([' ', '\t', '"', '\'', '+', '-']);
    // A backslash is that of `\n`, in a key that stands in a string.
    let is_in_place = gap.is_empty() || gap.ends_with(['\n', '\\']);
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    is_in_place && capitals * 8 >= run.len() && !run.contains("////")
}

fn base64_lines(text: &[u8], mut at: usize) -> impl Iterator<Item = Range<usize>> {
    const MIN_LINE_BYTES: usize = 40;
    text[at..].split(|byte| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte)).filter_map(move |run| {
        let place = at..at + run.len();
        at = place.end + 1;
        (run.len() >= MIN_LINE_BYTES).then_some(place)
    })
}

fn is_token_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn token_at(text: &[u8], at: usize, most: usize) -> &[u8] {
    &text[at..at + text[at..].iter().take(most).take_while(|byte| is_token_byte(byte)).count()]
}

/// Keeps `task-list-…` from being a key. Escapes (`\n`, `%20`, a terminal's `[0m`) end a word too.
fn starts_a_word(text: &[u8], at: usize) -> bool {
    match &text[..at] {
        [] | [.., b'\\', _] | [.., b'%', _, _] | [.., b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

fn token(text: &[u8], marker: Range<usize>) -> Option<Range<usize>> {
    let body = token_at(text, marker.end, MAX_TOKEN_BYTES);
    let is_words = body
        .split(|byte| matches!(byte, b'-' | b'_'))
        .all(|word| word.len() < 16 && word.iter().all(u8::is_ascii_lowercase));
    (body.len() >= MIN_TOKEN_BYTES && !is_words).then_some(marker.start..marker.end + body.len())
}

fn api_key(text: &[u8], marker: Range<usize>) -> Option<Range<usize>> {
    let is_unbroken = || {
        let start = text.get(marker.end..marker.end + 32);
        start.is_some_and(|start| {
            start.iter().all(u8::is_ascii_alphanumeric) && start.iter().any(u8::is_ascii_uppercase)
        })
    };
    if starts_a_word(text, marker.start) || is_unbroken() { token(text, marker) } else { None }
}

/// For a marker that names in code have too.
fn unbroken_key(text: &[u8], marker: Range<usize>) -> Option<Range<usize>> {
    let is_unbroken = text.get(marker.end..marker.end + 30)?.iter().all(u8::is_ascii_alphanumeric);
    if is_unbroken && starts_a_word(text, marker.start) { token(text, marker) } else { None }
}

fn aws_key_id(text: &[u8], marker: Range<usize>) -> Option<Range<usize>> {
    let body = text.get(marker.end..marker.end + 16)?;
    let is_id = body.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    is_id.then_some(marker.start..marker.end + body.len())
}

fn google_key(text: &[u8], marker: Range<usize>) -> Option<Range<usize>> {
    let body = token_at(text, marker.end, 36);
    (body.len() == 35 && starts_a_word(text, marker.start)).then_some(marker.start..marker.end + body.len())
}

fn pem_header(text: &[u8], marker: Range<usize>) -> Option<Range<usize>> {
    const BEGIN: &[u8] = b"-BEGIN ";
    let from = marker.start.saturating_sub(32);
    let start = from + text[from..marker.start].windows(BEGIN.len()).rposition(|window| window == BEGIN)? + 1;
    let is_label = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b' ';
    text[start..marker.start].iter().all(is_label).then_some(start..marker.end)
}

fn jwt(text: &[u8], marker: Range<usize>) -> Option<Range<usize>> {
    let dot = marker.start;
    let word = dot - text[..dot].iter().rev().take_while(|byte| is_token_byte(byte)).count();
    let start = word + text[word..dot].windows(3).position(|window| window == b"eyJ")?;
    let claims_end = marker.end + token_at(text, marker.end, usize::MAX).len();
    (text.get(claims_end) == Some(&b'.'))
        .then(|| start..claims_end + 1 + token_at(text, claims_end + 1, usize::MAX).len())
}
