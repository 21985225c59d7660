//! A record's texts and pictures as excerpts.

use art_core::{Media, MediaSource, Message, Part};

use super::record_url;
use crate::{
    excerpt::{Excerpt, Extent, indented},
    text::count,
};

/// Makes the excerpts of one thread, each linked to the record that has all of it.
#[derive(Clone, Copy)]
pub(super) struct Excerpts<'a> {
    pub(super) thread_url: &'a str,
    pub(super) extent: Extent,
}

impl Excerpts<'_> {
    pub(super) fn text(self, seq: u64, label: &str, text: &str) -> Excerpt {
        self.extent.excerpt(label, text).linked_to(&record_url(self.thread_url, seq))
    }

    /// The parts in order. Thinking is folded away.
    pub(super) fn message(self, seq: u64, message: &Message) -> Vec<Excerpt> {
        let mut media = self.media(seq, media_in(message)).into_iter();
        let excerpt = |label: &str, text: &str| self.text(seq, label, text);
        let shown = message.parts().iter().filter_map(|part| match part {
            Part::Text(text) => Some(excerpt("", &text.text)),
            Part::Reasoning(text) => Some(excerpt("Thinking", &text.text).folded()),
            Part::Image(_) | Part::Document(_) => media.next(),
            Part::ToolCall(call) => Some(excerpt(&format!("Calls {}", call.name()), &indented(call.arguments()))),
            Part::ToolResult(result) => Some(excerpt(&format!("Result of {}", result.call.name()), &result.content)),
            Part::Opaque(opaque) => Some(excerpt("Provider data", &format!("Only {} reads this.", opaque.provider()))),
            _ => None,
        });
        shown.filter(|excerpt| !excerpt.text.is_empty()).collect()
    }

    /// `all` are the record's pictures and documents, in order.
    pub(super) fn media<'m>(self, seq: u64, all: impl IntoIterator<Item = &'m Media>) -> Vec<Excerpt> {
        let excerpt = |(index, media): (usize, &Media)| Excerpt {
            picture: picture_type(media).map(|_| format!("{}/pictures/{index}", record_url(self.thread_url, seq))),
            ..self.text(seq, if media.is_image() { "Image" } else { "Document" }, &describe(media))
        };
        all.into_iter().enumerate().map(excerpt).collect()
    }
}

pub(super) fn media_in(message: &Message) -> impl Iterator<Item = &Media> {
    message.parts().iter().filter_map(|part| match part {
        Part::Image(media) | Part::Document(media) => Some(media),
        _ => None,
    })
}

/// Goes by the first bytes, whatever type is claimed. An SVG or a PDF can hold a script, and a URL would make the
/// browser ask another site, so those are only named.
pub(super) fn picture_type(media: &Media) -> Option<&'static str> {
    let MediaSource::Base64(data) = &media.source else { return None };
    let mut beginning = media.clone();
    beginning.source = MediaSource::Base64(data.get(..16)?.into());
    Media::type_of(&beginning.to_bytes()?).filter(|found| found.starts_with("image/"))
}

fn describe(media: &Media) -> String {
    let place = match &media.source {
        MediaSource::Base64(data) => format!("{} bytes", count(&(data.trim_end_matches('=').len() as u64 * 3 / 4))),
        MediaSource::Url(url) => url.clone(),
        _ => String::new(),
    };
    media.name.iter().chain([&media.media_type, &place]).map(String::as_str).collect::<Vec<_>>().join(", ")
}
