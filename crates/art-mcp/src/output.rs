//! A server's result as a tool's output. It is read as plain JSON, so that one odd block does not cost the others.

use art_core::{Media, ToolOutput};
use serde_json::{Deserializer, Value};

use crate::attachment;

/// The model sees structured content once: after the text, unless the text repeats it.
pub(crate) fn from_result(result: &Value) -> ToolOutput {
    let content = if result.is_object() { &result["content"] } else { result };
    let (mut texts, attachments) = texts_and_attachments(content);
    texts.retain(|text| !text.is_empty());
    let is_error = result["isError"] == true || result["isError"] == "true";
    let data = &result["structuredContent"];
    if !data.is_null() && texts.is_empty() && !is_error {
        return ToolOutput::json(data.clone());
    }
    if !data.is_null() && !is_repeated(data, content, &texts) {
        texts.push(attachment::without_copies(data, items(content)).to_string());
    }
    let mut output = match (is_error, texts.is_empty()) {
        (true, true) => ToolOutput::error("The tool failed and gave no reason."),
        (true, false) => ToolOutput::error(texts.join("\n")),
        (false, true) => ToolOutput::text("The tool succeeded and gave no output."),
        (false, false) => ToolOutput::text(texts.join("\n")),
    };
    output.attachments = attachments;
    output
}

/// The result of `resources/read`.
pub(crate) fn from_resource(result: &Value) -> ToolOutput {
    let (texts, attachments) = texts_and_attachments(&result["contents"]);
    let mut output = ToolOutput::text(texts.join("\n"));
    output.attachments = attachments;
    output
}

/// A line in the text says where each attachment stood.
fn texts_and_attachments(blocks: &Value) -> (Vec<String>, Vec<Media>) {
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    for block in items(blocks).iter().filter(|block| !block.is_null()) {
        let media = attachment::media_in(block);
        texts.push(if media.is_some() { format!("[{}]", facts(block)) } else { describe(block) });
        attachments.extend(media);
    }
    (texts, attachments)
}

/// The text in the result of `resources/read`.
pub(crate) fn resource_text(result: &Value) -> String {
    texts(&result["contents"]).join("\n")
}

pub(crate) fn texts(blocks: &Value) -> Vec<String> {
    items(blocks).iter().filter(|block| !block.is_null()).map(describe).collect()
}

/// A list's items. A lone value stands for a list of one.
pub(crate) fn items(list: &Value) -> &[Value] {
    match list {
        Value::Array(items) => items,
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    }
}

/// A block's text, or else a note of what was there.
fn describe(block: &Value) -> String {
    let content = block.get("resource").unwrap_or(block);
    match if content.is_object() { &content["text"] } else { content } {
        Value::Null => {}
        Value::String(text) => return text.clone(),
        other => return other.to_string(),
    }
    let facts = facts(block);
    if block["type"] == "resource_link" { format!("[{facts}]") } else { format!("[{facts}: not text, so not shown]") }
}

fn facts(block: &Value) -> String {
    let content = block.get("resource").unwrap_or(block);
    let facts = [&block["type"], &content["name"], &content["uri"], &content["mimeType"], &content["description"]];
    facts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
}

fn is_repeated(data: &Value, content: &Value, texts: &[String]) -> bool {
    let is_in_a_block = |value| texts.iter().any(|text| spells(text, value));
    // SDKs put what is no object into one with a single field, and write each item of a list as a block.
    let lone_field = data.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    let is_spread = |list: &Vec<Value>| {
        !list.is_empty() && list.len() == texts.len() && texts.iter().zip(list).all(|(text, item)| spells(text, item))
    };
    is_in_a_block(data)
        || lone_field.is_some_and(|it| it == content || is_in_a_block(it) || it.as_array().is_some_and(is_spread))
}

/// Whether `text` is `value`, or holds it as JSON after a caption.
fn spells(text: &str, value: &Value) -> bool {
    let start = match value {
        Value::String(string) => return text == string,
        Value::Object(_) => text.find('{'),
        Value::Array(_) => text.find('['),
        _ => return serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value),
    };
    let first = start.and_then(|start| Deserializer::from_str(&text[start..]).into_iter::<Value>().next());
    first.is_some_and(|parsed| parsed.is_ok_and(|parsed| parsed == *value))
}
