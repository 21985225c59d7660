//! The `calculator` tool.

mod functions;
mod number;
mod parser;

use std::fmt;

use art_core::{Tool, ToolContext, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use self::number::Number;
use crate::{IntoToolOutput, recent::Recent};

/// The `calculator` tool: arithmetic, trigonometry, logarithms, statistics and combinatorics.
///
/// Whole numbers and fractions are exact; anything else is shown to 15 digits. `ans` is the conversation's last result.
pub struct Calculator {
    spec: ToolSpec,
    answers: Recent<Number>,
}

impl Calculator {
    /// A calculator that remembers no result yet.
    pub fn new() -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {
                "expression": {
                    "type": "string",
                    "description": "The expression, such as (2 + 3) * 4 or sqrt(2)^3. Write 5% as 0.05.",
                },
                // A small model copies anything more that is said here into its call.
                "scope": {"type": ["object", "null"], "description": "Optional, default null"},
            },
            "required": ["expression"],
            "additionalProperties": false,
        });
        let spec = ToolSpec::new("calculator", "Calculates a math expression.", parameters);
        Self { spec: spec.with_example(json!({ "expression": "6 * 7" })).read_only(), answers: Recent::new() }
    }

    fn calculate(&self, arguments: &Value, context: &ToolContext) -> Result<String, String> {
        let expression = arguments["expression"].as_str().ok_or("`expression` must be a string.")?;
        let variable = |name: &str| match &arguments["scope"][name] {
            Value::Number(number) => Number::parse(&number.to_string()),
            _ if name == "ans" => {
                let last = context.thread_id().and_then(|thread| self.answers.get(thread));
                last.ok_or_else(|| "There is no previous result for `ans`. Write the number itself.".into())
            }
            _ => functions::constant(name),
        };
        let result = parser::evaluate(expression, &variable)?;
        let shown = result.to_string();
        if let Some(thread) = context.thread_id() {
            self.answers.insert(thread.clone(), result);
        }
        Ok(shown)
    }
}

#[async_trait]
impl Tool for Calculator {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn run(&self, arguments: Value, context: &ToolContext) -> ToolOutput {
        self.calculate(&arguments, context).into_tool_output()
    }
}

impl Default for Calculator {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Calculator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Calculator").finish_non_exhaustive()
    }
}
