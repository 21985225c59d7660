//! Keeps what must go back with a reply's reasoning.

use art_core::Result;
use art_http::{Output, Str, parse};
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::wire::{Detail, ReasoningField};
use crate::shared::hold_and_parse;

/// The field that [`KeptReasoning::into_data`] has noted in `data`.
pub(super) fn field_of(data: &Value) -> Option<ReasoningField> {
    ReasoningField::deserialize(&data["reasoning_field"]).ok()
}

/// Becomes one opaque part at the end of the reply, since a signature can come long after its reasoning.
#[derive(Default)]
pub(super) struct KeptReasoning {
    pub(super) field: Option<ReasoningField>,
    /// Whether `reasoning_content` came, if only empty. A turn with calls must then have it too.
    pub(super) saw_reasoning_content: bool,
    pub(super) extra_content: Option<Value>,
    details: Vec<Value>,
}

impl KeptReasoning {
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
            _ => self.details.push(hold_and_parse(json, out)?),
        }
        Ok(detail.text.or(detail.summary).unwrap_or_default())
    }

    pub(super) fn into_data(self, has_calls: bool) -> Option<Value> {
        let field =
            self.field.or((has_calls && self.saw_reasoning_content).then_some(ReasoningField::ReasoningContent));
        let mut data = Map::new();
        if let Some(field) = field {
            data.insert("reasoning_field".into(), json!(field));
        }
        if let Some(extra) = self.extra_content {
            data.insert("extra_content".into(), extra);
        }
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
    let Some(piece) = piece else { return 0 };
    if let Some(Value::String(text)) = item.get_mut(name) {
        text.push_str(piece);
    } else {
        item.insert(name.into(), piece.into());
    }
    piece.len()
}
