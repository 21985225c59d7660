//! Writes the conversation: one system message first, and never two user or two assistant messages in a row.

use std::borrow::Cow;

use art_core::{Error, ErrorKind, Message, Part, Prompt, Result, Role, ToolCall};
use serde::Serialize;
use serde_json::{Value, json};

use super::{ChatAdapter, DocumentForm, quirks::SystemRole, reasoning::field_of, wire::ReasoningField};
use crate::shared::{Content, content_of, file_name, media_url, result_text, text_of};

/// For hosts that refuse a user message right after tool results.
const BRIDGE: &[u8] = br#"{"role":"assistant","content":"OK"}"#;

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    content: WireContent<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
}

impl WireMessage<'_> {
    /// Most of a request is text, so the buffer starts with room for that, a few escapes and the other fields.
    fn to_json(&self) -> Result<Vec<u8>> {
        let text_bytes = if let WireContent::Text(text) = &self.content { text.len() } else { 0 };
        let mut json = Vec::with_capacity(text_bytes + text_bytes / 16 + 128);
        serde_json::to_writer(&mut json, self).map_err(|error| {
            Error::new(ErrorKind::InvalidRequest, format!("a message cannot be written as JSON: {error}"))
        })?;
        Ok(json)
    }
}

#[derive(Default, Serialize)]
#[serde(untagged)]
enum WireContent<'a> {
    #[default]
    Null,
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: Cow<'a, str>,
    r#type: &'static str,
    function: WireFunction<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct WireFunction<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

impl ChatAdapter {
    /// The encoded messages. Only those that must be merged are encoded anew.
    pub(super) fn messages<'a>(&self, prompt: &'a Prompt, instruction: Option<String>) -> Result<Vec<Cow<'a, [u8]>>> {
        let mut pieces = Vec::with_capacity(prompt.len() + 1);
        // The place of the system message, which is filled last.
        pieces.push(Cow::default());
        let mut system = Vec::new();
        // The latest neighbouring messages of one role.
        let mut same_role: Vec<&Message> = Vec::new();
        for passage in prompt.passages() {
            let [message] = passage.messages() else {
                pieces.push(passage.encoded(self.key, || self.steps(passage.messages()))?);
                continue;
            };
            if message.role() == Role::System {
                system.push(message);
                continue;
            }
            let encoded = self.encoded(message)?;
            if encoded.is_empty() {
                continue;
            }
            let previous = same_role.last().map(|last| last.role());
            if previous != Some(message.role()) || message.role() == Role::Tool {
                self.merge(&mut same_role, &mut pieces)?;
                if self.quirks.assistant_after_tools && previous == Some(Role::Tool) && message.role() == Role::User {
                    pieces.push(BRIDGE.into());
                }
                pieces.push(encoded);
            }
            same_role.push(message);
        }
        self.merge(&mut same_role, &mut pieces)?;
        pieces[0] = match (&system[..], instruction.map(Message::system)) {
            ([], None) => Cow::default(),
            ([only], None) => self.encoded(only)?,
            (all, more) => self.encode(Role::System, &all.iter().copied().chain(&more).collect::<Vec<_>>())?.into(),
        };
        Ok(pieces)
    }

    /// Empties `same_role`. The last piece holds only the first of those messages, and is replaced by all of them.
    fn merge(&self, same_role: &mut Vec<&Message>, pieces: &mut [Cow<'_, [u8]>]) -> Result<()> {
        if let ([first, _, ..], Some(piece)) = (&same_role[..], pieces.last_mut()) {
            *piece = self.encode(first.role(), same_role)?.into();
        }
        same_role.clear();
        Ok(())
    }

    fn steps(&self, messages: &[Message]) -> Result<Vec<u8>> {
        let pieces: Vec<_> = messages.iter().map(|message| self.encoded(message)).collect::<Result<_>>()?;
        Ok(pieces.join(&b','))
    }

    fn encoded<'a>(&self, message: &'a Message) -> Result<Cow<'a, [u8]>> {
        message.encoded(self.key, || self.encode(message.role(), &[message]))
    }

    fn encode(&self, role: Role, messages: &[&Message]) -> Result<Vec<u8>> {
        let name = match (role, self.quirks.system_role) {
            (Role::Tool, _) => return self.results(messages),
            (Role::Assistant, _) => "assistant",
            (Role::System, SystemRole::System) => "system",
            (Role::System, SystemRole::Developer) => "developer",
            _ => "user",
        };
        let content = match role {
            Role::Assistant => return self.assistant(messages),
            Role::System => WireContent::Text(text_of(messages)?),
            _ => self.user_content(content_of(messages)?)?,
        };
        WireMessage { role: name, content, ..WireMessage::default() }.to_json()
    }

    fn user_content<'a>(&self, mut content: Vec<Content<'a>>) -> Result<WireContent<'a>> {
        if let [Content::Text(text)] = &mut content[..] {
            return Ok(WireContent::Text(std::mem::take(text)));
        }
        let parts = content.iter().map(|content| {
            Ok(match (content, self.quirks.document_form) {
                (Content::Text(text), _) => json!({ "type": "text", "text": text }),
                (Content::Image(image), _) => json!({ "type": "image_url", "image_url": { "url": media_url(image)? } }),
                (Content::Document(file), DocumentForm::File) => {
                    json!({ "type": "file", "file": { "filename": file_name(file), "file_data": media_url(file)? } })
                }
                (Content::Document(file), DocumentForm::DocumentUrl) => {
                    json!({ "type": "document_url", "document_url": media_url(file)? })
                }
            })
        });
        parts.collect::<Result<_>>().map(WireContent::Parts)
    }

    fn results(&self, messages: &[&Message]) -> Result<Vec<u8>> {
        let mut results = Vec::new();
        for part in messages.iter().flat_map(|message| message.parts()) {
            let (result, text) = result_text(part)?;
            let wire = WireMessage {
                role: "tool",
                tool_call_id: Some(result.call.wire_id(self.config.provider_name())),
                content: WireContent::Text(text),
                ..WireMessage::default()
            };
            results.push(wire.to_json()?);
        }
        Ok(if results.len() == 1 { results.remove(0) } else { results.join(&b',') })
    }

    /// Nothing for a turn without text or calls, which hosts refuse.
    fn assistant(&self, messages: &[&Message]) -> Result<Vec<u8>> {
        let text = text_of(messages)?;
        let calls = messages.iter().flat_map(|message| message.tool_calls()).map(|call| self.wire_call(call));
        let mut wire = WireMessage { role: "assistant", tool_calls: calls.collect(), ..WireMessage::default() };
        if !text.is_empty() {
            wire.content = WireContent::Text(text);
        } else if wire.tool_calls.is_empty() {
            return Ok(Vec::new());
        }
        for message in messages {
            for part in message.parts() {
                if let Part::Opaque(opaque) = part
                    && let Some(data) = opaque.data_for(self.config.provider_name())
                {
                    self.restore(&mut wire, data, &message.reasoning());
                }
            }
        }
        if self.quirks.requires_reasoning_content && !wire.tool_calls.is_empty() {
            wire.reasoning_content.get_or_insert_default();
        }
        wire.to_json()
    }

    /// Puts back what [`KeptReasoning`](super::reasoning::KeptReasoning) kept of a reply.
    fn restore<'a>(&self, wire: &mut WireMessage<'a>, data: &'a Value, reasoning: &str) {
        wire.reasoning_details.extend(data["reasoning_details"].as_array().into_iter().flatten());
        wire.extra_content = data.get("extra_content").or(wire.extra_content);
        match field_of(data).filter(|_| self.quirks.send_reasoning) {
            Some(ReasoningField::ReasoningContent) => {
                wire.reasoning_content.get_or_insert_default().push_str(reasoning)
            }
            Some(ReasoningField::Reasoning) => wire.reasoning.get_or_insert_default().push_str(reasoning),
            Some(ReasoningField::Content) => {
                let mut parts = match std::mem::take(&mut wire.content) {
                    WireContent::Null => Vec::new(),
                    WireContent::Text(text) => vec![json!({ "type": "text", "text": text })],
                    WireContent::Parts(parts) => parts,
                };
                let block = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": reasoning }] });
                parts.insert(parts.partition_point(|part| part["type"] == "thinking"), block);
                wire.content = WireContent::Parts(parts);
            }
            None => {}
        }
    }

    fn wire_call<'a>(&self, call: &'a ToolCall) -> WireCall<'a> {
        let provider = self.config.provider_name();
        WireCall {
            id: call.reference().wire_id(provider),
            r#type: "function",
            function: WireFunction { name: call.reference().wire_name(), arguments: call.wire_arguments() },
            extra_content: call.opaque().and_then(|opaque| opaque.data_for(provider)?.get("extra_content")),
        }
    }
}
