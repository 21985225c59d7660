//! Leaves an output only the attachments that providers take, and says what became of the others.

use std::mem;

use art_core::{Media, MediaSource, ToolContent, ToolOutput, masking::shapes};

pub(crate) const MAX_BYTES: usize = 10 << 20;
const MAX_COUNT: usize = 20;
const MAX_NAME_BYTES: usize = 200;
const MAX_URL_BYTES: usize = 8192;
const TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

/// Text files and notes join the output's text, so this comes before that is scanned and cut.
pub(crate) fn check(output: &mut ToolOutput) {
    let given = mem::take(&mut output.attachments);
    let mut texts = Vec::new();
    let surplus = given.len().saturating_sub(MAX_COUNT);
    let mut room = MAX_BYTES;
    for (number, media) in (1..).zip(given).take(MAX_COUNT) {
        match examine(media, room) {
            Ok(Kind::Media(media)) => {
                room -= media.size().unwrap_or(0);
                output.attachments.push(media);
            }
            Ok(Kind::Text(text)) => texts.push(text),
            Err(why) => texts.push(format!("[Attachment {number} is left out: {why}.]")),
        }
    }
    if surplus > 0 {
        texts.push(format!("[{surplus} more attachments are left out: an output has {MAX_COUNT} at most.]"));
    }
    if texts.is_empty() {
        return;
    }
    let more = texts.join("\n");
    match &mut output.content {
        ToolContent::Text(text) | ToolContent::Error(text) => text.extend(["\n", &more]),
        ToolContent::Json(value) => output.content = ToolContent::Text(format!("{value:#}\n{more}")),
        _ => {}
    }
}

enum Kind {
    Media(Media),
    Text(String),
}

fn examine(mut media: Media, room: usize) -> Result<Kind, String> {
    media.name = media.name.filter(|name| shapes::in_text(name).is_none()).map(|name| plain_name(&name));
    if let MediaSource::Url(url) = &media.source {
        let is_sound = url.len() <= MAX_URL_BYTES && shapes::in_text(url).is_none();
        return match (is_sound, TYPES.contains(&media.media_type.as_str())) {
            (true, true) => Ok(Kind::Media(media)),
            (false, _) => Err("its address is too long or holds what looks like a secret".into()),
            (_, false) => Err("it is no PNG, JPEG, GIF, WebP or PDF".into()),
        };
    }
    if let Some(size) = media.size().filter(|size| *size > room) {
        return Err(format!("it has {size} bytes, and those of one output may have {} MiB in all", MAX_BYTES >> 20));
    }
    let bytes = media.to_bytes().ok_or("it is not valid base64")?;
    // A provider refuses a picture whose stated type is not its own.
    if let Some(media_type) = Media::type_of(&bytes) {
        media.media_type = media_type.into();
        return Ok(Kind::Media(media));
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && !text.contains('\0') && !TYPES.contains(&media.media_type.as_str()) => {
            let (name, text) = (media.name.unwrap_or_default(), text.trim_start_matches('\u{feff}').trim_end());
            Ok(Kind::Text(format!("<file name={name:?}>\n{text}\n</file>")))
        }
        _ => Err("it is no PNG, JPEG, GIF, WebP, PDF or UTF-8 text".into()),
    }
}

fn plain_name(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].replace(char::is_control, " ")
}
