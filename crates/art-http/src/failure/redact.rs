//! Keeps secrets out of errors, even when a provider repeats them.

use art_core::{Error, masking::Known};

/// Hiding anything shorter would garble ordinary words and numbers.
const SHORTEST_KEY: usize = 4;
const SHORTEST_HEADER: usize = 6;
const MOST_MESSAGE_BYTES: usize = 4000;

#[derive(Clone, Default)]
pub(crate) struct Redactor(Known);

impl Redactor {
    pub(crate) fn hide(&mut self, secret: &str) {
        self.0.add_if_at_least(SHORTEST_KEY, secret);
    }

    /// Hides a header's value, and the token in one such as `Bearer TOKEN`.
    pub(crate) fn hide_header(&mut self, value: &str) {
        let token = value.split_whitespace().last().unwrap_or_default();
        for text in [value, token] {
            if text.len() >= SHORTEST_HEADER {
                self.hide(text);
            }
        }
    }

    /// Hides the secrets first and shortens the message after, so that no cut leaves the start of one.
    pub(crate) fn clean(&self, error: Error) -> Error {
        error.map_message(|message| {
            let mut text = self.0.mask(message);
            if text.len() > MOST_MESSAGE_BYTES {
                text.truncate(text.floor_char_boundary(MOST_MESSAGE_BYTES));
                text.push('…');
            }
            // A server's words must not drive the terminal that shows them.
            text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
        })
    }
}

/// What every error of an endpoint passes through: it gains the provider's name, and loses the secrets.
#[derive(Clone)]
pub(crate) struct ErrorLabel {
    pub(crate) provider: String,
    pub(crate) redactor: Redactor,
}

impl ErrorLabel {
    pub(crate) fn apply(&self, error: Error) -> Error {
        self.redactor.clean(error).map_message(|message| format!("{}: {message}", self.provider))
    }
}
