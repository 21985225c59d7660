//! JSON as other languages write it: with half an emoji that a cut left behind, `NaN`, or a raw control character.

use std::fmt::Write;

use serde_json::{Deserializer, Value};

/// Below serde_json's own limit, with room for the envelope that a result is put in.
const MAX_DEPTH: usize = 100;

/// The first value in `text`.
pub(super) fn parse(text: &str) -> serde_json::Result<Value> {
    serde::Deserialize::deserialize(&mut Deserializer::from_str(&standard(text)))
}

/// `text` with each piece that serde_json would refuse replaced by a string or a character that it takes.
fn standard(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut depth = 0_usize;
    while let Some(first) = text.chars().next() {
        let start = out.len();
        let mut is_too_deep = depth > MAX_DEPTH;
        text = match first {
            '"' => copy_string(&text[1..], &mut out),
            '-' | '0'..='9' | 'I' | 'N' => copy_number(text, &mut out),
            _ => {
                out.push(first);
                &text[first.len_utf8()..]
            }
        };
        match first {
            '[' | '{' => {
                depth += 1;
                is_too_deep = depth > MAX_DEPTH;
            }
            ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if is_too_deep {
            out.truncate(start);
            if depth == MAX_DEPTH {
                out.push_str("\"[nested too deeply]\"");
            }
        }
    }
    out
}

fn copy_number<'a>(text: &'a str, out: &mut String) -> &'a str {
    let end = text.find(|it: char| !it.is_ascii_alphanumeric() && !"+-.".contains(it)).unwrap_or(text.len());
    let (number, rest) = text.split_at(end);
    match number.parse::<f64>() {
        Ok(value) if !value.is_finite() => out.extend(["\"", number, "\""]),
        _ => out.push_str(number),
    }
    rest
}

/// `text` begins after the opening quote. Returns what follows the closing one.
fn copy_string<'a>(mut text: &'a str, out: &mut String) -> &'a str {
    out.push('"');
    while let Some(special) = text.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        out.push_str(&text[..special]);
        text = &text[special..];
        let read = match (text.as_bytes(), code_unit(text)) {
            ([b'"', ..], _) => {
                out.push('"');
                return &text[1..];
            }
            // A whole surrogate pair, and then half of one.
            (_, Some(0xD800..=0xDBFF)) if matches!(code_unit(&text[6..]), Some(0xDC00..=0xDFFF)) => {
                copy(&text[..12], out)
            }
            (_, Some(0xD800..=0xDFFF)) => {
                out.push(char::REPLACEMENT_CHARACTER);
                6
            }
            (_, Some(_)) => copy(&text[..6], out),
            ([b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..], _) => copy(&text[..2], out),
            // A control character, or a backslash that escapes nothing.
            (bytes, _) => {
                write!(out, "\\u{:04x}", bytes[0]).ok();
                1
            }
        };
        text = &text[read..];
    }
    out.push_str(text);
    ""
}

/// Returns how many bytes it copied.
fn copy(escape: &str, out: &mut String) -> usize {
    out.push_str(escape);
    escape.len()
}

/// The number in a `\uXXXX` at the start of `text`.
fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
    u16::from_str_radix(digits, 16).ok()
}
