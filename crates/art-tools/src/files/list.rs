//! The `list_directory` tool.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Job, Outcome, Place, blocking, place::Entry, reading};
use crate::{FnTool, roots::Roots};

const MAX_ENTRIES: usize = 500;
const RECURSIVE_DEPTH: usize = 3;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The directory; the working directory if left out
    path: Option<String>,
    /// Whether to list three levels deep
    recursive: Option<bool>,
}

pub(crate) fn tool(roots: &Roots) -> FnTool {
    FnTool::new_with_context("list_directory", "Lists the files in a directory.", blocking(roots, list))
        .with_spec(|spec| reading(spec).with_example(json!({ "path": "docs" })))
}

fn list(Arguments { path, recursive }: Arguments, job: &Job) -> Outcome {
    let top = job.locate(&path.unwrap_or_default())?;
    if !top.metadata()?.is_dir() {
        return Err(format!("`{}` is a file, not a directory. Call read_file to read it.", top.shown));
    }
    let mut found = walk(&top, if recursive == Some(true) { RECURSIVE_DEPTH } else { 1 })?;
    if found.is_empty() {
        return Ok(format!("`{}` is empty, or holds only hidden files.", top.shown));
    }
    let note = (found.len() > MAX_ENTRIES).then(|| format!("[Only {MAX_ENTRIES} entries are shown.]"));
    found.truncate(MAX_ENTRIES);
    found.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
    Ok(found.iter().map(|(place, entry)| describe(place, entry)).chain(note).collect::<Vec<_>>().join("\n"))
}

/// Level by level, so that one large folder cannot crowd out the top level.
fn walk(top: &Place, deepest: usize) -> Outcome<Vec<(Place, Entry)>> {
    let mut found = Vec::new();
    let mut waiting = VecDeque::from([(top.clone(), 1)]);
    while let Some((folder, depth)) = waiting.pop_front() {
        let entries = if depth == 1 { folder.entries()? } else { folder.entries().unwrap_or_default() };
        let is_shown = |entry: &Entry| depth > 1 || !entry.name.as_encoded_bytes().starts_with(b".");
        for entry in entries.into_iter().filter(is_shown) {
            let place = folder.child(&entry.name);
            if entry.kind.is_dir() && depth < deepest {
                waiting.push_back((place.clone(), depth + 1));
            }
            found.push((place, entry));
            if found.len() > MAX_ENTRIES {
                return Ok(found);
            }
        }
    }
    Ok(found)
}

fn describe(place: &Place, entry: &Entry) -> String {
    let path = &place.shown;
    match entry.kind {
        kind if kind.is_dir() => format!("{path}/"),
        kind if kind.is_symlink() => format!("{path} (link)"),
        kind if kind.is_file() => place.metadata().map_or(path.clone(), |it| format!("{path} ({} bytes)", it.len())),
        _ => format!("{path} (special file)"),
    }
}
