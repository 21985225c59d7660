//! What a durable function asks a person.

use std::time::Duration;

use serde_json::Value;

/// A question for [`Steps::ask`](crate::Steps::ask). Text converts to one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Question {
    /// The words for the person.
    pub text: String,
    /// The JSON Schema that the [answer](crate::journal::Decision::answer) of a yes must fit.
    pub schema: Option<Value>,
    /// How long it stays open. Unset, the run's `suspension_timeout` holds.
    pub timeout: Option<Duration>,
}

impl Question {
    /// A question that takes a yes or a no.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), schema: None, timeout: None }
    }

    /// Asks for an answer of this shape.
    pub fn with_schema(self, schema: Value) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Makes the answer a no once `timeout` has passed.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

impl From<&str> for Question {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Question {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
