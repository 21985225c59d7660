//! Reading a value as its schema wants it, where there is only one way to.
//!
//! This goes by types, constants and names alone. The validator has the last word on the result.

use art_core::parse_bounded_json;
use serde_json::{Map, Value};

/// From here on a float may not be the whole number that was written.
const FIRST_INEXACT_FLOAT: f64 = (1_u64 << 53) as f64;
const MAX_READINGS: usize = 256;
const MAX_REFERENCE_DEPTH: usize = 32;
/// Unions in unions multiply the work.
const MAX_STEPS: usize = 2_000_000;

/// Schemas that all apply to one value, with one branch chosen of each union.
type Reading<'a> = Vec<&'a Value>;

/// What it takes to make a value fit, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Nothing,
    FloatToInteger,
    Conversion,
    Impossible,
}

struct Fitted {
    value: Value,
    change: Change,
}

/// The schema has too many readings to try.
struct TooComplex;

struct Mender<'a> {
    root: &'a Value,
    steps_left: usize,
}

/// `None` if there is nothing to mend, or no clear way.
pub(super) fn mend(value: &Value, schema: &Value) -> Option<Value> {
    let fitted = Mender { root: schema, steps_left: MAX_STEPS }.fit(value, &[schema]).ok()?;
    (fitted.value != *value).then_some(fitted.value)
}

pub(super) fn has_whole_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_whole_float),
        Value::Object(fields) => fields.values().any(has_whole_float),
        _ => whole_float(value).is_some(),
    }
}

impl<'a> Mender<'a> {
    fn fit(&mut self, value: &Value, schemas: &[&'a Value]) -> Result<Fitted, TooComplex> {
        if schemas.is_empty() {
            return Ok(Fitted { value: value.clone(), change: Change::Nothing });
        }
        let mut readings = vec![Reading::new()];
        for schema in schemas {
            readings = self.extend(readings, schema, 0)?;
        }
        if let [only] = readings.as_slice() {
            return self.fit_reading(value, only);
        }
        let mut best = Fitted::impossible(value);
        let mut is_ambiguous = false;
        for reading in &readings {
            let fitted = self.fit_reading(value, reading)?;
            if fitted.change < best.change {
                best = fitted;
                is_ambiguous = false;
            } else if fitted.change == Change::Conversion && best.change == Change::Conversion {
                is_ambiguous |= fitted.value != best.value;
            }
        }
        Ok(if is_ambiguous { Fitted::impossible(value) } else { best })
    }

    /// Adds `schema` to each reading, and splits them at its unions.
    fn extend(
        &mut self,
        mut readings: Vec<Reading<'a>>,
        schema: &'a Value,
        depth: usize,
    ) -> Result<Vec<Reading<'a>>, TooComplex> {
        self.spend(readings.len())?;
        if depth > MAX_REFERENCE_DEPTH {
            return Err(TooComplex);
        }
        readings.iter_mut().for_each(|reading| reading.push(schema));
        let referenced = schema["$ref"].as_str().and_then(|target| self.root.pointer(target.strip_prefix('#')?));
        for part in referenced.into_iter().chain(list(&schema["allOf"])) {
            readings = self.extend(readings, part, depth + 1)?;
        }
        for branches in [&schema["anyOf"], &schema["oneOf"]].into_iter().filter_map(Value::as_array) {
            let mut split = Vec::new();
            for branch in branches {
                split.extend(self.extend(readings.clone(), branch, depth + 1)?);
                if split.len() > MAX_READINGS {
                    return Err(TooComplex);
                }
            }
            readings = split;
        }
        Ok(readings)
    }

    fn fit_reading(&mut self, value: &Value, reading: &Reading<'a>) -> Result<Fitted, TooComplex> {
        if reading.iter().all(|schema| allows(schema, value)) {
            return match value {
                Value::Object(fields) => self.fit_fields(fields, reading),
                Value::Array(items) => self.fit_items(items, reading),
                _ => Ok(Fitted { value: value.clone(), change: Change::Nothing }),
            };
        }
        let (other, change) = match value {
            Value::String(text) => {
                self.spend(text.len() / 2)?;
                (spelled(text), Change::Conversion)
            }
            _ => (whole_float(value).map(Value::from), Change::FloatToInteger),
        };
        let Some(other) = other else { return Ok(Fitted::impossible(value)) };
        let fitted = self.fit_reading(&other, reading)?;
        if fitted.change == Change::Impossible && !(other.is_object() || other.is_array()) {
            return Ok(Fitted::impossible(value));
        }
        Ok(Fitted { change: fitted.change.max(change), ..fitted })
    }

    fn fit_fields(&mut self, fields: &Map<String, Value>, reading: &Reading<'a>) -> Result<Fitted, TooComplex> {
        let required = || reading.iter().flat_map(|schema| list(&schema["required"])).filter_map(Value::as_str);
        let mut change =
            if required().all(|name| fields.contains_key(name)) { Change::Nothing } else { Change::Impossible };
        let mut mended = Map::new();
        for (name, field) in fields {
            let schemas: Vec<_> = reading.iter().filter_map(|schema| field_schema(schema, name)).collect();
            let fitted = self.fit(field, &schemas)?;
            if field.is_null() && fitted.change == Change::Impossible && !required().any(|needed| needed == name) {
                change = change.max(Change::Conversion);
            } else {
                change = change.max(fitted.change);
                mended.insert(name.clone(), fitted.value);
            }
        }
        Ok(Fitted { value: mended.into(), change })
    }

    fn fit_items(&mut self, items: &[Value], reading: &Reading<'a>) -> Result<Fitted, TooComplex> {
        let mut change = Change::Nothing;
        let mut mended = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let schemas: Vec<_> = reading.iter().filter_map(|schema| item_schema(schema, index)).collect();
            let fitted = self.fit(item, &schemas)?;
            change = change.max(fitted.change);
            mended.push(fitted.value);
        }
        Ok(Fitted { value: mended.into(), change })
    }

    fn spend(&mut self, steps: usize) -> Result<(), TooComplex> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(TooComplex)?;
        Ok(())
    }
}

impl Fitted {
    fn impossible(value: &Value) -> Self {
        Self { value: value.clone(), change: Change::Impossible }
    }
}

/// Whether the schema's own `type`, `const` and `enum` take the value as it is written.
pub(super) fn allows(schema: &Value, value: &Value) -> bool {
    let is_of_type = |name: &Value| match name.as_str() {
        Some("null") => value.is_null(),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("string") => value.is_string(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    };
    let has_type = match &schema["type"] {
        Value::Array(names) => names.iter().any(is_of_type),
        name => is_of_type(name),
    };
    *schema != false
        && has_type
        && schema.get("const").is_none_or(|constant| constant == value)
        && schema["enum"].as_array().is_none_or(|choices| choices.contains(value))
}

fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let for_other_names = || match schema["patternProperties"].as_object() {
        None => schema.get("additionalProperties"),
        // With one pattern and no other names allowed, a valid name is of that pattern.
        Some(patterns) if patterns.len() == 1 && schema["additionalProperties"] == false => patterns.values().next(),
        Some(_) => None,
    };
    schema["properties"].get(name).or_else(for_other_names)
}

fn item_schema(schema: &Value, index: usize) -> Option<&Value> {
    match schema.get("items") {
        // A tuple, as drafts before 2020 write it.
        Some(Value::Array(places)) => places.get(index),
        rest => schema["prefixItems"].get(index).or(rest),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn whole_float(value: &Value) -> Option<i64> {
    let float = value.as_f64().filter(|_| value.is_f64())?;
    (float.fract() == 0.0 && float.abs() < FIRST_INEXACT_FLOAT).then_some(float as i64)
}

/// The value that a string spells, unless reading it would lose digits.
fn spelled(text: &str) -> Option<Value> {
    let value = match text.trim() {
        "True" => Value::Bool(true),
        "False" => Value::Bool(false),
        json => parse_bounded_json(json).ok()?,
    };
    let is_rounded = value.is_f64() && !text.contains(['.', 'e', 'E']);
    (!is_rounded).then_some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_one_reading_is_taken() {
        let tagged = |tag, kind| json!({"properties": {"is": {"const": tag}, "n": {"type": kind}}, "required": ["is"]});
        let tree = json!({"properties": {"n": {"type": "integer"}, "next": {"$ref": "#"}}, "type": "object"});
        let cases = [
            (json!({"type": "integer"}), json!(" -2.0 "), json!(-2)),
            (json!({"type": ["number", "null"]}), json!("1e-3"), json!(0.001)),
            (json!({"type": "boolean"}), json!("False"), json!(false)),
            (json!({"enum": [1, 2]}), json!("2"), json!(2)),
            (json!({"anyOf": [{"type": "string"}, {"type": "integer"}]}), json!(2.0), json!(2)),
            (json!({"type": "array", "items": {"type": "integer"}}), json!("[1.0, \"2\"]"), json!([1, 2])),
            (
                json!({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}),
                json!(["1", "2"]),
                json!(["1", 2]),
            ),
            (json!({"items": [{"type": "integer"}]}), json!(["1", "2"]), json!([1, "2"])),
            (json!({"additionalProperties": {"allOf": [{"type": "integer"}]}}), json!({"a": "1"}), json!({"a": 1})),
            (
                json!({"oneOf": [tagged("a", "string"), tagged("b", "integer")]}),
                json!({"is": "b", "n": "1"}),
                json!({"is": "b", "n": 1}),
            ),
            (tree, json!({"n": null, "next": "{\"n\": 1.0, \"next\": null}"}), json!({"next": {"n": 1}})),
        ];
        for (schema, written, meant) in cases {
            assert_eq!(mend(&written, &schema), Some(meant), "{schema}");
        }
    }

    #[test]
    fn what_is_right_unclear_or_would_lose_something_stays() {
        let only = |name: &str| json!({"properties": {name: {"type": "integer"}}});
        let cases = [
            (json!({"type": ["string", "integer"]}), json!("2")),
            (json!({"anyOf": [{"type": "integer"}, {"type": "string"}]}), json!("2")),
            (json!({"type": "number"}), json!(2.0)),
            (json!({"type": "string"}), json!(2.10)),
            (json!({"type": "integer"}), json!("2.5")),
            (json!({"type": "integer"}), json!("007")),
            (json!({"type": "integer"}), json!(9_007_199_254_740_993.0)),
            (json!({"type": "number"}), json!("123456789012345678901234567890")),
            (json!({"type": "array"}), json!("a, b")),
            (json!({"properties": {"a": {"type": "integer"}}, "required": ["a"]}), json!({"a": null})),
            (json!({"properties": {"a": {"type": ["integer", "null"]}}}), json!({"a": null})),
            (json!({"anyOf": [only("a"), only("b")]}), json!({"a": "1", "b": "2"})),
            (json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}), json!("1")),
        ];
        for (schema, written) in cases {
            assert_eq!(mend(&written, &schema), None, "{schema}");
        }
    }
}
