//! Making output safe to show and store: no secret, and a bounded size.

use std::{borrow::Cow, mem};

use art_core::{ToolContent, ToolOutput};
use serde_json::Value;

use crate::secrets;

pub(crate) const MAX_OUTPUT_BYTES: usize = 50_000;

pub(crate) fn output(mut output: ToolOutput) -> ToolOutput {
    match &mut output.content {
        ToolContent::Text(text)
        | ToolContent::Error(text)
        | ToolContent::NeedsApproval(text)
        | ToolContent::Rejected(text)
        | ToolContent::Suspended(text) => {
            *text = secrets::in_text(text).map_or_else(|| truncate(mem::take(text)), blocked);
        }
        ToolContent::Json(value) => {
            if let Some(text) = secrets::in_json(value).map(blocked).or_else(|| truncate_json(value)) {
                output.content = ToolContent::Text(text);
            }
        }
        _ => return self::output(ToolOutput::error(output.render())),
    }
    output.metadata.retain(|name, _| secrets::in_text(name).is_none());
    for value in output.metadata.values_mut() {
        if let Some(kind) = secrets::in_json(value) {
            *value = blocked(kind).into();
        }
    }
    output
}

/// A preview keeps all but the secrets themselves: nobody can approve a command that they cannot read.
pub(crate) fn preview(text: &str) -> String {
    truncate(secrets::mask(text))
}

/// The start of `text`, with an ellipsis if there is more. A secret goes first, since half of one passes the scan.
pub(crate) fn excerpt(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let masked = secrets::mask(&text[..text.floor_char_boundary(bytes + 1024)]);
    format!("{}…", &masked[..masked.floor_char_boundary(bytes)]).into()
}

fn blocked(kind: &str) -> String {
    format!("[BLOCKED] The output holds what looks like {kind}, so it is not shown.")
}

fn truncate(text: String) -> String {
    if text.len() <= MAX_OUTPUT_BYTES {
        return text;
    }
    let shown = &text[..text.floor_char_boundary(MAX_OUTPUT_BYTES)];
    format!("{shown}\n[TRUNCATED: the first {} of {} bytes are shown]", shown.len(), text.len())
}

fn truncate_json(value: &Value) -> Option<String> {
    if printed_size_bound(value, 0) <= MAX_OUTPUT_BYTES {
        return None;
    }
    Some(format!("{value:#}")).filter(|text| text.len() > MAX_OUTPUT_BYTES).map(truncate)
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
