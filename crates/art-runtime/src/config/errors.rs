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
        None => invalid(format!(
            "{place}: {message}{}",
            before.and_then(|it| lookalike(text, it.len())).unwrap_or_default()
        )),
        Some(key) => {
            let advice = nearest(key, keys).map(|known| format!("; the nearest known key is `{known}`"));
            invalid(format!("{place}: unknown key `{key}`{}", advice.unwrap_or_default()))
        }
    }
}

/// Text from a web page or a word processor has characters that look right and are not.
fn lookalike(text: &str, at: usize) -> Option<&'static str> {
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next()?.chars().find_map(|letter| match letter {
        '“' | '”' | '‘' | '’' => Some("; the line has a curly quote"),
        '\u{a0}' | '\u{202f}' | '\u{200b}' => Some("; the line has a no-break or invisible space"),
        _ => None,
    })
}
