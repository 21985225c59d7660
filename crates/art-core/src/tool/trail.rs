//! The order in which a durable function came to its steps and saw them fail, which says what a resume may try again.
//!
//! A failure that the code worked around must stay one: were the step to succeed later, both ways would be taken.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Error;

/// Not part of the API. The trail of a function, or of one branch of an [`each`](super::Steps::each).
#[derive(Default)]
pub struct Trail {
    marks: Mutex<Vec<Mark>>,
    trunk: Option<Arc<Trail>>,
}

enum Mark {
    Reached(String),
    /// With the words of the error that the code was given, if it was given one.
    Failed(Option<String>, Blame),
}

/// Not part of the API. What follows from a failure for a function that is entered again.
#[derive(Clone, Default)]
pub struct Blame {
    /// The failed steps that are to run again.
    pub retried: Vec<String>,
    /// The steps that the code came to after those had failed.
    pub cleanup: Vec<String>,
}

impl Blame {
    fn add(&mut self, more: Self) {
        self.retried.extend(more.retried);
        self.cleanup.extend(more.cleanup);
    }
}

impl Trail {
    fn marks(&self) -> MutexGuard<'_, Vec<Mark>> {
        self.marks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the code has come to the step `name`.
    pub fn reach(&self, name: &str) {
        self.marks().push(Mark::Reached(name.to_owned()));
        if let Some(trunk) = &self.trunk {
            trunk.reach(name);
        }
    }

    /// Notes that the step `name` has given the code `error`.
    pub fn fail(&self, name: &str, error: &Error, may_run_again: bool) {
        let retried = if may_run_again { vec![name.to_owned()] } else { Vec::new() };
        self.marks().push(Mark::Failed(Some(error.message().to_owned()), Blame { retried, cleanup: Vec::new() }));
    }

    pub(super) fn branch(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { marks: Mutex::default(), trunk: Some(self.clone()) })
    }

    /// Takes in branches that have ended, each with its error if it has one. The first error stands for all of them.
    pub(super) fn join<'a>(&self, branches: impl IntoIterator<Item = (Arc<Self>, Option<&'a Error>)>) {
        let mut first_error = None;
        let mut of_failed = Blame::default();
        let mut of_others = Blame::default();
        for (branch, error) in branches {
            first_error = first_error.or(error);
            let blame = if error.is_some() { &mut of_failed } else { &mut of_others };
            blame.add(branch.blame(error));
        }
        let words = first_error.map(|error| error.message().to_owned());
        self.marks().extend([Mark::Failed(None, of_others), Mark::Failed(words, of_failed)]);
    }

    /// Blames the failures whose words `error` holds, and those that no step has followed.
    pub fn blame(&self, error: Option<&Error>) -> Blame {
        let marks = self.marks();
        let mut unexplained = error.map(|error| error.message().to_owned()).unwrap_or_default();
        let mut found = Blame::default();
        let mut earliest = marks.len();
        let mut was_followed = false;
        for (index, mark) in marks.iter().enumerate().rev() {
            let Mark::Failed(words, blame) = mark else {
                was_followed = true;
                continue;
            };
            // Children can fail with the same words, which then speak of the later one alone.
            let is_quoted = words.as_ref().is_some_and(|words| take_out(&mut unexplained, words));
            if (is_quoted || !was_followed) && !blame.retried.is_empty() {
                found.add(blame.clone());
                earliest = index;
            }
        }
        for mark in &marks[earliest..] {
            if let Mark::Reached(name) = mark {
                found.cleanup.push(name.clone());
            }
        }
        found
    }
}

/// Says whether `text` held `words`.
fn take_out(text: &mut String, words: &str) -> bool {
    if words.is_empty() {
        return false;
    }
    let Some(start) = text.rfind(words) else { return false };
    text.replace_range(start..start + words.len(), "");
    true
}
