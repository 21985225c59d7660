//! Text from a user, a model or a tool, made fit to show.

use std::sync::LazyLock;

use art_core::masking::labels;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::redact;

const GIST_CHARS: usize = 160;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant that the tests compile")
}

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}--\n\t]"));
static REORDERING: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\u202A-\u202E\u2066-\u2069]"));
static JSON_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|\[\s*\]|\{\s*\}|[\[\]{}:,]|[^\s\[\]{}:,]+"#));

/// A labelled piece of text: without keys, and of bounded length.
#[derive(Default, Serialize)]
pub(crate) struct Excerpt {
    pub(crate) label: String,
    pub(crate) text: String,
    pub(crate) omitted_chars: u64,
    /// The address of the picture that the text names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) picture: Option<String>,
    #[serde(skip)]
    pub(crate) is_folded: bool,
    /// Whether something was hidden that may be no secret.
    #[serde(skip)]
    pub(crate) has_guess: bool,
    /// The page that has all of it.
    #[serde(skip)]
    pub(crate) source: Option<String>,
}

/// How much of a text a page shows.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    max_chars: usize,
    hides_guesses: bool,
}

/// The query of a page that can show its texts in full.
#[derive(Deserialize)]
pub(crate) struct Reveal {
    /// Whether to show what was only guessed to be a secret.
    #[serde(default)]
    pub(crate) reveal: bool,
}

impl Extent {
    pub(crate) const fn up_to(max_chars: usize) -> Self {
        Self { max_chars, hides_guesses: true }
    }

    pub(crate) fn whole(reveals: bool) -> Self {
        Self { max_chars: usize::MAX, hides_guesses: !reveals }
    }

    pub(crate) fn excerpt(self, label: impl Into<String>, text: &str) -> Excerpt {
        let certain = redact::certain(text);
        let mut text = if self.hides_guesses { labels::hide_values(&certain) } else { certain.clone() };
        let has_guess = text != certain;
        let rest = text.split_off(text.char_indices().nth(self.max_chars).map_or(text.len(), |(end, _)| end));
        Excerpt {
            label: label.into(),
            text,
            omitted_chars: rest.chars().count() as u64,
            has_guess,
            ..Excerpt::default()
        }
    }
}

impl Excerpt {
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
    if letters.next().is_some() {
        gist.push('…');
    }
    in_order(&gist)
}

/// Spells out the characters that would make `text` read in another order than it has.
pub(crate) fn in_order(text: &str) -> String {
    spelled_out(&REORDERING, text)
}

/// Spells out every character that cannot be seen.
pub(crate) fn visible(text: &str) -> String {
    spelled_out(&INVISIBLE, text)
}

fn spelled_out(characters: &Regex, text: &str) -> String {
    characters.replace_all(text, |found: &Captures<'_>| found[0].escape_unicode().to_string()).into_owned()
}

/// JSON text indented, or anything else as it is. Parsing it would round big numbers and drop a repeated field.
pub(crate) fn indented(json: &str) -> String {
    const DEEPEST_INDENT: usize = 32;
    if serde_json::from_str::<IgnoredAny>(json).is_err() {
        return json.to_owned();
    }
    let new_line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(DEEPEST_INDENT)));
    let mut text = String::new();
    let mut depth = 0;
    for token in JSON_TOKEN.find_iter(json).map(|found| found.as_str()) {
        match token {
            "{" | "[" => {
                depth += 1;
                text.extend([token, &new_line(depth)]);
            }
            "}" | "]" => {
                depth -= 1;
                text.extend([&new_line(depth), token]);
            }
            "," => text.extend([token, &new_line(depth)]),
            ":" => text += ": ",
            // Written anew, so that no word can hide behind escapes.
            _ => match serde_json::from_str::<String>(token) {
                Ok(string) => text += &serde_json::Value::from(string).to_string(),
                Err(_) => text += token,
            },
        }
    }
    in_order(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_cut_between_characters_and_after_keys_are_hidden() {
        let excerpt = Extent::up_to(6).excerpt("", "né sk-aaaaaaaaaaaaaaaaaaaaaaaa");
        assert_eq!((excerpt.text.as_str(), excerpt.omitted_chars), ("né [hi", 5));
    }

    #[test]
    fn indenting_keeps_every_number_and_field() {
        let given = r#"{"n":123456789012345678901234567890,"n":[1.10,{}],"run":"\u0072m \"[a]\", b"}"#;
        let shown = "{\n  \"n\": 123456789012345678901234567890,\n  \"n\": [\n    1.10,\n    {}\n  ],\n  \"run\": \"rm \\\"[a]\\\", b\"\n}";
        assert_eq!(indented(given), shown);
        assert_eq!(indented("{not json"), "{not json");
    }

    #[test]
    fn nothing_stays_invisible() {
        assert_eq!(visible("a\u{202e}b\r\n\tc\u{200b}"), "a\\u{202e}b\\u{d}\n\tc\\u{200b}");
    }
}
