//! What the searches for the machine's credentials share.

use art_core::{Error, ErrorKind};

/// A variable of the process. An empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A library's failure with its causes. It is transient if a transient fault of the network lies under it.
pub(crate) fn failure(lead: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    let mut message = lead.to_owned();
    let mut kind = ErrorKind::Auth;
    for cause in std::iter::successors(Some(error), |cause| cause.source()) {
        let words = cause.to_string();
        if !message.contains(&words) {
            message.extend([": ", words.trim()]);
        }
        if let Some(ours) = cause.downcast_ref::<Error>().filter(|ours| ours.is_transient()) {
            kind = ours.kind();
        }
    }
    Error::new(kind, message)
}
