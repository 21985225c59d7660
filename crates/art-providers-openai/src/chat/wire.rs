//! What a reply looks like. Only what is needed is read, and all of it is optional.

use std::{borrow::Cow, fmt};

use art_http::Str;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IgnoredAny, SeqAccess, value::SeqAccessDeserializer},
};
use serde_json::value::RawValue;

use crate::shared::List;

/// A chunk of a stream, or a whole reply.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Chunk<'a> {
    pub(super) choices: Option<List<Choice<'a>>>,
    pub(super) usage: Option<&'a RawValue>,
    pub(super) x_groq: Option<Groq<'a>>,
    pub(super) error: Option<&'a RawValue>,
    /// Some hosts put an error's fields at the top.
    pub(super) message: Option<IgnoredAny>,
    pub(super) detail: Option<IgnoredAny>,
    /// Perplexity's sources.
    pub(super) citations: Option<&'a RawValue>,
}

impl Chunk<'_> {
    /// The JSON of the error that it reports, if any. `json` is that of the whole chunk.
    pub(super) fn error_report<'j>(&'j self, json: &'j str) -> Option<&'j str> {
        let in_groq = self.x_groq.as_ref().and_then(|groq| groq.error);
        let in_choice = List::items(&self.choices).first().and_then(|choice| choice.error);
        for report in [self.error, in_groq, in_choice].into_iter().flatten() {
            if !matches!(report.get(), "{}" | "\"\"" | "false") {
                return Some(report.get());
            }
        }
        let is_report = self.choices.is_none() && (self.message.is_some() || self.detail.is_some());
        is_report.then_some(json)
    }
}

#[derive(Deserialize)]
pub(super) struct Groq<'a> {
    #[serde(borrow)]
    pub(super) usage: Option<&'a RawValue>,
    pub(super) error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Choice<'a> {
    pub(super) index: Option<i64>,
    pub(super) delta: Option<Delta<'a>>,
    pub(super) message: Option<Delta<'a>>,
    pub(super) finish_reason: Option<Str<'a>>,
    pub(super) error: Option<&'a RawValue>,
}

/// More of the message, or all of it.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Delta<'a> {
    pub(super) content: Option<Content<'a>>,
    pub(super) refusal: Option<Str<'a>>,
    pub(super) reasoning_content: Option<Str<'a>>,
    pub(super) reasoning: Option<Str<'a>>,
    pub(super) reasoning_details: Option<List<&'a RawValue>>,
    pub(super) extra_content: Option<&'a RawValue>,
    pub(super) tool_calls: Option<List<CallPiece<'a>>>,
    pub(super) audio: Option<Audio<'a>>,
    pub(super) images: Option<Vec<IgnoredAny>>,
    pub(super) annotations: Option<&'a RawValue>,
}

/// Where a reply had its reasoning.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReasoningField {
    ReasoningContent,
    Reasoning,
    /// In thinking blocks.
    Content,
}

/// All that a delta holds, if that is one string.
pub(super) enum LonePiece<'a> {
    Answer(&'a str),
    Reasoning(ReasoningField, &'a str),
    Arguments { index: Option<i64>, json: &'a RawValue },
}

impl Delta<'_> {
    pub(super) fn lone_piece(&self) -> Option<LonePiece<'_>> {
        let answer = match &self.content {
            Some(Content::Blocks(_)) => return None,
            Some(Content::Text(text)) => text,
            None => "",
        };
        let has_more = !text_of(&self.refusal).is_empty()
            || !List::items(&self.reasoning_details).is_empty()
            || self.extra_content.is_some()
            || self.has_media();
        if has_more {
            return None;
        }
        match (answer, text_of(&self.reasoning_content), text_of(&self.reasoning), List::items(&self.tool_calls)) {
            (text, "", "", []) => Some(LonePiece::Answer(text)),
            ("", text, "", []) => Some(LonePiece::Reasoning(ReasoningField::ReasoningContent, text)),
            ("", "", text, []) => Some(LonePiece::Reasoning(ReasoningField::Reasoning, text)),
            ("", "", "", [call]) => Some(LonePiece::Arguments { index: call.index, json: call.bare_arguments()? }),
            _ => None,
        }
    }

    /// The first of the two fields for plain reasoning that has any.
    pub(super) fn reasoning_text(&self) -> Option<(ReasoningField, &str)> {
        match (text_of(&self.reasoning_content), text_of(&self.reasoning)) {
            ("", "") => None,
            ("", text) => Some((ReasoningField::Reasoning, text)),
            (text, _) => Some((ReasoningField::ReasoningContent, text)),
        }
    }

    pub(super) fn has_media(&self) -> bool {
        self.images.as_ref().is_some_and(|images| !images.is_empty())
            || self.audio.as_ref().is_some_and(|audio| !text_of(&audio.data).is_empty())
    }
}

fn text_of<'a>(field: &'a Option<Str<'_>>) -> &'a str {
    field.as_deref().unwrap_or_default()
}

#[derive(Deserialize)]
pub(super) struct Audio<'a> {
    #[serde(borrow)]
    pub(super) data: Option<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct CallPiece<'a> {
    pub(super) index: Option<i64>,
    pub(super) id: Option<Str<'a>>,
    pub(super) r#type: Option<Str<'a>>,
    pub(super) function: Option<Function<'a>>,
    pub(super) extra_content: Option<&'a RawValue>,
}

impl CallPiece<'_> {
    /// Its arguments, if it has no id, name or data beside them.
    fn bare_arguments(&self) -> Option<&RawValue> {
        let function = self.function.as_ref()?;
        let is_bare = self.id.is_none() && function.name.is_none() && self.extra_content.is_none();
        if is_bare { function.arguments } else { None }
    }
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Function<'a> {
    pub(super) name: Option<Str<'a>>,
    pub(super) arguments: Option<&'a RawValue>,
}

/// One item of `reasoning_details`.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Detail<'a> {
    pub(super) r#type: Option<Str<'a>>,
    pub(super) index: Option<i64>,
    pub(super) id: Option<Str<'a>>,
    pub(super) text: Option<Str<'a>>,
    pub(super) summary: Option<Str<'a>>,
    pub(super) signature: Option<Str<'a>>,
}

pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Block<'a> {
    pub(super) text: Option<Str<'a>>,
    pub(super) thinking: Option<Content<'a>>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

/// An untagged enum would build a tree of every value first.
struct ContentVisitor;

impl<'de> de::Visitor<'de> for ContentVisitor {
    type Value = Content<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of blocks")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Content::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Content::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self::Value, A::Error> {
        List::deserialize(SeqAccessDeserializer::new(blocks)).map(|list| Content::Blocks(list.0))
    }
}
