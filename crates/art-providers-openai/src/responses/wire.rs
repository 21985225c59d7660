//! What a reply looks like. Only what is needed is read, and all of it is optional.

use art_http::Str;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::shared::List;

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Event<'a> {
    pub(super) r#type: Option<Str<'a>>,
    pub(super) output_index: Option<u64>,
    /// A string in the events that are read, but not in all.
    pub(super) delta: Option<&'a RawValue>,
    pub(super) arguments: Option<&'a RawValue>,
    pub(super) item: Option<&'a RawValue>,
    pub(super) response: Option<&'a RawValue>,
    pub(super) error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct Response<'a> {
    pub(super) status: Option<Str<'a>>,
    pub(super) incomplete_details: Option<Incomplete<'a>>,
    pub(super) error: Option<&'a RawValue>,
    pub(super) usage: Option<&'a RawValue>,
    pub(super) output: Option<List<&'a RawValue>>,
}

#[derive(Deserialize)]
pub(super) struct Incomplete<'a> {
    #[serde(borrow)]
    pub(super) reason: Option<Str<'a>>,
}

/// The type is read first, because items of other types give the same field names other shapes.
#[derive(Deserialize)]
pub(super) struct ItemType<'a> {
    #[serde(borrow)]
    pub(super) r#type: Option<Str<'a>>,
}

/// A message or a reasoning item.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct TextItem<'a> {
    pub(super) id: Option<Str<'a>>,
    pub(super) phase: Option<Str<'a>>,
    pub(super) content: Option<List<ContentPart<'a>>>,
    pub(super) summary: Option<List<ContentPart<'a>>>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
pub(super) struct ContentPart<'a> {
    pub(super) text: Option<Str<'a>>,
    pub(super) refusal: Option<Str<'a>>,
    pub(super) annotations: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct FunctionCall<'a> {
    pub(super) id: Option<String>,
    pub(super) call_id: Option<String>,
    pub(super) name: Option<String>,
    pub(super) namespace: Option<String>,
    #[serde(borrow)]
    pub(super) arguments: Option<&'a RawValue>,
}
