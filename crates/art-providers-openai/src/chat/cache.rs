//! Marks where a model that caches only on request should do so.

use std::borrow::Cow;

use art_core::Result;
use art_http::{conversation::to_json_items, parse};
use serde_json::{Value, json};

/// Marks the system message, which is the first piece, and the end of the conversation. `control` is JSON.
pub(super) fn mark(pieces: &mut [Cow<'_, [u8]>], control: &str) -> Result<()> {
    let control: Value = parse(control)?;
    let Some((system, rest)) = pieces.split_first_mut() else { return Ok(()) };
    mark_end(system, &control)?;
    if let Some(last) = rest.last_mut() {
        mark_end(last, &control)?;
    }
    Ok(())
}

/// A piece is any number of messages with commas between them.
fn mark_end(piece: &mut Cow<'_, [u8]>, control: &Value) -> Result<()> {
    let mut messages: Vec<Value> = parse(&format!("[{}]", String::from_utf8_lossy(piece)))?;
    let Some(content) = messages.last_mut().map(|message| &mut message["content"]) else { return Ok(()) };
    // An empty text part is refused.
    if content.as_str().is_some_and(|text| !text.trim().is_empty()) {
        *content = json!([{ "type": "text", "text": content.take() }]);
    }
    if let Some(part) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        part["cache_control"] = control.clone();
        *piece = to_json_items(&messages)?.into();
    }
    Ok(())
}
