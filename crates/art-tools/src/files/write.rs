//! The `write_file` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Job, Outcome, blocking, diff, previewing, text, writing};
use crate::{FnTool, roots::Roots};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The file, relative to the working directory
    path: String,
    /// Its whole text
    content: String,
}

pub(crate) fn tool(roots: &Roots) -> FnTool {
    FnTool::new_with_context("write_file", "Creates a text file, or replaces all of its text.", blocking(roots, write))
        .with_preview(previewing(roots, preview))
        .with_spec(|spec| writing(spec).idempotent())
}

fn write(Arguments { path, content }: Arguments, job: &Job) -> Outcome {
    let place = job.locate(&path)?;
    job.go_on()?;
    place.replace(content.as_bytes())?;
    Ok(format!("Wrote {} bytes to `{path}`.", content.len()))
}

fn preview(Arguments { path, content }: Arguments, job: &Job) -> Outcome {
    let place = job.locate(&path)?;
    let content = text::with_plain_line_ends(&content);
    let Some(existing) = place.replaceable()? else {
        return Ok(if content.is_empty() { format!("Creates {path}, empty.") } else { diff(&path, "", &content) });
    };
    Ok(match place.bytes().ok().and_then(|bytes| text::readable(&bytes)) {
        Some(old) => diff(&path, &old, &content),
        None => format!("Replaces all {} bytes of {path} with:\n{content}", existing.len()),
    })
}
