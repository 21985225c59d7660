//! Writes a message as input items.

use art_core::{MediaSource, Message, Opaque, Part, Result, Role, ToolCall};
use art_http::to_json;
use serde_json::{Value, json};

use super::ResponsesAdapter;
use crate::shared::{Content, content_of, file_name, media_url, result_text, text_of};

/// An item of an assistant turn, and what [`Items`](super::items::Items) kept with it if this provider made it.
struct Entry<'a> {
    item: Item<'a>,
    kept: Option<&'a Value>,
}

enum Item<'a> {
    Text(String),
    Call(&'a ToolCall),
    Reasoning,
    /// Such as a search that the provider ran.
    Other,
}

impl ResponsesAdapter {
    /// The message's items, with commas between them.
    pub(super) fn encode(&self, message: &Message, sends_provider_tool_items: bool) -> Result<Vec<u8>> {
        let items = match message.role() {
            Role::System => vec![json!({ "role": "system", "content": text_of(&[message])? })],
            Role::Assistant => self.turn(message, sends_provider_tool_items)?,
            Role::Tool => self.results(message)?,
            _ => vec![json!({ "role": "user", "content": user_content(&content_of(&[message])?)? })],
        };
        Ok(items.iter().map(to_json).collect::<Result<Vec<_>>>()?.join(&b','))
    }

    /// Each result, with the attachments that follow it.
    fn results(&self, message: &Message) -> Result<Vec<Value>> {
        let item = |parts: &[Part]| {
            let (result, text) = result_text(&parts[0])?;
            let attachments = parts.iter().filter_map(Part::media);
            let attachments =
                attachments.map(|it| if it.is_image() { Content::Image(it) } else { Content::Document(it) });
            let output = user_content(&[Content::Text(text)].into_iter().chain(attachments).collect::<Vec<_>>())?;
            let call_id = result.call.wire_id(self.config.provider_name());
            Ok(json!({ "type": "function_call_output", "call_id": call_id, "output": output }))
        };
        message.parts().chunk_by(|_, next| next.media().is_some()).map(item).collect()
    }

    /// An item's id ties it to the reasoning before it, and reasoning needs the item after it. So a turn goes back
    /// either whole, or as plain text and calls without ids.
    fn turn(&self, message: &Message, sends_provider_tool_items: bool) -> Result<Vec<Value>> {
        let mut entries = self.entries(message)?;
        while entries.pop_if(|last| matches!(last.item, Item::Reasoning)).is_some() {}
        let is_withheld = |entry: &Entry| matches!(entry.item, Item::Other) && !sends_provider_tool_items;
        let is_whole = entries.iter().all(|entry| self.can_go_back(entry) && !is_withheld(entry));
        Ok(entries.iter().filter_map(|entry| self.item(entry, is_whole)).collect())
    }

    fn entries<'a>(&self, message: &'a Message) -> Result<Vec<Entry<'a>>> {
        // This fails if the message has media, which an assistant turn cannot carry.
        content_of(&[message])?;
        let kept = |opaque: Option<&'a Opaque>| opaque?.data_for(self.config.provider_name());
        let mut entries: Vec<Entry> = Vec::new();
        let mut author = message.name();
        for part in message.parts() {
            let (item, kept) = match part {
                Part::Text(text) => (Item::Text(text.text.clone()), kept(text.opaque.as_ref())),
                Part::ToolCall(call) => (Item::Call(call), kept(call.opaque())),
                Part::Reasoning(text) => (Item::Reasoning, kept(text.opaque.as_ref())),
                Part::Opaque(opaque) => (Item::Other, kept(Some(opaque))),
                _ => continue,
            };
            // Text that another item interrupted comes as several parts, of which the last has the item's data.
            let open = entries.iter_mut().rfind(|entry| matches!(entry.item, Item::Text(_)) && entry.kept.is_none());
            match (item, open) {
                (Item::Text(more), Some(Entry { item: Item::Text(text), kept: open })) if kept.is_some() => {
                    text.push_str(&more);
                    *open = kept;
                }
                (Item::Text(text), _) if text.is_empty() => {}
                (Item::Text(text), _) => {
                    let text = match author.take() {
                        Some(author) => format!("{author}: {text}"),
                        None => text,
                    };
                    entries.push(Entry { item: Item::Text(text), kept });
                }
                (Item::Reasoning | Item::Other, _) if kept.is_none() => {}
                (item, _) => entries.push(Entry { item, kept }),
            }
        }
        // Items can finish in another order than they began.
        let position = |entry: &Entry| entry.kept?["position"].as_u64();
        if entries.iter().all(|entry| position(entry).is_some()) {
            entries.sort_by_key(position);
        }
        Ok(entries)
    }

    fn can_go_back(&self, entry: &Entry<'_>) -> bool {
        let item = entry.kept.map_or(&Value::Null, |kept| &kept["item"]);
        match entry.item {
            Item::Text(_) | Item::Call(_) => true,
            Item::Reasoning => is_encrypted(item) || self.settings.send_plain_reasoning && item.is_object(),
            // A call of another type was never answered.
            Item::Other => item.is_object() && item["call_id"].is_null(),
        }
    }

    fn item(&self, entry: &Entry<'_>, is_whole: bool) -> Option<Value> {
        let kept = entry.kept.unwrap_or(&Value::Null);
        let id = kept["id"].as_str().filter(|_| is_whole);
        let mut item = match &entry.item {
            Item::Text(text) if id.is_none() => json!({ "role": "assistant", "content": text }),
            Item::Text(text) => {
                // Citations count characters, so they fit only the text that they came with.
                let cited = kept.get("cited").filter(|cited| cited["bytes"] == text.len());
                let annotations = cited.map_or(json!([]), |cited| cited["annotations"].clone());
                let content = json!([{ "type": "output_text", "text": text, "annotations": annotations }]);
                json!({ "type": "message", "role": "assistant", "status": "completed", "content": content })
            }
            Item::Call(call) => json!({
                "type": "function_call",
                "call_id": call.reference().wire_id(self.config.provider_name()),
                "name": call.reference().wire_name(),
                "arguments": call.wire_arguments(),
            }),
            Item::Other if is_encrypted(&kept["item"]) => return Some(kept["item"].clone()),
            Item::Reasoning | Item::Other => return is_whole.then(|| kept["item"].clone()),
        };
        for (name, value) in [("id", id), ("phase", kept["phase"].as_str()), ("namespace", kept["namespace"].as_str())]
        {
            if let Some(value) = value {
                item[name] = value.into();
            }
        }
        Some(item)
    }
}

fn is_encrypted(item: &Value) -> bool {
    item["encrypted_content"].as_str().is_some_and(|content| !content.is_empty())
}

fn user_content(content: &[Content<'_>]) -> Result<Value> {
    if let [Content::Text(text)] = content {
        return Ok(json!(text));
    }
    let parts = content.iter().map(|content| {
        Ok(match content {
            Content::Text(text) => json!({ "type": "input_text", "text": text }),
            Content::Image(image) => json!({ "type": "input_image", "image_url": media_url(image)?, "detail": "auto" }),
            Content::Document(file) => match &file.source {
                MediaSource::Url(url) => json!({ "type": "input_file", "file_url": url }),
                _ => json!({ "type": "input_file", "filename": file_name(file), "file_data": media_url(file)? }),
            },
        })
    });
    parts.collect()
}
