//! The `patch_file` tool.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Job, Outcome, Place, blocking, diff, previewing,
    text::{Form, with_plain_line_ends},
    writing,
};
use crate::{FnTool, roots::Roots};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The file, relative to the working directory
    path: String,
    /// The exact text to replace, without line numbers. It must occur once
    old_string: String,
    /// The text to put in its place
    new_string: String,
}

struct Patch {
    place: Place,
    before: String,
    after: String,
    encoded: Vec<u8>,
    line: usize,
}

pub(crate) fn tool(roots: &Roots) -> FnTool {
    FnTool::new_with_context("patch_file", "Replaces one piece of text in a file.", blocking(roots, apply))
        .with_preview(previewing(roots, preview))
        .with_spec(writing)
}

fn apply(arguments: Arguments, job: &Job) -> Outcome {
    let patch = prepare(&arguments, job)?;
    job.check_cancelled()?;
    patch.place.replace(&patch.encoded)?;
    Ok(format!("Changed `{}` at line {}.", arguments.path, patch.line))
}

fn preview(arguments: Arguments, job: &Job) -> Outcome {
    let patch = prepare(&arguments, job)?;
    let Arguments { path, old_string, new_string } = &arguments;
    let change = diff::unified(path, &patch.before, &with_plain_line_ends(&patch.after))
        .unwrap_or_else(|| format!("At line {} of {path}, replaces:\n{old_string}\nwith:\n{new_string}", patch.line));
    Ok(format!("{}{change}", patch.place.link_note))
}

/// Matches with plain line ends, as `read_file` shows them, and leaves every byte outside the match as it is.
fn prepare(Arguments { path, old_string, new_string }: &Arguments, job: &Job) -> Outcome<Patch> {
    let place = job.locate(path)?;
    let bytes = place.bytes()?;
    let form = Form::of(&bytes).ok_or_else(|| format!("`{path}` is a binary file."))?;
    let mut text = form.decode_exactly(&bytes).ok_or_else(|| {
        format!("`{path}` has bytes that are not valid {}, and a patch would lose them.", form.encoding.name())
    })?;
    let before = with_plain_line_ends(&text);
    let found = find_once(&before, &with_plain_line_ends(old_string))?;
    let stored = stored_offset(&text, found.start)..stored_offset(&text, found.end);
    let replacement = with_plain_line_ends(new_string).replace('\n', line_end_near(&text, stored.start));
    text.replace_range(stored, &replacement);
    Ok(Patch { place, line: line_at(&before, found.start), encoded: form.encode(&text)?, before, after: text })
}

fn find_once(text: &str, old: &str) -> Outcome<Range<usize>> {
    if old.is_empty() {
        return Err("`old_string` is empty. Give the text to replace.".into());
    }
    match text.find(old).zip(text.rfind(old)) {
        Some((first, last)) if first == last => Ok(first..first + old.len()),
        Some((first, last)) => Err(format!(
            "`old_string` occurs more than once, first at line {} and last at line {}. Nothing was changed. Include \
             more of the text around it.",
            line_at(text, first),
            line_at(text, last),
        )),
        None => {
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            let is_near = squeezed(text).contains(&squeezed(old));
            let hint = if is_near { " with these spaces and line breaks" } else { "" };
            Err(format!(
                "`old_string` is not in the file{hint}. Nothing was changed. Read the file and copy it exactly."
            ))
        }
    }
}

/// Where an offset into the text with plain line ends lies in the text as it is stored.
fn stored_offset(stored: &str, plain: usize) -> usize {
    let pairs = stored.match_indices("\r\n").enumerate();
    plain + pairs.take_while(|(earlier, (at, _))| at - earlier < plain).count()
}

/// The end of the line at `at`, or else of the line before.
fn line_end_near(text: &str, at: usize) -> &'static str {
    let ends = ['\r', '\n'];
    let through = text[at..].find(ends).map(|ahead| at + ahead).or_else(|| text.rfind(ends));
    match through.map(|end| text.split_at(end)) {
        Some((line, end)) if end.starts_with("\r\n") || (line.ends_with('\r') && end.starts_with('\n')) => "\r\n",
        Some((_, end)) if end.starts_with('\r') => "\r",
        _ => "\n",
    }
}

fn line_at(text: &str, at: usize) -> usize {
    text[..at].matches('\n').count() + 1
}
