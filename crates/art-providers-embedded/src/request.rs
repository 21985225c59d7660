//! Checks a call, and reduces it to what the model can take.

use art_core::{CallOptions, Error, ErrorKind, EventKind, Message, Part, Prompt, Reasoning, Result, Role, ToolChoice};

use crate::{
    error::unsupported,
    sampler::Sampler,
    text::{StopFilter, Turn},
};

/// Ends a small model that repeats itself after a few minutes, and not when the context is full.
const DEFAULT_MAX_TOKENS: u32 = 2048;

/// How the reply is to be written.
pub(crate) struct Request {
    pub(crate) sampler: Sampler,
    pub(crate) stops: StopFilter,
    pub(crate) max_tokens: usize,
}

impl Request {
    pub(crate) fn new(options: &CallOptions) -> Result<Self> {
        let params = options.params();
        if !options.tools().is_empty() && params.tool_choice != Some(ToolChoice::None) {
            return Err(no_native_tools());
        }
        let max_tokens = match params.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) {
            0 => return Err(Error::new(ErrorKind::InvalidRequest, "max_tokens must be at least 1")),
            cap => cap as usize,
        };
        Ok(Self { sampler: Sampler::new(params)?, stops: StopFilter::new(&params.stop), max_tokens })
    }
}

pub(crate) fn turns(prompt: &Prompt) -> Result<Vec<Turn>> {
    prompt.validate()?;
    prompt.iter().map(turn).collect()
}

fn turn(message: &Message) -> Result<Turn> {
    for part in message.parts() {
        match part {
            Part::Text(_) | Part::Reasoning(_) | Part::Opaque(_) => {}
            Part::ToolCall(_) | Part::ToolResult(_) => return Err(no_native_tools()),
            _ => return Err(unsupported("the embedded model reads text only, not images or documents")),
        }
    }
    let role = match message.role() {
        Role::System => "system",
        Role::Assistant => "assistant",
        _ => "user",
    };
    Ok(Turn { role, content: message.text().into_owned() })
}

fn no_native_tools() -> Error {
    unsupported("the embedded model takes tools only through text; call it through a manager with prompted_tools on")
}

/// A warning for each option that has no effect.
pub(crate) fn warnings(options: &CallOptions) -> Vec<EventKind> {
    let params = options.params();
    let mut ignored = Vec::new();
    ignored.extend(params.reasoning.as_ref().filter(|&asked| *asked != Reasoning::Off).map(|_| "reasoning"));
    let forces_a_call = matches!(params.tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_)));
    ignored.extend(forces_a_call.then_some("tool_choice"));
    ignored.extend(options.output_schema().map(|_| "output_schema"));
    ignored.extend(params.provider_tools.first().map(|_| "provider_tools"));
    ignored.extend(params.extra.keys().map(String::as_str));
    ignored.iter().map(|name| EventKind::warning(format!("the embedded model ignores `{name}`"))).collect()
}
