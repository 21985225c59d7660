//! Model parameters that both wires spell alike.

use art_core::{Error, ErrorKind, ModelParams, Reasoning, Result};
use art_http::{Choice, Choices, JsonBody};
use art_models::Model;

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

/// The name of a reasoning level. [`Model::fit`] has already turned a budget that the model does not take into one.
pub(crate) fn effort(reasoning: &Reasoning) -> Result<&'static str> {
    match reasoning {
        Reasoning::Off | Reasoning::Budget(0) => Ok("none"),
        Reasoning::Effort(effort) => Ok(effort.as_str()),
        _ => Err(Error::new(ErrorKind::Unsupported, format!("this wire cannot ask for reasoning as {reasoning:?}"))),
    }
}

const DEFAULT_CAP: Choice = Choice::new(
    "max_tokens",
    &["max_tokens", "max_new_tokens", "max_completion_tokens", "max_output_tokens"],
    "without a token cap; set `default_max_tokens` for this model",
)
.taking_room();

/// The caller's cap, or else the model's default.
pub(crate) fn token_cap(
    params: &ModelParams,
    model: &Model,
    choices: &mut Choices<'_>,
    body: &mut JsonBody<'_>,
) -> Option<u32> {
    if params.max_tokens.is_some() {
        return params.max_tokens;
    }
    let default = model.default_max_tokens?;
    choices.make(&DEFAULT_CAP, body).then_some(default)
}
