//! The `search_files` tool.

use std::fmt::Write;

use art_core::masking::shapes;
use ignore::{
    gitignore::{Gitignore, GitignoreBuilder},
    overrides::{Override, OverrideBuilder},
};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Job, Outcome, PAGE_BYTES, Place, blocking, reading, text};
use crate::{FnTool, roots::Roots};

const MAX_MATCHES: usize = 200;
const MAX_ENTRIES: usize = 200_000;
const MAX_DEPTH: usize = 64;
const CONTEXT_BYTES: usize = 150;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The text to find
    pattern: String,
    /// The directory or file to search; the working directory if left out
    path: Option<String>,
    /// Whether the pattern is a regular expression
    regex: Option<bool>,
    /// Whether upper and lower case are the same
    ignore_case: Option<bool>,
    /// Search only files with such names, such as *.md
    glob: Option<String>,
}

pub(crate) fn tool(roots: &Roots) -> FnTool {
    FnTool::new_with_context(
        "search_files",
        "Finds the lines in files that contain some text.",
        blocking(roots, search),
    )
    .with_spec(reading)
}

fn search(arguments: Arguments, job: &Job) -> Outcome {
    let top = job.locate(arguments.path.as_deref().unwrap_or_default())?;
    let mut search = Search {
        job,
        pattern: compile(&arguments)?,
        names: name_filter(&top, arguments.glob.as_deref().unwrap_or_default())?,
        rules: top.ancestors().map(|folder| ignore_rules(&folder)).collect(),
        found: String::new(),
        matches: 0,
        entries: 0,
        skipped: 0,
    };
    search.rules.reverse();
    if top.metadata()?.is_dir() {
        search.folder(&top)?
    } else {
        search.file(&top)?
    }
    Ok(search.report())
}

fn compile(arguments: &Arguments) -> Outcome<Regex> {
    let pattern = match &arguments.pattern {
        pattern if pattern.is_empty() => return Err("`pattern` is empty. Give the text to find.".into()),
        pattern if arguments.regex == Some(true) => pattern.clone(),
        pattern => regex::escape(pattern),
    };
    let compiled = RegexBuilder::new(&pattern).case_insensitive(arguments.ignore_case == Some(true)).build();
    compiled.map_err(|error| format!("The pattern cannot be used: {error}"))
}

fn name_filter(top: &Place, glob: &str) -> Outcome<Override> {
    let filter = OverrideBuilder::new(&top.path).add(glob).and_then(|builder| builder.build());
    filter.map_err(|error| format!("`glob` cannot be used: {error}"))
}

/// Read here and not by the library's walker, which would leave the root and wait on a pipe of that name.
fn ignore_rules(folder: &Place) -> Gitignore {
    let text = folder.child(".gitignore").bytes().ok().and_then(|bytes| text::readable(&bytes)).unwrap_or_default();
    let mut rules = GitignoreBuilder::new(&folder.path);
    for line in text.lines() {
        // Git passes over a malformed line too.
        rules.add_line(None, line).ok();
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}

struct Search<'a> {
    job: &'a Job,
    pattern: Regex,
    names: Override,
    /// Of each folder from the root down to the current one.
    rules: Vec<Gitignore>,
    found: String,
    matches: usize,
    entries: usize,
    skipped: usize,
}

impl Search<'_> {
    fn folder(&mut self, folder: &Place) -> Outcome<()> {
        if self.rules.len() >= MAX_DEPTH {
            return Err(format!("`{}` is more than {MAX_DEPTH} folders deep.", folder.shown));
        }
        let entries = folder.entries()?;
        self.rules.push(ignore_rules(folder));
        for entry in entries {
            if self.is_over() {
                break;
            }
            self.entries += 1;
            let place = folder.child(&entry.name);
            let searched = match entry.kind {
                kind if entry.name == ".git" || self.is_ignored(&place, kind.is_dir()) => Ok(()),
                kind if kind.is_dir() => self.folder(&place),
                kind if kind.is_file() && !self.names.matched(&place.path, false).is_ignore() => self.file(&place),
                _ => Ok(()),
            };
            self.skipped += usize::from(searched.is_err());
        }
        self.rules.pop();
        Ok(())
    }

    fn is_ignored(&self, place: &Place, is_dir: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(&place.path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn file(&mut self, file: &Place) -> Outcome<()> {
        let text = text::readable(&file.bytes()?).unwrap_or_default();
        for (line, number) in text.lines().zip(1..) {
            let Some(hit) = self.pattern.find(line) else { continue };
            if self.is_over() {
                break;
            }
            writeln!(self.found, "{}:{number}: {}", file.shown, around(line, hit.start())).ok();
            self.matches += 1;
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.matches >= MAX_MATCHES
            || self.entries >= MAX_ENTRIES
            || self.found.len() >= PAGE_BYTES
            || self.job.check_cancelled().is_err()
    }

    fn report(&self) -> String {
        let mut report = if self.matches == 0 { "No matches." } else { self.found.trim_end() }.to_owned();
        if self.is_over() {
            report.push_str("\n[The search stopped here; there may be more. Narrow `pattern`, `path` or `glob`.]");
        }
        if self.skipped > 0 {
            write!(report, "\n[Not searched, being too large or unreadable: {} files or folders.]", self.skipped).ok();
        }
        report
    }
}

/// The part of a line near `at`. A line with a secret gives none: a cut could leave a piece that the scan misses.
fn around(line: &str, at: usize) -> String {
    if let Some(kind) = shapes::in_text(line) {
        return format!("[BLOCKED: {kind}]");
    }
    let start = line.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES));
    let end = line.floor_char_boundary(start + 2 * CONTEXT_BYTES);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len()))
}
