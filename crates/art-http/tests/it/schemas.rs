//! Schema rewriting.

use art_http::schema::{inline_refs, object_root};
use serde_json::{Map, json};

#[test]
fn every_root_becomes_a_plain_object() {
    for schema in [json!({}), json!(true), json!({ "$schema": "x", "type": "object", "properties": null })] {
        assert_eq!(object_root(&schema), json!({ "type": "object", "properties": {} }));
    }
    let branch = |tag: &str| json!({ "properties": { "op": { "const": tag }, tag: {} }, "required": ["op", tag] });
    let defs = json!({ "b": branch("b") });
    let properties = json!({ "op": { "anyOf": [{ "const": "a" }, { "const": "b" }] }, "a": {}, "b": {} });
    for (combinator, required) in [("oneOf", json!(["op"])), ("allOf", json!(["op", "a", "b"]))] {
        let folded = object_root(&json!({ combinator: [branch("a"), { "$ref": "#/$defs/b" }], "$defs": defs }));
        assert_eq!(folded, json!({ "type": "object", "properties": properties, "required": required }));
    }
}

#[test]
fn references_are_inlined_and_data_is_left_alone() {
    let node = json!({ "description": "inner", "items": { "$ref": "#/$defs/node" } });
    let tree = json!({ "$ref": "#/$defs/node", "description": "outer", "default": { "$ref": "data" } });
    let inlined = inline_refs(&json!({ "properties": { "$ref": tree }, "$defs": { "node": node } }));
    let wanted = json!({ "description": "outer", "items": {}, "default": { "$ref": "data" } });
    assert_eq!(inlined, json!({ "properties": { "$ref": wanted } }));
}

#[test]
fn references_that_double_at_each_level_stay_bounded() {
    let next = |level: u32| json!({ "$ref": format!("#/$defs/{}", level + 1) });
    let defs: Map<_, _> =
        (0..200).map(|level| (level.to_string(), json!({ "anyOf": [next(level), next(level)] }))).collect();
    assert!(inline_refs(&json!({ "$ref": "#/$defs/0", "$defs": defs })).to_string().len() < 200_000);
}

#[test]
fn a_large_definition_is_copied_up_to_a_mebibyte() {
    for (references, copies) in [(10, 10), (1_000, 11)] {
        let large = json!({ "description": "x".repeat(100_000) });
        let schema = json!({ "anyOf": vec![json!({ "$ref": "#/$defs/a" }); references], "$defs": { "a": large } });
        assert_eq!(inline_refs(&schema)["anyOf"].as_array().unwrap().iter().filter(|it| **it == large).count(), copies);
    }
}
