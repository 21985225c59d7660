//! Text files as editors save them.

use art_core::Result;

/// Decodes UTF-8, or UTF-16 that has a byte order mark, and turns CRLF and CR into LF. `what` names it in the error.
pub fn decode_text(what: &str, bytes: &[u8]) -> Result<String> {
    art_core::decode_text(what, bytes)
}
