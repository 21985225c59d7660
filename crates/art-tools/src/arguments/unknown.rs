//! Telling a model which argument it probably meant.

use serde_json::{Map, Value};

use super::mend::allows;
use crate::sanitise::excerpt;

const NAMES_SHOWN: usize = 5;
const NAME_BYTES: usize = 100;

/// Names the arguments that a schema with `additionalProperties: false` does not know, if there are any.
pub(super) fn describe(arguments: &Value, schema: &Value) -> Option<String> {
    if schema["additionalProperties"] != false || schema.get("patternProperties").is_some() {
        return None;
    }
    let (given, known) = (arguments.as_object()?, schema["properties"].as_object()?);
    let unknown = given.iter().filter(|(name, _)| !known.contains_key(*name)).take(NAMES_SHOWN);
    let describe_one = |(name, value): (&String, &Value)| {
        let name = excerpt(name, NAME_BYTES);
        let hint = nearest(&name, value, given, known).map(|meant| format!(" (did you mean `{meant}`?)"));
        format!("there is no argument `{name}`{}", hint.unwrap_or_default())
    };
    let faults: Vec<_> = unknown.map(describe_one).collect();
    (!faults.is_empty()).then(|| faults.join("; "))
}

/// The missing argument that is most like `name`. One that is spelled quite differently, as `working_directory` is
/// from `cwd`, counts only if it takes `value`.
fn nearest<'a>(
    name: &str,
    value: &Value,
    given: &Map<String, Value>,
    known: &'a Map<String, Value>,
) -> Option<&'a str> {
    const SPELLED_ALIKE: f64 = 0.8;
    let name = name.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_part = name.contains(&candidate) || candidate.contains(&name);
        if is_part { 1.0 } else { strsim::jaro_winkler(&name, &candidate) }
    };
    known
        .iter()
        .filter(|(candidate, _)| given.get(*candidate).is_none_or(Value::is_null))
        .filter(|(candidate, schema)| likeness(candidate) >= SPELLED_ALIKE || allows(schema, value))
        .map(|(candidate, _)| candidate.as_str())
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}
