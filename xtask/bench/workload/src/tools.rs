//! The tools of the loop workloads.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const COUNT: usize = 20;
pub const DESCRIPTION: &str = "Searches one collection of records, and returns the best matches with their dates.";
/// How each result begins, so that the mock can count them.
pub const RESULT_MARK: &str = "Matches on page ";

const RESULT_BYTES: usize = 2048;

static RESULT_TEXT: LazyLock<String> = LazyLock::new(|| {
    let mut text = crate::text::reply(RESULT_BYTES);
    text.truncate(text.floor_char_boundary(RESULT_BYTES));
    text
});

#[derive(Debug, Serialize, Deserialize)]
pub struct Arguments {
    pub query: String,
    pub page: usize,
    pub exact: bool,
}

impl Arguments {
    /// What the mock asks for at a step.
    pub fn of_step(step: usize) -> Self {
        Self { query: format!("changes in week {step}"), page: step, exact: step.is_multiple_of(2) }
    }

    /// Runs the tool. The result repeats the arguments, so that the mock sees whether they arrived.
    pub fn run(&self) -> String {
        format!("{RESULT_MARK}{} for {} ({}): {}", self.page, self.query, self.exact, *RESULT_TEXT)
    }
}

pub fn name(index: usize) -> String {
    format!("search_collection_{}", index % COUNT)
}

pub fn names() -> impl Iterator<Item = String> {
    (0..COUNT).map(name)
}

pub fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "The words to look for." },
            "page": { "type": "integer", "minimum": 0, "description": "Which page of matches to return." },
            "exact": { "type": "boolean", "description": "Whether the words must appear in this order." },
        },
        "required": ["query", "page", "exact"],
        "additionalProperties": false,
    })
}
