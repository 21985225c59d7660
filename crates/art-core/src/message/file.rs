//! Files as people save them.

use encoding_rs::{Encoding, UTF_8};

use super::{Media, Part};
use crate::{Error, ErrorKind, Result};

impl Part {
    /// A PNG, JPEG, GIF, WebP, PDF or text file as a part of a message. It goes by what the file holds, since names lie.
    pub fn from_file(name: &str, bytes: &[u8]) -> Result<Self> {
        if let Some(media) = Media::detect(bytes) {
            return Ok(media.with_name(name).into());
        }
        let explain = |cause: &str| format!("an attachment is PNG, JPEG, GIF, WebP, PDF or text, and {cause}");
        let text = decode_text(name, bytes).map_err(|error| error.map_message(explain))?;
        Ok(Self::text(format!("<file name={name:?}>\n{}\n</file>\n\n", text.trim_end())))
    }
}

/// Not part of the API: art-runtime has the public one.
#[doc(hidden)]
pub fn decode_text(what: &str, bytes: &[u8]) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let bytes = &bytes[mark..];
    match encoding.decode_without_bom_handling_and_without_replacement(bytes).filter(|text| !text.contains('\0')) {
        Some(text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        None => {
            let lossy = encoding.decode_without_bom_handling(bytes).0;
            let (good, rest) = lossy.split_at(lossy.find(['\0', char::REPLACEMENT_CHARACTER]).unwrap_or_default());
            let line = good.split('\n').count();
            let nul = if rest.starts_with('\0') { "the NUL in " } else { "" };
            let why = format!("{what} is not {} text (see {nul}line {line}); save it as UTF-8", encoding.name());
            Err(Error::new(ErrorKind::InvalidConfig, why))
        }
    }
}
