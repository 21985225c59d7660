//! A server's result as a tool's output.

use art_core::ToolOutput;
use rmcp::model::CallToolResult;
use serde_json::Value;

/// Servers repeat structured content as text, so it is used only where there is no text.
pub(crate) fn from_result(result: CallToolResult) -> ToolOutput {
    let blocks = result.content.iter().filter_map(|block| serde_json::to_value(block).ok());
    let text = blocks.map(|block| describe(&block)).collect::<Vec<_>>().join("\n");
    match (result.is_error == Some(true), result.structured_content) {
        (true, Some(structured)) if text.is_empty() => ToolOutput::error(structured.to_string()),
        (true, None) if text.is_empty() => ToolOutput::error("The tool failed and gave no reason."),
        (true, _) => ToolOutput::error(text),
        (false, Some(structured)) if text.is_empty() => ToolOutput::json(structured),
        (false, None) if text.is_empty() => ToolOutput::text("The tool succeeded and gave no output."),
        (false, _) => ToolOutput::text(text),
    }
}

/// A block's text, or else a note of what was there.
fn describe(block: &Value) -> String {
    let content = block.get("resource").unwrap_or(block);
    if let Some(text) = content["text"].as_str() {
        return text.into();
    }
    let facts = [&block["type"], &content["name"], &content["uri"], &content["mimeType"], &content["description"]];
    let facts = facts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
    if block["type"] == "resource_link" { format!("[{facts}]") } else { format!("[{facts}: not text, so not shown]") }
}
