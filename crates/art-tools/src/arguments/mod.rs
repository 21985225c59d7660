//! From the text that a model wrote to the arguments that a tool gets.

mod input;
mod mend;
mod unknown;

use std::panic::{AssertUnwindSafe, catch_unwind};

use art_core::ToolCall;
use serde_json::Value;

use crate::{guard::describe_panic, registry::Registration, sanitise::excerpt};

const HINT_BYTES: usize = 1_500;

/// A JSON object within the input limits.
pub(crate) struct Arguments {
    pub(crate) value: Value,
    /// Whether it differs from what the model wrote.
    is_mended: bool,
}

impl Arguments {
    /// The error is what the model must correct.
    pub(crate) fn parse(call: &ToolCall) -> Result<Self, String> {
        input::parse(call)
    }

    /// Converts values that the tool's schema allows only one reading of, such as `"2"` for an integer. Arguments that
    /// the tool would still not take are refused.
    pub(crate) fn fit(mut self, registration: &Registration) -> Result<Self, String> {
        let Registration { tool, schema, .. } = registration;
        let mut verdict = schema.check(&self.value);
        // `2.0` is an integer to the validator, but not to a decoder.
        if (verdict.is_err() || mend::has_whole_float(&self.value))
            && let Some(mended) = mend::mend(&self.value, schema.json())
        {
            self = input::parse_mended(&mended)?;
            verdict = schema.check(&self.value);
        }
        let fault = match verdict {
            Err(fault) => unknown::describe(&self.value, schema.json()).unwrap_or(fault),
            Ok(()) => match catch_unwind(AssertUnwindSafe(|| tool.check_arguments(&self.value))) {
                Ok(Ok(())) => return Ok(self),
                Ok(Err(fault)) => fault,
                Err(panic) => return Err(describe_panic(&*panic)),
            },
        };
        let (name, parameters) = (&tool.spec().name, schema.json().to_string());
        Err(format!("Wrong arguments for `{name}`: {fault}. Its parameters are: {}", excerpt(&parameters, HINT_BYTES)))
    }

    /// Their text, unless it is the model's own.
    pub(crate) fn mended_text(&self) -> Option<String> {
        self.is_mended.then(|| self.value.to_string())
    }
}
