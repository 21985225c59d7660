//! The hub's own addresses.

use art_core::ThreadId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Any text as the value of a query parameter.
pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Any id as one segment of a path. Browsers drop a segment of dots however it is encoded, so such an id gets a `~`.
fn segment(id: &str) -> String {
    let mark = if is_only_dots(id) { "~" } else { "" };
    format!("{mark}{}", encoded(id))
}

fn is_only_dots(id: &str) -> bool {
    matches!(id.trim_start_matches('~'), "" | "." | "..")
}

/// An id as it is read back from a path.
pub(crate) struct Segment(pub(crate) String);

impl<'de> Deserialize<'de> for Segment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self(text.strip_prefix('~').filter(|id| is_only_dots(id)).unwrap_or(&text).to_owned()))
    }
}

pub(crate) fn threads(journal: &str) -> String {
    format!("/threads/{}", segment(journal))
}

pub(crate) fn thread(journal: &str, thread: &ThreadId) -> String {
    format!("{}/{}", threads(journal), segment(thread.as_str()))
}

pub(crate) fn job(id: &str) -> String {
    format!("/jobs/{}", segment(id))
}

/// The page at `url`, with what was only guessed to be a secret.
pub(crate) fn revealed(url: &str) -> String {
    format!("{url}{}reveal=true", if url.contains('?') { '&' } else { '?' })
}
