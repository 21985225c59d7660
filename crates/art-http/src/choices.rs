//! Asking again without an option that the adapter chose itself.

use art_core::{CallOptions, Error, ErrorKind, Result};

use crate::JsonBody;

/// Something that an adapter puts in a request although the caller did not ask for it.
#[derive(Debug, PartialEq)]
pub struct Choice {
    field: &'static str,
    words: &'static [&'static str],
    outcome: &'static str,
    takes_room: bool,
}

impl Choice {
    /// A choice that shapes the body's `field`. A refusal is about it if it has one of `words`, which are in lower
    /// case. `outcome` completes the warning "the provider refused the request, so it was sent again …".
    pub const fn new(field: &'static str, words: &'static [&'static str], outcome: &'static str) -> Self {
        Self { field, words, outcome, takes_room: false }
    }

    /// Marks it as taking room in the context window, so that any overflow is about it too.
    pub const fn taking_room(self) -> Self {
        Self { takes_room: true, ..self }
    }

    fn is_refused_by(&self, error: &Error) -> bool {
        match error.kind() {
            ErrorKind::ContextOverflow => self.takes_room,
            ErrorKind::InvalidRequest => {
                let message = error.message().to_lowercase();
                self.words.iter().any(|words| message.contains(words))
            }
            _ => false,
        }
    }
}

/// The [`Choice`]s of one call. An adapter writes and sends its request in a loop, which ends because each turn
/// [withdraws](Self::withdraw) one more.
#[derive(Debug)]
pub struct Choices<'a> {
    options: &'a CallOptions,
    made: Vec<&'static Choice>,
    withdrawn: Vec<(&'static Choice, Error)>,
}

impl<'a> Choices<'a> {
    /// None made yet.
    pub fn new(options: &'a CallOptions) -> Self {
        Self { options, made: Vec::new(), withdrawn: Vec::new() }
    }

    /// Whether the request may have `choice`. If the provider has refused it, `body` gets a warning that says so.
    pub fn make(&mut self, choice: &'static Choice, body: &mut JsonBody<'_>) -> bool {
        if let Some((_, refusal)) = self.withdrawn.iter().find(|(withdrawn, _)| *withdrawn == choice) {
            body.warn(format!("the provider refused the request, so it was sent again {} ({refusal})", choice.outcome));
            return false;
        }
        // A field that the caller replaces or removes would be the same in the next request.
        if self.options.params().extra.get(choice.field).is_none_or(|theirs| theirs.is_object()) {
            self.made.push(choice);
        }
        true
    }

    /// Withdraws the first choice that `refusal` is about, or gives the error back if there is none.
    pub fn withdraw(&mut self, refusal: Error) -> Result<()> {
        let Some(choice) = self.made.drain(..).find(|choice| choice.is_refused_by(&refusal)) else {
            return Err(refusal);
        };
        self.withdrawn.push((choice, refusal));
        Ok(())
    }
}
