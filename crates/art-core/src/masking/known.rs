//! Secrets whose values are known.

use serde_json::Value;

use super::{HIDDEN, SHORTEST_SECRET};
use crate::Secret;

/// A set of secrets, which it masks wherever they appear.
#[derive(Clone, Debug)]
pub struct Known {
    mark: &'static str,
    spellings: Vec<Secret>,
}

impl Default for Known {
    fn default() -> Self {
        Self::new(HIDDEN)
    }
}

impl Known {
    /// No secrets yet. `mark` will stand in their place.
    pub fn new(mark: &'static str) -> Self {
        Self { mark, spellings: Vec::new() }
    }

    /// These secrets, however short they are.
    pub fn exactly<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut known = Self::default();
        for secret in secrets {
            known.add_if_at_least(1, secret);
        }
        known
    }

    /// Adds `secret`, unless it is so short that it must be a placeholder.
    pub fn add(&mut self, secret: &str) {
        self.add_if_at_least(SHORTEST_SECRET, secret);
    }

    /// Adds `secret` if it has this many bytes.
    pub fn add_if_at_least(&mut self, bytes: usize, secret: &str) {
        let secret = secret.trim();
        if secret.len() < bytes.max(1) {
            return;
        }
        // It may be quoted inside JSON, where some writers also escape a slash.
        let quoted = Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        for spelling in [secret, escaped, &escaped.replace('/', "\\/")] {
            if self.spellings.iter().all(|known| known.expose() != spelling) {
                self.spellings.push(spelling.into());
            }
        }
    }

    /// `text` without the secrets.
    ///
    /// All are sought before any is masked. Otherwise one could break up another, or match the mark and multiply it.
    pub fn mask(&self, text: &str) -> String {
        let mut is_secret = Vec::new();
        for secret in self.spellings.iter().map(Secret::expose).filter(|secret| secret.len() <= text.len()) {
            for (at, _) in text.match_indices(secret) {
                is_secret.resize(text.len(), false);
                is_secret[at..at + secret.len()].fill(true);
            }
        }
        let mut masked = String::new();
        let mut at = 0;
        for run in is_secret.chunk_by(|one, next| one == next) {
            masked.push_str(if run[0] { self.mark } else { &text[at..at + run.len()] });
            at += run.len();
        }
        masked + &text[at..]
    }

    /// Masks every string of `value`, and the name of every field.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                for (name, mut field) in std::mem::take(fields) {
                    self.mask_json(&mut field);
                    fields.insert(self.mask(&name), field);
                }
            }
            _ => {}
        }
    }
}

impl<S: AsRef<str>> Extend<S> for Known {
    fn extend<I: IntoIterator<Item = S>>(&mut self, secrets: I) {
        for secret in secrets {
            self.add(secret.as_ref());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str, secrets: &[&str]) -> String {
        let mut known = Known::default();
        known.extend(secrets);
        known.mask(text)
    }

    #[test]
    fn secrets_do_not_act_on_one_another() {
        assert_eq!(masked("é sk-first-and-more é", &["sk-first", "sk-first-and-more"]), "é [hidden] é");
        assert_eq!(masked("a [hidden] sk-first", &["sk-first", "[hidden]"]), "a [hidden] [hidden]");
    }

    #[test]
    fn a_secret_is_found_in_its_json_spellings_and_a_placeholder_stays() {
        let text = r#"none a/b"c-12345 a/b\"c-12345 a\/b\"c-12345"#;
        assert_eq!(masked(text, &["none", " a/b\"c-12345\n"]), "none [hidden] [hidden] [hidden]");
    }
}
