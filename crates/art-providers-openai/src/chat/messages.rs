//! Writes the conversation: one system message first, and never two user or two assistant messages in a row.

use std::borrow::Cow;

use art_core::{Message, Part, Prompt, Result, Role, ToolCall};
use art_http::to_json;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ChatAdapter, DocumentForm, plain, quirks::SystemRole, reasoning::Field};
use crate::shared::{Content, content_of, file_name, media_url, result_text, text_of};

const BRIDGE: &[u8] = br#"{"role":"assistant","content":"OK"}"#;

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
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
        pieces.push(Cow::default());
        let (mut system, mut run) = (Vec::new(), Vec::<&Message>::new());
        for message in prompt.iter() {
            if message.role() == Role::System {
                system.push(message);
                continue;
            }
            let encoded = self.encoded(message)?;
            if encoded.is_empty() {
                continue;
            }
            let previous = run.last().map(|last| last.role());
            if previous != Some(message.role()) || message.role() == Role::Tool {
                self.merge_run(&mut run, &mut pieces)?;
                if self.quirks.assistant_after_tools && (previous, message.role()) == (Some(Role::Tool), Role::User) {
                    pieces.push(BRIDGE.into());
                }
                pieces.push(encoded);
            }
            run.push(message);
        }
        self.merge_run(&mut run, &mut pieces)?;
        pieces[0] = match (&system[..], instruction.map(Message::system)) {
            ([], None) => Cow::default(),
            ([only], None) => self.encoded(only)?,
            (all, more) => self.encode(Role::System, &all.iter().copied().chain(&more).collect::<Vec<_>>())?.into(),
        };
        Ok(pieces)
    }

    /// Ends a run of one role. The last piece is its first message, and becomes all of them.
    fn merge_run(&self, run: &mut Vec<&Message>, pieces: &mut [Cow<'_, [u8]>]) -> Result<()> {
        if let ([first, _, ..], Some(piece)) = (&run[..], pieces.last_mut()) {
            *piece = self.encode(first.role(), run)?.into();
        }
        run.clear();
        Ok(())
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
        if let Some(text) = plain::lone_text(messages) {
            return Ok(plain::message(name, None, text));
        }
        let content = match role {
            Role::Assistant => return self.assistant(messages),
            Role::System => WireContent::Text(text_of(messages)?),
            _ => self.user_content(content_of(messages)?)?,
        };
        to_json(&WireMessage { role: name, content, ..WireMessage::default() })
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
        let encode = |part| {
            let (result, text) = result_text(part)?;
            Ok(plain::message("tool", Some(&result.call.wire_id(self.config.provider_name())), &text))
        };
        let mut results: Vec<_> = messages.iter().flat_map(|it| it.parts()).map(encode).collect::<Result<_>>()?;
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
        to_json(&wire)
    }

    /// Puts back what [`Thoughts`](super::reasoning::Thoughts) kept of a reply.
    fn restore<'a>(&self, wire: &mut WireMessage<'a>, data: &'a Value, reasoning: &str) {
        wire.reasoning_details.extend(data["reasoning_details"].as_array().into_iter().flatten());
        wire.extra_content = data.get("extra_content").or(wire.extra_content);
        match Field::of(data).filter(|_| self.quirks.send_reasoning) {
            Some(Field::ReasoningContent) => wire.reasoning_content.get_or_insert_default().push_str(reasoning),
            Some(Field::Reasoning) => wire.reasoning.get_or_insert_default().push_str(reasoning),
            Some(Field::Content) => {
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
