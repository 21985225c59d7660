//! The words of a thread, and those of a search.

use std::collections::{BTreeSet, HashSet};

use crate::{
    Error, ErrorKind, Message, Part, Result, Role,
    journal::{Entry, Lane, Record, ThreadQuery},
    message::attached_file,
};

/// Of one thread. Their trigrams then fit into one PostgreSQL `tsvector`.
const MOST_WORD_BYTES: usize = 256 * 1024;
const MOST_SEARCH_WORDS: usize = 32;
/// More of them would hardly narrow a search.
const MOST_SEARCH_TRIGRAMS: usize = 24;

/// The words that a thread must have, each perhaps inside a longer one.
#[derive(Clone, Debug)]
pub struct Search {
    /// In lower case.
    pub words: Vec<String>,
}

impl Search {
    /// Quotes and the punctuation of a sentence are not taken for a part of a word.
    pub fn of(query: &ThreadQuery) -> Result<Self> {
        let text = folded(query.search.as_deref().unwrap_or_default());
        let bare = |word: &str| match word.trim_matches(|letter| "\"'“”‘’.,;:!?()".contains(letter)) {
            "" => word.to_owned(),
            bare => bare.to_owned(),
        };
        let words: Vec<_> = text.split_whitespace().map(bare).collect();
        if words.len() > MOST_SEARCH_WORDS {
            let message = format!("a search can have {MOST_SEARCH_WORDS} words, and this one has {}", words.len());
            return Err(Error::new(ErrorKind::InvalidRequest, message));
        }
        Ok(Self { words })
    }

    /// Whether the [words](super::Digest::words) of a thread match.
    pub fn matches(&self, words: &str) -> bool {
        self.words.iter().all(|wanted| words.contains(wanted))
    }

    /// Trigrams that every match has. A word of one or two letters has none.
    pub fn trigrams(&self) -> Vec<&str> {
        let all: BTreeSet<_> = self.words.iter().flat_map(|word| trigrams(word)).collect();
        all.into_iter().take(MOST_SEARCH_TRIGRAMS).collect()
    }
}

/// Every three letters in a row, within each of `words`.
pub fn trigrams(words: &str) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    for word in words.split(' ') {
        let starts = || word.char_indices().map(|(at, _)| at).chain([word.len()]);
        found.extend(starts().zip(starts().skip(3)).map(|(start, end)| &word[start..end]));
    }
    found
}

/// What the record asks or answers.
pub(super) fn said_in(record: &Record) -> Vec<&str> {
    match record.entry() {
        Entry::Message(saved) if record.lane == Lane::Main => texts_of(&saved.message),
        Entry::Steered(steering) => texts_of(&steering.message),
        Entry::RunEnded(end) => end.response.as_deref().into_iter().collect(),
        _ => Vec::new(),
    }
}

/// Of an attachment, only the name.
fn texts_of(message: &Message) -> Vec<&str> {
    if !matches!(message.role(), Role::User | Role::Assistant) {
        return Vec::new();
    }
    let texts = message.parts().iter().filter_map(|part| match part {
        Part::Text(part) => Some(attached_file(&part.text).unwrap_or(&part.text)),
        Part::Image(media) | Part::Document(media) => media.name.as_deref(),
        _ => None,
    });
    texts.collect()
}

/// The distinct words of them all. Past the limit those of `names` stay, and then the newest.
pub(super) fn merged(old: &str, texts: &[&str], names: [&str; 2]) -> String {
    let texts = folded(&texts.join(" "));
    let names = folded(&names.join(" "));
    let newest_first = [&names, &texts, old].into_iter().flat_map(|text| text.split_whitespace().rev());
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    let mut room = MOST_WORD_BYTES;
    for word in newest_first {
        if word.len() < room && seen.insert(word) {
            room -= word.len() + 1;
            kept.push(word);
        }
    }
    kept.into_iter().rev().flat_map(|word| [" ", word]).collect()
}

/// Letter by letter, so that a part of a word is folded as it is within the word.
fn folded(text: &str) -> String {
    let plain = |letter: char| match letter {
        'ς' => 'σ',
        _ if letter.is_control() => ' ',
        _ => letter,
    };
    text.chars().flat_map(char::to_lowercase).map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_oldest_words_go_and_the_names_stay() {
        let many: String = (0..50_000).map(|number| format!("word{number}x ")).collect();
        let words = merged(&merged("", &["Oldest"], ["id", "Title"]), &[&many, "Newest"], ["id", "Title"]);
        assert!(words.len() <= MOST_WORD_BYTES && words.ends_with(" word49999x newest id title"));
        assert!(!words.contains("oldest"));
    }

    #[test]
    fn trigrams_stay_within_a_word() {
        assert!(trigrams(" ab café 日本語").into_iter().eq(["afé", "caf", "日本語"]));
    }
}
