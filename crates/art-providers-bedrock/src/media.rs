//! Pictures and documents as blocks.

use art_core::{Error, ErrorKind, Media, MediaSource, Result};
use serde::Serialize;

use crate::blocks::Block;

const IMAGE_FORMATS: &[(&str, &str)] = &[
    ("image/png", "png"),
    ("image/jpeg", "jpeg"),
    ("image/jpg", "jpeg"),
    ("image/gif", "gif"),
    ("image/webp", "webp"),
];
const DOCUMENT_FORMATS: &[(&str, &str)] = &[
    ("application/pdf", "pdf"),
    ("text/csv", "csv"),
    ("text/html", "html"),
    ("text/markdown", "md"),
    ("text/plain", "txt"),
    ("application/msword", "doc"),
    ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"),
    ("application/vnd.ms-excel", "xls"),
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
];
/// The API takes 200.
const MOST_NAME_BYTES: usize = 180;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Source<'a> {
    Bytes(&'a str),
    S3Location { uri: &'a str },
}

/// Numbers the documents of one request, since no two may have the same name.
#[derive(Default)]
pub(crate) struct Documents {
    count: usize,
    /// So many of the first are replaced by a note.
    pub(crate) left_out: usize,
}

impl Documents {
    pub(crate) fn block<'a>(&mut self, media: &'a Media) -> Result<Block<'a>> {
        if media.is_image() {
            let refusal = || unsupported(format!("Bedrock reads PNG, JPEG, GIF and WebP, not {}", media.media_type));
            return Ok(Block::Image {
                format: format(IMAGE_FORMATS, media).ok_or_else(refusal)?,
                source: source(media)?,
            });
        }
        self.count += 1;
        if self.count <= self.left_out {
            return Ok(Block::Text(format!("[A document is left out here: {media}]").into()));
        }
        let source = source(media)?;
        let as_text = || media.to_bytes().filter(|bytes| str::from_utf8(bytes).is_ok()).map(|_| "txt");
        let refusal =
            || unsupported(format!("Bedrock reads PDF, Word, Excel and UTF-8 text, not {}", media.media_type));
        let format = format(DOCUMENT_FORMATS, media).or_else(as_text).ok_or_else(refusal)?;
        Ok(Block::Document { format, name: format!("{} ({})", plain_name(media), self.count), source })
    }
}

fn format(formats: &[(&str, &'static str)], media: &Media) -> Option<&'static str> {
    let essence = media.media_type.split(';').next().unwrap_or_default().trim();
    formats.iter().find(|(media_type, _)| media_type.eq_ignore_ascii_case(essence)).map(|(_, format)| *format)
}

fn source(media: &Media) -> Result<Source<'_>> {
    match &media.source {
        MediaSource::Base64(data) if data.is_empty() => {
            Err(unsupported(format!("Bedrock takes no empty file: {media}")))
        }
        MediaSource::Base64(data) => Ok(Source::Bytes(data)),
        MediaSource::Url(uri) if uri.starts_with("s3://") => Ok(Source::S3Location { uri }),
        _ => Err(unsupported("Bedrock takes images and documents only as bytes or by an s3:// URL".into())),
    }
}

/// A name may have only letters, digits, hyphens, brackets and single spaces.
fn plain_name(media: &Media) -> String {
    let is_other = |letter: char| !letter.is_ascii_alphanumeric() && !"-()[]".contains(letter);
    let words = media.name.as_deref().unwrap_or_default().split(is_other).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join(" ");
    name.truncate(MOST_NAME_BYTES);
    if name.is_empty() { "Document".into() } else { name.trim_end().into() }
}

fn unsupported(message: String) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
