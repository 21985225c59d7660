//! The `write_file` tool.

use std::io::Read;

use cap_std::fs::Metadata;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Job, MAX_FILE_BYTES, Outcome, Place, blocking, diff, line_ends, previewing,
    text::{Form, with_plain_line_ends},
    writing,
};
use crate::{FnTool, roots::Roots, sanitise::fingerprint};

/// A diff that is this much longer than the new text is mostly old text, and too much to read.
const MAX_REMOVED_BYTES: usize = 1 << 20;
/// How much of a file that is too large is read, to learn its form.
const SAMPLE_BYTES: u64 = 256 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The file, relative to the working directory
    path: String,
    /// Its whole text
    content: String,
}

/// The file that a write replaces.
struct Existing {
    metadata: Metadata,
    /// All of it, the start of a file that is too large, or nothing of one that cannot be read.
    bytes: Vec<u8>,
}

pub(crate) fn tool(roots: &Roots) -> FnTool {
    FnTool::new_with_context("write_file", "Creates a text file, or replaces all of its text.", blocking(roots, write))
        .with_preview(previewing(roots, preview))
        .with_spec(|spec| writing(spec).idempotent())
}

fn write(Arguments { path, content }: Arguments, job: &Job) -> Outcome {
    let place = job.locate(&path)?;
    let bytes = match Existing::at(&place)? {
        Some(existing) => existing.in_same_form(&path, &content)?,
        None => content.into_bytes(),
    };
    job.check_cancelled()?;
    place.replace(&bytes)?;
    Ok(format!("Wrote {} bytes to `{path}`.", bytes.len()))
}

fn preview(Arguments { path, content }: Arguments, job: &Job) -> Outcome {
    let place = job.locate(&path)?;
    let new = with_plain_line_ends(&content);
    let change = match Existing::at(&place)? {
        None if new.is_empty() => format!("Creates {path}, empty."),
        None => diff::unified(&path, "", &new).unwrap_or_default(),
        Some(existing) => {
            existing.in_same_form(&path, &content)?;
            let diff = existing.exact_text().and_then(|old| {
                diff::unified(&path, &with_plain_line_ends(&old), &line_ends::with_last_line_as_in(&old, &new))
            });
            diff.filter(|diff| diff.len() <= new.len() + MAX_REMOVED_BYTES).unwrap_or_else(|| {
                let size = existing.metadata.len();
                let fingerprint = existing.fingerprint();
                format!("Replaces all {size} bytes of {path} (fingerprint {fingerprint}) with:\n{new}")
            })
        }
    };
    Ok(format!("{}{change}", place.link_note))
}

impl Existing {
    fn at(place: &Place) -> Outcome<Option<Self>> {
        let Some(metadata) = place.replaceable()? else { return Ok(None) };
        let mut bytes = Vec::new();
        // A file that may not be read may still be replaced.
        if let Ok((file, size)) = place.file() {
            let is_too_large = size > MAX_FILE_BYTES;
            let most = if is_too_large { SAMPLE_BYTES } else { MAX_FILE_BYTES };
            file.take(most).read_to_end(&mut bytes).map_err(|error| place.explain(&error))?;
            // Half a character would make UTF-8 look like Latin-1.
            if is_too_large && let Some(last) = bytes.iter().rposition(u8::is_ascii) {
                bytes.truncate(last + 1);
            }
        }
        Ok(Some(Self { metadata, bytes }))
    }

    fn is_whole(&self) -> bool {
        self.bytes.len() as u64 == self.metadata.len()
    }

    /// Its text, if all of the file was read and decoding loses no byte.
    fn exact_text(&self) -> Option<String> {
        Form::of(&self.bytes).filter(|_| self.is_whole())?.decode_exactly(&self.bytes)
    }

    /// Changes when the file does.
    fn fingerprint(&self) -> String {
        if self.is_whole() {
            return fingerprint(&self.bytes);
        }
        let changed = cfg_select! {
            // Unlike the time of modification, no program can set this one back.
            unix => {{
                use cap_std::fs::MetadataExt;
                format!("{} {} {}", self.metadata.ino(), self.metadata.ctime(), self.metadata.ctime_nsec())
            }}
            _ => format!("{:?}", self.metadata.modified().ok()),
        };
        fingerprint(changed.as_bytes())
    }

    /// `content` with this file's encoding, mark and line ends.
    fn in_same_form(&self, path: &str, content: &str) -> Outcome<Vec<u8>> {
        let Some(form) = Form::of(&self.bytes) else { return Ok(content.into()) };
        if content.contains(char::REPLACEMENT_CHARACTER)
            && self.is_whole()
            && form.decode_exactly(&self.bytes).is_none()
        {
            let encoding = form.encoding.name();
            return Err(format!(
                "`{path}` has bytes that are not valid {encoding}. Writing \u{fffd} for them would lose them."
            ));
        }
        form.encode(&line_ends::as_in(&form.decode(&self.bytes), form.without_mark(content)))
    }
}
