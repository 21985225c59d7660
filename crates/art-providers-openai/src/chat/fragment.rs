//! Recognises a chunk that repeats the last one with another piece of a call's arguments.

use serde_json::value::RawValue;

use super::wire::{CallPiece, Choice, Chunk, Delta, Function};
use crate::shared::List;

/// A longer chunk is not worth keeping.
const MOST_BYTES: usize = 2048;

/// A chunk that held nothing but a piece of arguments, without that piece.
pub(super) struct Fragment {
    index: Option<i64>,
    before: String,
    after: String,
}

impl Fragment {
    /// `chunk` was parsed from `json`. The patterns name every field, so that a new one has to be considered here.
    pub(super) fn learn(json: &str, chunk: &Chunk<'_>) -> Option<Box<Self>> {
        let Chunk { choices, usage: None, x_groq: None, error: None, message: None, detail: None, citations: None } =
            chunk
        else {
            return None;
        };
        let [Choice { index: None | Some(0), delta: Some(delta), message: None, finish_reason: None, error: None }] =
            List::items(choices)
        else {
            return None;
        };
        let Delta {
            tool_calls,
            content: None,
            refusal: None,
            reasoning_content: None,
            reasoning: None,
            reasoning_details: None,
            extra_content: None,
            audio: None,
            images: None,
            annotations: None,
        } = delta
        else {
            return None;
        };
        let [CallPiece { index, function: Some(function), id: None, r#type: None, extra_content: None }] =
            List::items(tool_calls)
        else {
            return None;
        };
        let Function { name: None, arguments: Some(piece) } = function else { return None };
        let start = piece.get().as_ptr().addr().checked_sub(json.as_ptr().addr())?;
        let (before, after) = (json.get(..start)?, json.get(start + piece.get().len()..)?);
        (json.len() <= MOST_BYTES).then(|| Box::new(Self { index: *index, before: before.into(), after: after.into() }))
    }

    /// What parsing `json` would give, if it is the learnt chunk with another string.
    pub(super) fn read<'a>(&self, json: &'a str) -> Option<CallPiece<'a>> {
        let piece =
            json.strip_prefix(&self.before)?.strip_suffix(&self.after).filter(|piece| piece.starts_with('"'))?;
        let function = Function { name: None, arguments: Some(serde_json::from_str::<&RawValue>(piece).ok()?) };
        Some(CallPiece { index: self.index, id: None, r#type: None, function: Some(function), extra_content: None })
    }
}

#[cfg(test)]
mod tests {
    use super::Fragment;

    fn chunk(index: u8, piece: &str) -> String {
        format!(
            r#"{{"choices":[{{"delta":{{"tool_calls":[{{"index":{index},"function":{{"arguments":{piece}}}}}]}}}}]}}"#
        )
    }

    #[test]
    fn only_another_string_in_the_same_place_matches() {
        let learn = |json: &str| Fragment::learn(json, &serde_json::from_str(json).unwrap());
        let fragment = learn(&chunk(1, r#""a""#)).unwrap();
        let next = chunk(1, r#""b\"""#);
        let piece = fragment.read(&next).unwrap();
        assert_eq!((piece.index, piece.function.unwrap().arguments.unwrap().get()), (Some(1), r#""b\"""#));
        for other in [chunk(2, r#""b""#), chunk(1, r#""b","name":"c""#), chunk(1, r#""b"#), chunk(1, "null")] {
            assert!(fragment.read(&other).is_none(), "{other}");
        }
        assert!(learn(&chunk(1, r#""a","name":"c""#)).is_none());
    }
}
