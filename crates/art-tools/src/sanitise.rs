//! Making output safe to show and store: no secret, and a bounded size.

use std::{borrow::Cow, mem};

use art_core::{ToolContent, ToolOutput, masking::shapes};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::attachments;

pub(crate) const MAX_OUTPUT_BYTES: usize = 50_000;

pub(crate) fn output(mut output: ToolOutput) -> ToolOutput {
    attachments::check(&mut output);
    let secret;
    match &mut output.content {
        ToolContent::Text(text)
        | ToolContent::Error(text)
        | ToolContent::NeedsApproval(text)
        | ToolContent::Rejected(text)
        | ToolContent::Suspended(text) => {
            secret = shapes::in_text(text);
            *text = match secret {
                Some(kind) => blocked(kind),
                None => truncate(mem::take(text)),
            };
        }
        ToolContent::Json(value) => {
            secret = shapes::in_json(value);
            if let Some(text) = secret.map(blocked).or_else(|| truncate_json(value)) {
                output.content = ToolContent::Text(text);
            }
        }
        _ => return self::output(ToolOutput::error(output.render())),
    }
    // A picture cannot be scanned, and may well show what the text says.
    if secret.is_some() {
        output.attachments.clear();
    }
    output.metadata.retain(|name, _| shapes::in_text(name).is_none());
    for value in output.metadata.values_mut() {
        if let Some(kind) = shapes::in_json(value) {
            *value = blocked(kind).into();
        }
    }
    output
}

/// A preview keeps all but the secrets themselves: nobody can approve a command that they cannot read.
pub(crate) fn preview(text: String) -> String {
    if shapes::in_text(&text).is_none() {
        return text;
    }
    // Without the fingerprint, a change of the secret alone would leave the preview as it was.
    let masked = shapes::mask_exactly(&text);
    format!("{}\n(Fingerprint with the secrets: {})", masked.trim_end_matches('\n'), fingerprint(text.as_bytes()))
}

/// Stands in a preview for what cannot be shown there.
pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The start of `text`, with an ellipsis if there is more. A secret goes first, since half of one passes the scan.
pub(crate) fn excerpt(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let masked = shapes::mask(&text[..text.floor_char_boundary(bytes + 1024)]);
    format!("{}…", &masked[..masked.floor_char_boundary(bytes)]).into()
}

fn blocked(kind: &str) -> String {
    format!("[BLOCKED] The output holds what looks like {kind}, so it is not shown.")
}

fn truncate(text: String) -> String {
    if text.len() <= MAX_OUTPUT_BYTES {
        return text;
    }
    both_ends(&text, MAX_OUTPUT_BYTES, text.len() as u64).into_owned()
}

/// At most `room` bytes of `text`, from its start and from its end, which often holds the verdict.
pub(crate) fn both_ends(text: &str, room: usize, full_size: u64) -> Cow<'_, str> {
    if text.len() <= room {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(room / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - room / 2)..];
    let (first, last) = (start.len(), end.len());
    format!("{start}\n[TRUNCATED: the first {first} and the last {last} of {full_size} bytes are shown]\n{end}").into()
}

fn truncate_json(value: &Value) -> Option<String> {
    if printed_size_bound(value, 0) <= MAX_OUTPUT_BYTES {
        return None;
    }
    let text = format!("{value:#}");
    (text.len() > MAX_OUTPUT_BYTES).then(|| truncate(text))
}

/// No less than the pretty-printed size, which saves printing a small value only to measure it.
fn printed_size_bound(value: &Value, depth: usize) -> usize {
    const LONGEST_ESCAPE: usize = 6;
    let inner = |value| printed_size_bound(value, depth + 1);
    let content = match value {
        Value::String(text) => text.len() * LONGEST_ESCAPE,
        Value::Array(items) => items.iter().map(inner).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| name.len() * LONGEST_ESCAPE + inner(field)).sum(),
        _ => 0,
    };
    content + 4 * depth + 32
}
