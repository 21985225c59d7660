//! A message's parts as text.

use art_core::{Media, MediaSource, Message, Part};

use crate::text::{Excerpt, count, indented};

/// The parts in order, each cut at `max_chars` and linked to `source`. Thinking is folded away.
pub(super) fn excerpts(message: &Message, max_chars: usize, source: &str) -> Vec<Excerpt> {
    let excerpt = |label: &str, text: &str| Excerpt::new(label, text, max_chars).linked_to(source);
    let shown = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(excerpt("", &text.text)),
        Part::Reasoning(text) => Some(excerpt("Thinking", &text.text).folded()),
        Part::Image(media) => Some(excerpt("Image", &describe(media))),
        Part::Document(media) => Some(excerpt("Document", &describe(media))),
        Part::ToolCall(call) => Some(excerpt(&format!("Calls {}", call.name()), &indented(call.arguments()))),
        Part::ToolResult(result) => Some(excerpt(&format!("Result of {}", result.call.name()), &result.content)),
        Part::Opaque(opaque) => Some(excerpt("Provider data", &format!("Only {} reads this.", opaque.provider()))),
        _ => None,
    });
    shown.filter(|excerpt| !excerpt.text.is_empty()).collect()
}

/// Media is named, never loaded: the page makes no outside request and runs nothing that a user sent.
fn describe(media: &Media) -> String {
    let place = match &media.source {
        MediaSource::Base64(data) => format!("{} bytes", count(&(data.trim_end_matches('=').len() as u64 * 3 / 4))),
        MediaSource::Url(url) => url.clone(),
        _ => String::new(),
    };
    media.name.iter().chain([&media.media_type, &place]).map(String::as_str).collect::<Vec<_>>().join(", ")
}
