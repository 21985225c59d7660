//! The pictures and PDFs in a server's content blocks.

use std::collections::HashSet;

use art_core::Media;
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde_json::Value;

/// What a block holds, if that is a picture or a PDF. It goes by the bytes, since servers state wrong types.
pub(crate) fn media_in(block: &Value) -> Option<Media> {
    let encoded = encoded(block)?;
    // Servers also send a `data:` URL, lines of 76 characters, and the alphabet for URLs.
    let encoded = encoded.split_once(";base64,").map_or(encoded, |(_, rest)| rest);
    let standard = encoded.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    });
    Media::detect(&STANDARD_NO_PAD.decode(standard.collect::<Vec<_>>()).ok()?)
}

fn encoded(block: &Value) -> Option<&str> {
    block["data"].as_str().or(block.get("resource").unwrap_or(block)["blob"].as_str())
}

/// Structured content without its copies of the blocks' base64, which no model can read.
pub(crate) fn without_copies(data: &Value, blocks: &[Value]) -> Value {
    let mut data = data.clone();
    hide(&mut data, &blocks.iter().filter_map(encoded).filter(|encoded| !encoded.is_empty()).collect());
    data
}

fn hide(value: &mut Value, copies: &HashSet<&str>) {
    match value {
        Value::String(text) if copies.contains(text.as_str()) => *text = "(base64)".into(),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, copies)),
        Value::Object(fields) => fields.values_mut().for_each(|field| hide(field, copies)),
        _ => {}
    }
}
