//! Model parameters that both wires spell alike.

use art_core::{Error, ErrorKind, ModelParams, Reasoning, Result};
use art_http::JsonBody;

pub(crate) fn write_sampling(body: &mut JsonBody<'_>, params: &ModelParams) -> Result<()> {
    for (name, value) in [("temperature", params.temperature), ("top_p", params.top_p)] {
        // JSON would carry these as `null`, which means the default.
        if let Some(value) = value.filter(|value| !value.is_finite()) {
            return Err(Error::new(ErrorKind::InvalidRequest, format!("{name} must be a finite number, not {value}")));
        }
        body.optional(name, value)?;
    }
    Ok(())
}

/// The name of a reasoning level. A budget becomes the nearest level, with a warning.
pub(crate) fn effort(reasoning: &Reasoning, body: &mut JsonBody<'_>) -> Result<&'static str> {
    match reasoning {
        Reasoning::Off | Reasoning::Budget(0) => Ok("none"),
        Reasoning::Effort(effort) => Ok(effort.as_str()),
        Reasoning::Budget(tokens) => {
            let level = match tokens {
                ..=2048 => "low",
                2049..=8192 => "medium",
                _ => "high",
            };
            body.warn(format!("this provider takes no reasoning budget; effort `{level}` is sent for {tokens} tokens"));
            Ok(level)
        }
        _ => Err(Error::new(ErrorKind::Unsupported, format!("this wire cannot ask for reasoning as {reasoning:?}"))),
    }
}
