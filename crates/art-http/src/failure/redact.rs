//! Keeps secrets out of errors, even when a provider repeats them.

use std::cmp::Reverse;

use art_core::{Error, Secret};

/// Hiding anything shorter would garble ordinary words and numbers.
const SHORTEST_KEY: usize = 4;
const SHORTEST_HEADER: usize = 6;
const MOST_MESSAGE_BYTES: usize = 4000;

#[derive(Clone, Default)]
pub(crate) struct Redactor {
    /// Longest first, so that a secret inside another does not break that one up.
    secrets: Vec<Secret>,
}

impl Redactor {
    pub(crate) fn hide(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() >= SHORTEST_KEY {
            // A body that cannot be parsed is quoted with its JSON escapes.
            let escaped = secret.replace('\\', "\\\\").replace('"', "\\\"");
            self.secrets.extend([secret.into(), escaped.replace('/', "\\/").into(), escaped.into()]);
            self.secrets.sort_by_key(|secret| Reverse(secret.expose().len()));
            self.secrets.dedup_by(|one, other| one.expose() == other.expose());
        }
    }

    /// Hides a header's value, and the token in one such as `Bearer TOKEN`.
    pub(crate) fn hide_header(&mut self, value: &str) {
        let token = value.split_whitespace().last().unwrap_or_default();
        [value, token].into_iter().filter(|text| text.len() >= SHORTEST_HEADER).for_each(|text| self.hide(text));
    }

    /// Hides the secrets first and shortens the message after, so that no cut leaves the start of one.
    pub(crate) fn clean(&self, error: Error) -> Error {
        error.map_message(|message| {
            let hide = |text: String, secret: &Secret| text.replace(secret.expose(), "[hidden]");
            let mut text = self.secrets.iter().fold(message.to_owned(), hide);
            if text.len() > MOST_MESSAGE_BYTES {
                text.truncate(text.floor_char_boundary(MOST_MESSAGE_BYTES));
                text.push('…');
            }
            // A server's words must not drive the terminal that shows them.
            text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
        })
    }
}
