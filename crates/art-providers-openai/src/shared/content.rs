//! What a message says, in the terms that both wires have.

use std::borrow::Cow;

use art_core::{Error, ErrorKind, Media, MediaSource, Message, Part, Result, Role, ToolResult};

pub(crate) enum Content<'a> {
    Text(Cow<'a, str>),
    Image(&'a Media),
    Document(&'a Media),
}

/// The text and media of neighbouring messages of one role, with a blank line between two messages' texts.
///
/// An author's name goes before the text, since few hosts show the model a `name` field and some refuse it.
pub(crate) fn content_of<'a>(messages: &[&'a Message]) -> Result<Vec<Content<'a>>> {
    let mut content = Vec::new();
    for message in messages {
        let mut gap = "\n\n";
        let mut author = message.name();
        for part in message.parts() {
            match part {
                Part::Text(text) if !text.text.is_empty() => {
                    let text = match author.take() {
                        Some(author) => Cow::from(format!("{author}: {}", text.text)),
                        None => Cow::from(&text.text),
                    };
                    match content.last_mut() {
                        Some(Content::Text(earlier)) => earlier.to_mut().extend([gap, &text]),
                        _ => content.push(Content::Text(text)),
                    }
                    gap = "";
                }
                Part::Image(media) if message.role() == Role::User => content.push(Content::Image(media)),
                Part::Document(media) if message.role() == Role::User => content.push(Content::Document(media)),
                Part::Text(_) | Part::Reasoning(_) | Part::Opaque(_) | Part::ToolCall(_) | Part::ToolResult(_) => {}
                _ => return Err(unsupported("this wire takes images and documents only in user messages")),
            }
        }
    }
    Ok(content)
}

/// The text of messages that can have no media.
pub(crate) fn text_of<'a>(messages: &[&'a Message]) -> Result<Cow<'a, str>> {
    Ok(if let Some(Content::Text(text)) = content_of(messages)?.pop() { text } else { Cow::default() })
}

/// What the model reads of one part of a tool message. Neither wire has a flag for failure, so the text says it.
pub(crate) fn result_text(part: &Part) -> Result<(&ToolResult, Cow<'_, str>)> {
    let Part::ToolResult(result) = part else {
        return Err(unsupported("this wire takes only results in a tool message; put the rest in a user message"));
    };
    let says_so = result.content.starts_with("<tool_output") || result.content.starts_with('[');
    let text = if result.is_error && !says_so {
        Cow::from(format!("[ERROR] {}", result.content))
    } else {
        Cow::from(&result.content)
    };
    Ok((result, text))
}

pub(crate) fn media_url(media: &Media) -> Result<String> {
    match &media.source {
        MediaSource::Base64(data) => Ok(format!("data:{};base64,{data}", media.media_type)),
        MediaSource::Url(url) => Ok(url.clone()),
        _ => Err(unsupported("this wire takes media only as bytes or by URL")),
    }
}

pub(crate) fn file_name(media: &Media) -> &str {
    media.name.as_deref().unwrap_or(if media.media_type == "application/pdf" { "document.pdf" } else { "document" })
}

fn unsupported(message: &str) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
