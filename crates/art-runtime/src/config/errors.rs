//! Says where a configuration file is wrong, without quoting the line, which may hold a key.

use art_core::Error;

use crate::{catalog::nearest, invalid};

pub(super) fn explain(file: &str, text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start));
    let place = before.map_or_else(|| file.to_owned(), |before| format!("{file}, line {}", before.split('\n').count()));
    let message = error.message().trim();
    // serde lists the keys that it knows only in its message: "unknown field `x`, expected one of `a`, `b`".
    let mut keys = message.split('`').skip(1).step_by(2);
    match keys.next().filter(|_| message.starts_with("unknown field")) {
        None => invalid(format!("{place}: {message}")),
        Some(key) => {
            let advice = nearest(key, keys).map(|known| format!("; the nearest known key is `{known}`"));
            invalid(format!("{place}: unknown key `{key}`{}", advice.unwrap_or_default()))
        }
    }
}
