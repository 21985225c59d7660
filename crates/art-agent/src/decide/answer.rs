//! How a run's last reply becomes its answer.

use art_core::{Error, ErrorKind, FinishReason, Message, Schema, sorted_json};

use super::View;
use crate::{
    json::find_json,
    state::{Exchange, is_complete},
};

/// What a last reply is worth.
pub(crate) enum Conclusion {
    Answer {
        text: Option<String>,
        shortfall: Option<String>,
    },
    /// It fails the schema, and this asks for another.
    Repair(Message),
    Invalid(Error),
}

/// Why a reply that ended like this is not whole.
pub(crate) fn shortfall(finish: Option<&FinishReason>) -> Option<String> {
    if is_complete(finish) {
        return None;
    }
    Some(match finish? {
        FinishReason::Length => "the token cap cut the answer short".into(),
        FinishReason::ContentFilter => "the provider's filter cut the answer short".into(),
        FinishReason::Refusal => "the model refused".into(),
        FinishReason::Other(word) => format!("the provider ended the reply unfinished ({word})"),
        _ => "the provider ended the reply unfinished".into(),
    })
}

pub(crate) fn conclude(view: View, exchange: &Exchange, reply: &Message, finish: Option<&FinishReason>) -> Conclusion {
    let text = reply.text();
    let text = text.trim();
    let invalid = |cause| {
        Conclusion::Invalid(Error::new(
            ErrorKind::InvalidOutput,
            format!("the answer does not match the schema: {cause}"),
        ))
    };
    let schema = match (view.output, shortfall(finish)) {
        (None, shortfall) => {
            return Conclusion::Answer { text: (!text.is_empty()).then(|| text.to_owned()), shortfall };
        }
        // Half a number, or one item of a list, can be valid JSON.
        (Some(_), Some(shortfall)) => return invalid(shortfall),
        (Some(schema), None) => schema,
    };
    match valid_json(text, schema) {
        Ok(json) => Conclusion::Answer { text: Some(json), shortfall: None },
        Err(fault) if exchange.progress.corrections < view.run.settings().output_repairs => {
            Conclusion::Repair(Message::user(format!("That does not fit: {fault}. {}", describe_output(schema))))
        }
        Err(fault) => invalid(fault),
    }
}

fn valid_json(text: &str, schema: &Schema) -> Result<String, String> {
    let value = find_json(text).ok_or("the reply holds no JSON")?;
    schema.check(&value)?;
    // The model's own text keeps its key order and its numbers' digits.
    let is_bare = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    Ok(if is_bare { text.into() } else { sorted_json(&value).to_string() })
}

pub(crate) fn describe_output(schema: &Schema) -> String {
    format!("Give your final answer as JSON alone, valid against this JSON Schema:\n{}", sorted_json(schema.json()))
}
