//! Takes secrets out of a recording.

use art_core::{EventKind, Secret};
use serde_json::Value;

pub(super) const MARK: &str = "[REDACTED]";

/// Anything shorter is a placeholder, and would be found all over ordinary text.
const SHORTEST_SECRET: usize = 8;

#[derive(Default)]
pub(super) struct Secrets(Vec<Secret>);

impl Secrets {
    pub(super) fn add(&mut self, secret: &Secret) {
        let text = secret.expose().trim_start_matches("Bearer ");
        if text.len() >= SHORTEST_SECRET && self.0.iter().all(|known| known.expose() != text) {
            self.0.push(text.into());
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
        }
    }

    pub(super) fn remove_from(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.without(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.remove_from(item)),
            Value::Object(fields) => {
                *fields =
                    std::mem::take(fields).into_iter().map(|(name, field)| (self.without(&name), field)).collect();
                fields.values_mut().for_each(|field| self.remove_from(field));
            }
            _ => {}
        }
    }

    /// A call's arguments are JSON inside a string, so a secret may be there in its escaped form.
    fn without(&self, text: &str) -> String {
        self.0.iter().map(Secret::expose).fold(text.into(), |text, secret| {
            let quoted = Value::from(secret).to_string();
            text.replace(secret, MARK).replace(&quoted[1..quoted.len() - 1], MARK)
        })
    }

    /// Joins each run of tokens that spells a secret, so that it can be found.
    pub(super) fn join_split(&self, events: &[EventKind]) -> Vec<EventKind> {
        let token = |event: &EventKind| if let EventKind::Token(token) = event { Some(token.clone()) } else { None };
        let channel = |event: &EventKind| token(event).map(|token| token.channel());
        let join = |run: &[EventKind]| {
            let text: String = run.iter().filter_map(token).map(art_core::Token::into_text).collect();
            match channel(&run[0]).filter(|_| self.without(&text) != text) {
                Some(art_core::Channel::Thinking) => vec![EventKind::thinking(text)],
                Some(_) => vec![EventKind::text(text)],
                None => run.to_vec(),
            }
        };
        events.chunk_by(|one, next| channel(one) == channel(next)).flat_map(join).collect()
    }
}
