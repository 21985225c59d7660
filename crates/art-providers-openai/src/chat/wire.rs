//! What a reply looks like. Only what is needed is read, and all of it is optional.

use std::{borrow::Cow, fmt};

use art_http::Str;
use serde::{
    Deserialize, Deserializer,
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
