//! Pictures and documents.

use std::{fmt, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

/// A picture or a document for a model to look at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Media {
    /// Such as `image/png` or `application/pdf`.
    pub media_type: String,
    /// Where the content is.
    pub source: MediaSource,
    /// The file's name, which some wires ask for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Where the content of [`Media`] is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaSource {
    /// In the message, in standard base64, as every wire takes it.
    Base64(Arc<str>),
    /// At an address that the provider fetches.
    Url(String),
}

impl Media {
    /// Content that travels in the message.
    pub fn from_bytes(media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self { media_type: media_type.into(), source: MediaSource::Base64(STANDARD.encode(bytes).into()), name: None }
    }

    /// A PNG, JPEG, GIF, WebP or PDF file, or `None` for anything else. It goes by the bytes, since names lie.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        Self::type_of(bytes).map(|media_type| Self::from_bytes(media_type, bytes))
    }

    /// The media type of a PNG, JPEG, GIF, WebP or PDF file. Its first 12 bytes are enough.
    #[doc(hidden)]
    pub fn type_of(bytes: &[u8]) -> Option<&'static str> {
        Some(match bytes {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            [b'%', b'P', b'D', b'F', b'-', ..] => "application/pdf",
            _ => return None,
        })
    }

    /// Content that the provider fetches.
    pub fn from_url(media_type: impl Into<String>, url: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), source: MediaSource::Url(url.into()), name: None }
    }

    /// Sets the file's name.
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Whether it is a picture. Anything else is a document.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// The content, unless it is at a URL or is not valid base64.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let MediaSource::Base64(data) = &self.source else { return None };
        STANDARD.decode(&**data).ok()
    }

    /// How many bytes the content has, unless it is at a URL.
    pub fn size(&self) -> Option<usize> {
        let MediaSource::Base64(data) = &self.source else { return None };
        Some(data.trim_end_matches('=').len() * 3 / 4)
    }
}

impl fmt::Display for Media {
    /// What it is, without its content: `chart.png, image/png, 5120 bytes`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            write!(f, "{name}, ")?;
        }
        f.write_str(&self.media_type)?;
        self.size().map_or(Ok(()), |size| write!(f, ", {size} bytes"))
    }
}

impl fmt::Debug for MediaSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base64(data) => write!(f, "Base64({} characters)", data.len()),
            Self::Url(url) => f.debug_tuple("Url").field(url).finish(),
        }
    }
}
