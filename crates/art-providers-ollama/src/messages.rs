//! The messages that a message is sent as.

use std::borrow::Cow;

use art_core::{Error, ErrorKind, Media, MediaSource, Message, Opaque, Part, Result, Role, ToolCall, ToolResult};
use art_http::conversation::{raw_arguments, to_json_items};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::value::RawValue;

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'a str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    thinking: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
}

#[derive(Serialize)]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: &'a RawValue,
}

/// One wire message for each tool result, or else one for the whole, or none if nothing in it is for `provider`.
pub(crate) fn encode(message: &Message, provider: &str) -> Result<Vec<u8>> {
    let role = match message.role() {
        Role::System => "system",
        Role::Assistant => "assistant",
        _ => "user",
    };
    let mut sent: Vec<_> = message.tool_results().map(|result| tool_message(result, provider)).collect();
    let mut whole = WireMessage { role, ..WireMessage::default() };
    let holder = sent.last_mut().unwrap_or(&mut whole);
    message.parts().iter().try_for_each(|part| holder.add(part, provider))?;
    if !(whole.content.is_empty() && whole.images.is_empty() && whole.tool_calls.is_empty()) {
        sent.push(whole);
    }
    to_json_items(&sent)
}

fn tool_message<'a>(result: &'a ToolResult, provider: &str) -> WireMessage<'a> {
    WireMessage {
        role: "tool",
        content: result.content.as_str().into(),
        tool_name: Some(result.call.wire_name()),
        tool_call_id: Some(result.call.wire_id(provider)),
        ..WireMessage::default()
    }
}

impl<'a> WireMessage<'a> {
    fn add(&mut self, part: &'a Part, provider: &str) -> Result<()> {
        let is_own = |opaque: &Opaque| opaque.provider() == provider;
        match part {
            Part::Text(text) if self.role == "assistant" => self.content += text.text.as_str(),
            Part::Text(text) => self.add_paragraph(text.text.as_str().into()),
            Part::Reasoning(text) if text.opaque.as_ref().is_some_and(is_own) => self.thinking += text.text.as_str(),
            Part::Image(image) => self.images.push(base64(image)?),
            Part::Document(document) => self.add_paragraph(document_text(document)?.into()),
            Part::ToolCall(call) => self.tool_calls.push(wire_call(call, provider)?),
            Part::Reasoning(_) | Part::ToolResult(_) | Part::Opaque(_) => {}
            _ => return Err(unsupported("Ollama cannot take one of the parts of a message")),
        }
        Ok(())
    }

    fn add_paragraph(&mut self, text: Cow<'a, str>) {
        if !self.content.is_empty() {
            self.content += "\n\n";
        }
        self.content += text;
    }
}

fn wire_call<'a>(call: &'a ToolCall, provider: &str) -> Result<Call<'a>> {
    let function = Function { name: call.reference().wire_name(), arguments: raw_arguments(call)? };
    Ok(Call { id: call.reference().wire_id(provider), function })
}

fn base64(media: &Media) -> Result<&str> {
    match &media.source {
        MediaSource::Base64(data) => Ok(data),
        _ => Err(unsupported("Ollama does not fetch URLs; attach the file's bytes instead")),
    }
}

fn document_text(document: &Media) -> Result<String> {
    let Media { media_type, name, .. } = document;
    let bytes = STANDARD.decode(base64(document)?).ok().filter(|_| media_type != "application/pdf");
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    let text = text.ok_or_else(|| unsupported(format!("Ollama cannot read {media_type}; send the document's text")))?;
    Ok(match name {
        Some(name) => format!("{name}:\n{text}"),
        None => text,
    })
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
