//! The parts that a message is sent as.

use std::borrow::Cow;

use art_core::{Error, ErrorKind, Media, MediaSource, Message, Opaque, Part, Result, Role, Text, ToolCall, ToolResult};
use art_http::conversation::raw_arguments;
use serde::Serialize;
use serde_json::{Value, value::RawValue};

/// The field that holds a signature, on the wire and in a part's opaque data.
pub(crate) const SIGNATURE: &str = "thoughtSignature";

/// What Google documents for calls that no Gemini model signed.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum WirePart<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        thought: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        thought_signature: Option<&'a str>,
    },
    Inline {
        inline_data: Blob<'a>,
    },
    File {
        file_data: File<'a>,
    },
    Call {
        function_call: Call<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thought_signature: Option<&'a str>,
    },
    Response {
        function_response: Response<'a>,
    },
    /// A part that goes back as it came.
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Blob<'a> {
    mime_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct File<'a> {
    mime_type: &'a str,
    file_uri: &'a str,
}

/// Only Gemini's own ids are sent. Other calls pair with their responses by position, as all once did.
#[derive(Serialize)]
pub(crate) struct Call<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: Cow<'a, str>,
    args: &'a RawValue,
}

#[derive(Serialize)]
pub(crate) struct Response<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: Cow<'a, str>,
    response: Outcome<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<WirePart<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

/// The parts of `message` that `provider` accepts, but for tool results and their attachments. There may be none.
pub(crate) fn parts<'a>(message: &'a Message, provider: &str) -> Result<Vec<WirePart<'a>>> {
    let mut parts = Vec::new();
    for part in message.parts() {
        parts.extend(wire_part(part, message.role(), provider)?);
    }
    if let Some(WirePart::Call { thought_signature, .. }) =
        parts.iter_mut().find(|part| matches!(part, WirePart::Call { .. }))
    {
        thought_signature.get_or_insert(UNSIGNED);
    }
    Ok(parts)
}

/// The results of a tool message, each with the attachments that follow it.
pub(crate) fn responses<'a>(message: &'a Message, provider: &str) -> Result<Vec<WirePart<'a>>> {
    let mut attachments = Vec::new();
    let mut responses = Vec::new();
    for part in message.parts() {
        if let Part::ToolResult(result) = part {
            responses.push(response(result, provider));
        }
        if let Some(media) = part.media() {
            attachments.push(media_part(media)?);
        }
        if let Some(last) = responses.last_mut() {
            last.parts.append(&mut attachments);
        }
    }
    Ok(responses.into_iter().map(|function_response| WirePart::Response { function_response }).collect())
}

fn response<'a>(result: &'a ToolResult, provider: &str) -> Response<'a> {
    let response = if result.is_error { Outcome::Error(&result.content) } else { Outcome::Output(&result.content) };
    let (id, name) = (result.call.id_issued_by(provider), result.call.wire_name());
    Response { id, name, response, parts: Vec::new() }
}

fn wire_part<'a>(part: &'a Part, role: Role, provider: &str) -> Result<Option<WirePart<'a>>> {
    Ok(match part {
        Part::Text(text) => text_part(text, false, provider),
        Part::Reasoning(text) => text_part(text, true, provider),
        Part::Image(_) | Part::Document(_) if role == Role::Tool => None,
        Part::Image(media) | Part::Document(media) if role != Role::System => Some(media_part(media)?),
        Part::ToolCall(call) => Some(call_part(call, provider)?),
        Part::ToolResult(_) => None,
        Part::Opaque(opaque) => opaque.data_for(provider).map(WirePart::Verbatim),
        _ => return Err(Error::new(ErrorKind::Unsupported, "Gemini takes only text in a system message")),
    })
}

fn signature<'a>(opaque: Option<&'a Opaque>, provider: &str) -> Option<&'a str> {
    opaque?.data_for(provider)?.get(SIGNATURE)?.as_str()
}

/// An unsigned thought is only a summary for people, or another provider's, and stays behind.
fn text_part<'a>(text: &'a Text, thought: bool, provider: &str) -> Option<WirePart<'a>> {
    let thought_signature = signature(text.opaque.as_ref(), provider);
    let is_needed = thought_signature.is_some() || !(thought || text.text.is_empty());
    is_needed.then_some(WirePart::Text { text: &text.text, thought, thought_signature })
}

fn media_part(media: &Media) -> Result<WirePart<'_>> {
    let mime_type = &media.media_type;
    match &media.source {
        MediaSource::Base64(data) => Ok(WirePart::Inline { inline_data: Blob { mime_type, data } }),
        MediaSource::Url(file_uri) => Ok(WirePart::File { file_data: File { mime_type, file_uri } }),
        _ => Err(Error::new(ErrorKind::Unsupported, "Gemini takes images and documents only as bytes or by URL")),
    }
}

fn call_part<'a>(call: &'a ToolCall, provider: &str) -> Result<WirePart<'a>> {
    let (id, name) = (call.reference().id_issued_by(provider), call.reference().wire_name());
    let function_call = Call { id, name, args: raw_arguments(call)? };
    Ok(WirePart::Call { function_call, thought_signature: signature(call.opaque(), provider) })
}
