//! Takes secrets out of a recording.

use art_core::{EventKind, Secret, masking::Known};
use serde_json::Value;

pub(super) const MARK: &str = "[REDACTED]";

pub(super) struct Secrets(Known);

impl Default for Secrets {
    fn default() -> Self {
        Self(Known::new(MARK))
    }
}

impl Secrets {
    pub(super) fn add(&mut self, secret: &Secret) {
        self.0.add(secret.expose().trim_start_matches("Bearer "));
    }

    pub(super) fn remove_from(&self, value: &mut Value) {
        self.0.mask_json(value);
    }

    /// Joins each run of tokens that spells a secret, so that it can be found.
    pub(super) fn join_split(&self, events: &[EventKind]) -> Vec<EventKind> {
        let token = |event: &EventKind| if let EventKind::Token(token) = event { Some(token.clone()) } else { None };
        let channel = |event: &EventKind| token(event).map(|token| token.channel());
        let join = |run: &[EventKind]| {
            let text: String = run.iter().filter_map(token).map(art_core::Token::into_text).collect();
            match channel(&run[0]).filter(|_| self.0.mask(&text) != text) {
                Some(art_core::Channel::Thinking) => vec![EventKind::thinking(text)],
                Some(_) => vec![EventKind::text(text)],
                None => run.to_vec(),
            }
        };
        events.chunk_by(|one, next| channel(one) == channel(next)).flat_map(join).collect()
    }
}
