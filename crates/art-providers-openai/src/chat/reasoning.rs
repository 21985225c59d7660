//! Keeps what must go back with a reply's reasoning.

use art_core::Result;
use art_http::{Output, Str, parse};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use super::wire::Detail;
use crate::shared::keep_json;

/// Where a reply had its reasoning.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Field {
    ReasoningContent,
    Reasoning,
    /// In thinking blocks.
    Content,
}

impl Field {
    pub(super) fn of(data: &Value) -> Option<Self> {
        Self::deserialize(&data["reasoning_field"]).ok()
    }
}

/// Becomes one opaque part at the end of the reply, since a signature can come long after its reasoning.
#[derive(Default)]
pub(super) struct Thoughts {
    pub(super) field: Option<Field>,
    /// Whether `reasoning_content` came, if only empty. A turn with calls must then have it too.
    pub(super) saw_reasoning_content: bool,
    pub(super) extra_content: Option<Value>,
    details: Vec<Value>,
}

impl Thoughts {
    /// Adds an item of `reasoning_details`, or more of the last one, and returns its words.
    pub(super) fn add_detail<'a>(&mut self, json: &'a RawValue, is_piece: bool, out: &mut Output) -> Result<Str<'a>> {
        let detail: Detail = parse(json.get())?;
        match self.details.last_mut().filter(|last| is_piece && continues(last, &detail)) {
            Some(Value::Object(last)) => {
                for (name, piece) in [("text", &detail.text), ("summary", &detail.summary)] {
                    out.hold(append(last, name, piece.as_deref()))?;
                }
                for (name, whole) in [("signature", &detail.signature), ("id", &detail.id)] {
                    if let Some(whole) = whole.as_deref().filter(|whole| !whole.is_empty()) {
                        last.insert(name.into(), whole.into());
                    }
                }
            }
            _ => self.details.push(keep_json(json, out)?),
        }
        Ok(detail.text.or(detail.summary).unwrap_or_default())
    }

    pub(super) fn into_data(self, has_calls: bool) -> Option<Value> {
        let field = self.field.or((has_calls && self.saw_reasoning_content).then_some(Field::ReasoningContent));
        let mut data = Map::new();
        data.extend(field.map(|field| ("reasoning_field".into(), json!(field))));
        data.extend(self.extra_content.map(|extra| ("extra_content".into(), extra)));
        if !self.details.is_empty() {
            data.insert("reasoning_details".into(), self.details.into());
        }
        (!data.is_empty()).then(|| data.into())
    }
}

/// A signature closes its item, and encrypted items are always whole.
fn continues(last: &Value, detail: &Detail<'_>) -> bool {
    let kind = detail.r#type.as_deref();
    matches!(kind, Some("reasoning.text" | "reasoning.summary"))
        && last["type"].as_str() == kind
        && last["index"].as_i64() == detail.index
        && last["signature"].as_str().is_none_or(str::is_empty)
        && last["id"].as_str().zip(detail.id.as_deref()).is_none_or(|(known, new)| known == new)
}

/// Returns how many bytes were added.
fn append(item: &mut Map<String, Value>, name: &str, piece: Option<&str>) -> usize {
    match (item.get_mut(name), piece) {
        (_, None) => {}
        (Some(Value::String(text)), Some(piece)) => text.push_str(piece),
        (_, Some(piece)) => drop(item.insert(name.into(), piece.into())),
    }
    piece.map_or(0, str::len)
}
