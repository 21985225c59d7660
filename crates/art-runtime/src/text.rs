//! Text files as editors save them.

use art_core::Result;
use encoding_rs::{Encoding, UTF_8};

use crate::invalid;

/// Decodes UTF-8, or UTF-16 that has a byte order mark, and turns CRLF and CR into LF. `what` names it in the error.
pub fn decode_text(what: &str, bytes: &[u8]) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let bytes = &bytes[mark..];
    match encoding.decode_without_bom_handling_and_without_replacement(bytes).filter(|text| !text.contains('\0')) {
        Some(text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        None => {
            let lossy = encoding.decode_without_bom_handling(bytes).0;
            let (good, rest) = lossy.split_at(lossy.find(['\0', char::REPLACEMENT_CHARACTER]).unwrap_or_default());
            let (line, nul) = (good.split('\n').count(), if rest.starts_with('\0') { "the NUL in " } else { "" });
            Err(invalid(format!("{what} is not {} text (see {nul}line {line}); save it as UTF-8", encoding.name())))
        }
    }
}
