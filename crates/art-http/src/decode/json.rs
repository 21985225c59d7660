//! Reading JSON without copying it.

use std::{borrow::Cow, ops::Deref};

use art_core::{Error, ErrorKind, Result};
use serde::Deserialize;

use crate::failure::excerpt;

/// Reads a frame or a body. JSON that breaks off is a [`Truncated`](ErrorKind::Truncated) error, and anything else
/// that does not fit a [`Protocol`](ErrorKind::Protocol) error that quotes it.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        let kind = if error.is_eof() { ErrorKind::Truncated } else { ErrorKind::Protocol };
        Error::new(kind, format!("the reply cannot be read ({}): {}", excerpt(&error.to_string()), excerpt(json)))
    })
}

/// A JSON string that borrows from the input unless it has escapes.
///
/// Unlike `Cow<str>`, it also borrows inside an `Option` or a `Vec`. Mark the field `#[serde(borrow)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<Str<'_>> for String {
    fn from(text: Str<'_>) -> Self {
        text.0.into_owned()
    }
}
