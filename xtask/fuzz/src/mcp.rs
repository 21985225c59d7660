//! The lenient reading of a server's JSON agrees with the strict one, wherever that succeeds.

#[path = "../../../crates/art-mcp/src/wire/json.rs"]
mod json;

use serde_json::Value;

/// With fewer brackets, a value cannot be so deep that it is cut.
const FEW_BRACKETS: usize = 100;

pub fn lenient_json(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let lenient = json::parse(&text);
    if let Ok(strict) = serde_json::from_str::<Value>(&text) {
        let lenient = lenient.unwrap();
        assert!(lenient == strict || text.matches(['[', '{']).count() > FEW_BRACKETS, "{lenient}");
    }
}
