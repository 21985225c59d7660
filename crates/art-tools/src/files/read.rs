//! The `read_file` tool.

use std::{fmt::Write, io::Read, path::Path};

use art_core::{Media, ToolOutput};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    Job, MAX_FILE_BYTES, Outcome, PAGE_BYTES, blocking, reading,
    text::{Form, with_plain_line_ends},
};
use crate::{FnTool, attachments, roots::Roots, sanitise::excerpt};

const MAX_LINE_BYTES: usize = 40_000;
const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The file, relative to the working directory
    path: String,
    /// The first line to read, from 1
    offset: Option<usize>,
    /// How many lines to read
    limit: Option<usize>,
}

pub(crate) fn tool(roots: &Roots) -> FnTool {
    FnTool::new_with_context(
        "read_file",
        "Reads a text file, a picture or a PDF. Lines are numbered.",
        blocking(roots, read),
    )
    .with_spec(|spec| reading(spec).with_example(json!({ "path": "notes.txt" })))
}

fn read(Arguments { path, offset, limit }: Arguments, job: &Job) -> Outcome<ToolOutput> {
    let place = job.locate(&path)?;
    let (file, size) = place.file()?;
    let next = |most| {
        let mut bytes = Vec::new();
        job.check_cancelled()?;
        (&file).take(most).read_to_end(&mut bytes).map_err(|error| place.explain(&error))?;
        Outcome::Ok(bytes)
    };
    let mut bytes = next(MAX_FILE_BYTES)?;
    let form = Form::of(&bytes);
    // A text can begin with the letters that mark a GIF, and a PDF can be all text.
    if let Some(media_type) = Media::type_of(&bytes).filter(|kind| form.is_none() || *kind == "application/pdf") {
        return attach(&path, media_type, &bytes, size);
    }
    let Some(form) = form else {
        return Ok(ToolOutput::text(format!("`{path}` is a binary file of {size} bytes.")));
    };
    if size > MAX_FILE_BYTES && offset.is_none() && limit.is_none() {
        return Err(format!("`{path}` has {size} bytes, too many to read whole. Give `offset` and `limit`."));
    }
    let mut page = Page::new(offset, limit);
    let mut decoder = form.encoding.new_decoder_with_bom_removal();
    loop {
        let is_end = bytes.is_empty();
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _all_of_it = decoder.decode_to_string(&bytes, &mut text, is_end);
        page.feed(&text);
        if is_end || (page.is_full && size > MAX_FILE_BYTES) {
            return page.finish(&path, is_end).map(ToolOutput::text);
        }
        bytes = next(CHUNK_BYTES)?;
    }
}

fn attach(path: &str, media_type: &str, bytes: &[u8], size: u64) -> Outcome<ToolOutput> {
    let facts = format!("`{path}` is {media_type} of {size} bytes");
    if size > MAX_FILE_BYTES.min(attachments::MAX_BYTES as u64) {
        return Err(format!("{facts}, and a picture or a PDF may have {} MiB at most.", attachments::MAX_BYTES >> 20));
    }
    let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
    Ok(ToolOutput::text(format!("{facts}.")).with_attachment(Media::from_bytes(media_type, bytes).with_name(name)))
}

/// Collects a range of numbered lines from text that arrives in pieces.
#[derive(Default)]
struct Page {
    first: usize,
    limit: usize,
    shown: String,
    lines_shown: usize,
    lines_seen: usize,
    /// A line was left out for want of room.
    is_full: bool,
    line: String,
    after_carriage_return: bool,
}

impl Page {
    fn new(offset: Option<usize>, limit: Option<usize>) -> Self {
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        Self { first: offset.unwrap_or(1).max(1), limit, ..Self::default() }
    }

    fn feed(&mut self, text: &str) {
        let rest = text.strip_prefix('\n').filter(|_| self.after_carriage_return).unwrap_or(text);
        self.after_carriage_return = text.ends_with('\r');
        for piece in with_plain_line_ends(rest).split_inclusive('\n') {
            let room = (2 * MAX_LINE_BYTES).saturating_sub(self.line.len());
            self.line.push_str(piece[..piece.floor_char_boundary(room)].trim_end_matches('\n'));
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.lines_seen += 1;
        if self.lines_seen >= self.first && !self.is_full {
            let line = excerpt(&self.line, MAX_LINE_BYTES);
            self.is_full = self.lines_shown == self.limit || self.shown.len() + line.len() > PAGE_BYTES;
            if !self.is_full {
                let note = if self.line.len() > MAX_LINE_BYTES { " [The rest of this line is cut.]" } else { "" };
                writeln!(self.shown, "{}\t{line}{note}", self.lines_seen).ok();
                self.lines_shown += 1;
            }
        }
        self.line.clear();
    }

    fn finish(mut self, path: &str, saw_all: bool) -> Outcome {
        if !self.line.is_empty() {
            self.end_line();
        }
        let Self { first, mut shown, lines_shown, lines_seen, is_full, .. } = self;
        if lines_seen == 0 {
            return Ok(format!("`{path}` is empty."));
        }
        if lines_shown == 0 {
            return Err(format!("`offset` is {first}, but `{path}` has only {lines_seen} lines."));
        }
        shown.pop();
        if is_full {
            let total = if saw_all { format!(" of {lines_seen}") } else { String::new() };
            let next = first + lines_shown;
            write!(shown, "\n[Lines {first} to {}{total}. For more, call again with offset {next}.]", next - 1).ok();
        }
        Ok(shown)
    }
}
