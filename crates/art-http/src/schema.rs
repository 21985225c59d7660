//! Rewrites JSON Schemas into forms that providers accept. Arguments are still validated against the original.

use serde_json::{Map, Value, json};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const MOST_INLINED_SCHEMAS: usize = 10_000;
const MOST_INLINED_DEPTH: usize = 64;
const MOST_INLINED_BYTES: usize = 1 << 20;

type Object = Map<String, Value>;

/// A tool's parameters as every wire wants them: `type: object` with `properties`, no `$schema`, and no `$ref`,
/// `allOf`, `anyOf` or `oneOf` at the root. Branches are folded into one object that allows what any of them does.
pub fn object_root(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    if root.contains_key("$ref") || COMBINATORS.iter().any(|name| root.contains_key(*name)) {
        root = inline_refs(schema).as_object().cloned().unwrap_or_default();
        fold_branches(&mut root);
    }
    root.remove("$schema");
    root.insert("type".into(), "object".into());
    if !root.get("properties").is_some_and(Value::is_object) {
        root.insert("properties".into(), json!({}));
    }
    root.into()
}

fn fold_branches(schema: &mut Object) {
    for combinator in COMBINATORS {
        let Some(Value::Array(branches)) = schema.remove(combinator) else { continue };
        let mut required: Option<Vec<Value>> = None;
        for branch in branches {
            let Value::Object(mut branch) = branch else { continue };
            fold_branches(&mut branch);
            let names = take_required(&mut branch);
            required = Some(match required {
                Some(all) if combinator == "allOf" => [all, names].concat(),
                Some(common) => common.into_iter().filter(|name| names.contains(name)).collect(),
                None => names,
            });
            if let Some(Value::Object(properties)) = branch.remove("properties") {
                add_properties(schema, properties);
            }
        }
        let mut names = take_required(schema);
        for name in required.unwrap_or_default() {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if !names.is_empty() {
            schema.insert("required".into(), names.into());
        }
    }
}

fn take_required(schema: &mut Object) -> Vec<Value> {
    if let Some(Value::Array(names)) = schema.remove("required") { names } else { Vec::new() }
}

fn add_properties(schema: &mut Object, more: Object) {
    let Value::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) else { return };
    for (name, new) in more {
        let known = properties.entry(name).or_insert_with(|| new.clone());
        if *known == new {
            continue;
        }
        match known.get_mut("anyOf").and_then(Value::as_array_mut) {
            Some(choices) if choices.contains(&new) => {}
            Some(choices) => choices.push(new),
            None => *known = json!({ "anyOf": [known.take(), new] }),
        }
    }
}

/// Replaces each `$ref` by what it points to, and drops `$defs`.
///
/// A reference that is recursive, leads nowhere, or lies past 64 levels, 10,000 schemas or 1 MiB of copies allows any
/// value instead.
pub fn inline_refs(schema: &Value) -> Value {
    let mut inlined = without_definitions(schema);
    Inliner { root: schema, open: vec!["#".into()], visited: 0, copied_bytes: 0 }.visit(&mut inlined, 0);
    inlined
}

fn without_definitions(schema: &Value) -> Value {
    let Value::Object(fields) = schema else { return schema.clone() };
    let kept = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "$defs" | "definitions"));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

struct Inliner<'a> {
    root: &'a Value,
    /// The references that the current schema lies inside.
    open: Vec<String>,
    visited: usize,
    /// One schema can be of any size, with a long `enum` or description.
    copied_bytes: usize,
}

impl Inliner<'_> {
    fn visit(&mut self, schema: &mut Value, depth: usize) {
        let Value::Object(fields) = schema else { return };
        self.visited += 1;
        let reference = fields.remove("$ref");
        subschemas(fields).for_each(|inner| self.visit(inner, depth + 1));
        let Some(Value::String(reference)) = reference else { return };
        let is_full = self.visited >= MOST_INLINED_SCHEMAS || self.copied_bytes >= MOST_INLINED_BYTES;
        if depth >= MOST_INLINED_DEPTH || is_full || self.open.contains(&reference) {
            return;
        }
        let Some(target) = reference.strip_prefix('#').and_then(|path| self.root.pointer(path)) else { return };
        let mut target = without_definitions(target);
        self.copied_bytes += target.to_string().len();
        self.open.push(reference);
        self.visit(&mut target, depth + 1);
        self.open.pop();
        if let Value::Object(target) = target {
            for (name, value) in target {
                fields.entry(name).or_insert(value);
            }
        }
    }
}

/// Rewrites the keywords whose form has changed since the drafts before 2020-12. Give it to [`for_each`].
pub fn modernise(schema: &mut Map<String, Value>) {
    schema.retain(|keyword, value| keyword != "required" || value.is_array());
    if let Some(tuple) = schema.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
        schema.insert("prefixItems".into(), tuple);
        let others = schema.remove("additionalItems").unwrap_or_else(|| json!({}));
        schema.insert("items".into(), others);
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) else { continue };
        schema.remove(exclusive);
        if is_exclusive && let Some(number) = schema.remove(bound) {
            schema.insert(exclusive.into(), number);
        }
    }
}

/// Calls `change` on the schema and then on each schema inside it, but not on data such as `default` or `enum`.
pub fn for_each(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    if let Value::Object(fields) = schema {
        change(fields);
        subschemas(fields).for_each(|inner| for_each(inner, change));
    }
}

fn subschemas(schema: &mut Object) -> impl Iterator<Item = &mut Value> {
    schema.iter_mut().flat_map(|(keyword, value)| match (keyword.as_str(), value) {
        ("properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions", Value::Object(named)) => {
            named.values_mut().collect()
        }
        ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(listed)) => listed.iter_mut().collect(),
        ("items" | "contains" | "additionalItems" | "unevaluatedItems" | "not" | "if" | "then" | "else", one)
        | ("additionalProperties" | "unevaluatedProperties" | "propertyNames", one) => vec![one],
        _ => Vec::new(),
    })
}
