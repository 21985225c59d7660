//! The tool call that a host refused to pass on.

use std::{error::Error as StdError, fmt, sync::Arc};

use art_core::Error;

/// Its text has not passed the redactor, so it does not print.
pub(super) struct FailedGeneration(pub(super) String);

/// What the model wrote, if `error` is a host's refusal of the model's own tool call, as Groq's `tool_use_failed` is.
pub fn failed_generation(error: &Error) -> Option<&str> {
    let source = error.source()?;
    let source = source.downcast_ref::<Arc<dyn StdError + Send + Sync>>().map_or(source, |shared| shared.as_ref());
    Some(&source.downcast_ref::<FailedGeneration>()?.0)
}

impl fmt::Display for FailedGeneration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the host refused what the model wrote")
    }
}

impl fmt::Debug for FailedGeneration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FailedGeneration(..)")
    }
}

impl StdError for FailedGeneration {}
