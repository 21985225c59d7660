//! Text, numbers and times as people read them.

use art_core::{Usage, journal::Timestamp};
use serde::Serialize;
use serde_json::Value;

use crate::redact;

const GIST_CHARS: usize = 160;

/// A labelled piece of text from a user, a model or a tool: without keys, and of bounded length.
#[derive(Serialize)]
pub(crate) struct Excerpt {
    pub(crate) label: String,
    pub(crate) text: String,
    pub(crate) omitted_chars: u64,
    #[serde(skip)]
    pub(crate) is_folded: bool,
    /// The page that has all of it.
    #[serde(skip)]
    pub(crate) source: Option<String>,
}

impl Excerpt {
    pub(crate) fn new(label: impl Into<String>, text: &str, max_chars: usize) -> Self {
        let mut text = redact::text(text);
        let rest = text.split_off(text.char_indices().nth(max_chars).map_or(text.len(), |(end, _)| end));
        Self { label: label.into(), text, omitted_chars: rest.chars().count() as u64, is_folded: false, source: None }
    }

    pub(crate) fn folded(self) -> Self {
        Self { is_folded: true, ..self }
    }

    pub(crate) fn linked_to(self, source: &str) -> Self {
        Self { source: Some(source.to_owned()), ..self }
    }
}

/// The beginning of `text` on one line, without keys.
pub(crate) fn gist(text: &str) -> String {
    let text = redact::text(text);
    let mut letters = text.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let mut gist: String = letters.by_ref().take(GIST_CHARS).collect();
    gist.extend(letters.next().map(|_| '…'));
    gist
}

/// JSON text indented, or anything else as it is.
pub(crate) fn indented(json: &str) -> String {
    serde_json::from_str::<Value>(json).map_or_else(|_| json.to_owned(), |value| format!("{value:#}"))
}

/// The word that stands for a unit variant in JSON.
pub(crate) fn json_name(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

/// `1234567` as `1,234,567`.
pub(crate) fn count(number: &u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub(crate) fn duration(millis: &u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis} ms"),
        1..60 => format!("{seconds}.{} s", millis % 1000 / 100),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub(crate) fn ago(moment: &Timestamp) -> String {
    match Timestamp::now().since(*moment).as_secs() {
        0..5 => "just now".into(),
        seconds @ 5..60 => format!("{seconds} s ago"),
        seconds @ 60..3600 => format!("{} min ago", seconds / 60),
        seconds @ 3600..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// RFC 3339, in UTC.
pub(crate) fn utc(moment: &Timestamp) -> String {
    let moment = i64::try_from(moment.as_millis()).ok().and_then(|it| jiff::Timestamp::from_millisecond(it).ok());
    moment.map(|moment| moment.to_string()).unwrap_or_default()
}

/// Such as `1,200 in · 45 out`. A count that is not known is left out.
pub(crate) fn tokens(usage: &Usage) -> String {
    let counts = [(usage.input_tokens, "in"), (usage.output_tokens, "out")];
    let known = counts.iter().filter_map(|(tokens, way)| Some(format!("{} {way}", count(tokens.as_ref()?))));
    known.collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 1000, 1_234_567].each_ref().map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!(
            [999, 1250, 61_000, 7_260_000].each_ref().map(duration),
            ["999 ms", "1.2 s", "1 min 1 s", "2 h 1 min"]
        );
    }

    #[test]
    fn an_excerpt_is_cut_between_characters_and_after_keys_are_hidden() {
        let excerpt = Excerpt::new("", "né sk-aaaaaaaaaaaaaaaaaaaaaaaa", 6);
        assert_eq!((excerpt.text.as_str(), excerpt.omitted_chars), ("né [hi", 5));
    }
}
