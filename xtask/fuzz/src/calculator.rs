//! A result is a number that the calculator reads again, and brackets around an expression change nothing.

use std::sync::LazyLock;

use art_core::{Tool, ToolContext};
use art_tools::Calculator;
use serde_json::json;

use crate::support::now;

static CALCULATOR: LazyLock<Calculator> = LazyLock::new(Calculator::new);

pub fn expression(input: &[u8]) {
    let expression = String::from_utf8_lossy(input);
    let Ok(result) = calculate(&expression) else { return };
    assert!(result.chars().all(|c| c.is_ascii_digit() || "-./e".contains(c)), "{result}");
    let is_limit = |why: &str| ["longer than", "nested deeper", "too many large"].iter().any(|it| why.contains(it));
    if let Err(why) = calculate(&result) {
        assert!(is_limit(&why), "{result}: {why}");
    }
    if !expression.contains(['=', '?']) {
        match calculate(&format!("({})", expression.trim_end())) {
            Ok(bracketed) => assert_eq!(bracketed, result),
            Err(why) => assert!(is_limit(&why), "{why}"),
        }
    }
}

fn calculate(expression: &str) -> Result<String, String> {
    let arguments = json!({"expression": expression, "scope": {"x": 2.5, "n": -3, "big": 1.7e308, "tiny": 5e-324}});
    let output = now(CALCULATOR.run(arguments, &ToolContext::new()));
    let shown = output.render().into_owned();
    if output.is_success() { Ok(shown) } else { Err(shown) }
}
