//! From what a tool's function returns to its output.

use std::fmt;

use art_core::{Media, ToolOutput};
use serde::Serialize;
use serde_json::Value;

/// What a tool's function may return. An `Err` becomes an error that the model reads.
pub trait IntoToolOutput {
    /// The output that it stands for.
    fn into_tool_output(self) -> ToolOutput;
}

impl IntoToolOutput for ToolOutput {
    fn into_tool_output(self) -> ToolOutput {
        self
    }
}

impl IntoToolOutput for String {
    fn into_tool_output(self) -> ToolOutput {
        ToolOutput::text(self)
    }
}

impl IntoToolOutput for &str {
    fn into_tool_output(self) -> ToolOutput {
        ToolOutput::text(self)
    }
}

impl IntoToolOutput for Value {
    fn into_tool_output(self) -> ToolOutput {
        ToolOutput::json(self)
    }
}

impl IntoToolOutput for Media {
    fn into_tool_output(self) -> ToolOutput {
        ToolOutput::text("See the attachment.").with_attachment(self)
    }
}

impl IntoToolOutput for () {
    fn into_tool_output(self) -> ToolOutput {
        ToolOutput::text("Done.")
    }
}

impl<T: IntoToolOutput, E: fmt::Display> IntoToolOutput for Result<T, E> {
    fn into_tool_output(self) -> ToolOutput {
        match self {
            Ok(value) => value.into_tool_output(),
            Err(error) => ToolOutput::error(format!("{error:#}")),
        }
    }
}

/// Returns a value of any type that implements `Serialize` from a tool's function, as JSON.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

impl<T: Serialize> IntoToolOutput for Json<T> {
    fn into_tool_output(self) -> ToolOutput {
        serde_json::to_value(self.0).into_tool_output()
    }
}
