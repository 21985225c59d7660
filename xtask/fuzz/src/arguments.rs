//! Mending a call's arguments ends, whatever the schema, and leaves those alone that no schema describes.

#[allow(dead_code)]
#[path = "../../../crates/art-tools/src/arguments/mend.rs"]
mod mend;

use serde_json::{Value, json};

/// The input is a schema and a value, in a JSON array.
pub fn mended(input: &[u8]) {
    let Ok((schema, value)) = serde_json::from_slice::<(Value, Value)>(input) else { return };
    assert_ne!(mend::mend(&value, &schema).as_ref(), Some(&value), "a mended value differs from the first");
    if !mend::has_whole_float(&value) {
        assert_eq!(mend::mend(&value, &json!({})), None);
    }
}
