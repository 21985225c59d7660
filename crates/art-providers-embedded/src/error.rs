//! The errors that several modules raise.

use std::{io, path::Path};

use art_core::{Error, ErrorKind, Result};

/// A model's files are damaged or contradict each other.
pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidConfig, message)
}

/// A model or a request is sound, but needs something that this crate lacks.
pub(crate) fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

pub(crate) fn other_architecture(name: &str) -> Error {
    unsupported(format!(
        "its architecture is `{name}`, and only `llama` and `smollm3` run embedded; serve it with Ollama or llama-server"
    ))
}

/// A library failed on input that had passed our checks.
pub(crate) fn internal(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Other, format!("the embedded model failed: {error}"))
}

/// Names the file and the action in an I/O error.
pub(crate) trait IoContext<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let kind = if error.kind() == io::ErrorKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Storage };
            Error::new(kind, format!("cannot {action} {}: {error}", path.display())).with_source(error)
        })
    }
}
