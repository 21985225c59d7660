//! Checks a call, and reduces it to what the model can take.

use art_core::{
    CallOptions, Error, ErrorKind, EventKind, Message, Part, Prompt, Reasoning, Result, Role, Schema, ToolChoice,
    ToolResult, ToolSpec,
};
use serde_json::Value;

use crate::{
    coach::{self, Coach},
    error::unsupported,
    sampler::Sampler,
    text::{Call, Conversation, StopFilter, Turn},
};

/// Ends a small model that repeats itself after a few minutes, and not when the context is full.
const DEFAULT_MAX_TOKENS: u32 = 2048;

/// What a model's chat template can express.
#[derive(Clone, Copy)]
pub(crate) struct Abilities {
    pub(crate) takes_tools: bool,
    pub(crate) has_thinking_switch: bool,
}

/// How the reply is to be written.
pub(crate) struct Request {
    pub(crate) sampler: Sampler,
    pub(crate) stops: StopFilter,
    pub(crate) max_tokens: usize,
    pub(crate) form: Form,
    pub(crate) coach: Coach,
}

/// What the reply may consist of.
pub(crate) struct Form {
    pub(crate) thinks: bool,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) must_call: bool,
    pub(crate) schema: Option<Schema>,
}

impl Request {
    pub(crate) fn new(prompt: &Prompt, options: &CallOptions, abilities: Abilities) -> Result<Self> {
        let params = options.params();
        let max_tokens = match params.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) {
            0 => return Err(Error::new(ErrorKind::InvalidRequest, "max_tokens must be at least 1")),
            cap => cap as usize,
        };
        let mut tools = offered_tools(options)?;
        tools.iter_mut().for_each(|tool| put_required_first(&mut tool.parameters));
        if !tools.is_empty() && !abilities.takes_tools {
            return Err(no_native_tools());
        }
        let form = Form {
            thinks: abilities.has_thinking_switch && asks_for_reasoning(options),
            must_call: !tools.is_empty() && forces_a_call(options),
            tools,
            schema: options.output_schema().cloned(),
        };
        let is_plain_reply = !form.thinks && form.schema.is_none();
        let coach = if is_plain_reply { Coach::new(prompt, &form.tools) } else { Coach::default() };
        Ok(Self { sampler: Sampler::new(params)?, stops: StopFilter::new(&params.stop), max_tokens, form, coach })
    }
}

fn offered_tools(options: &CallOptions) -> Result<Vec<ToolSpec>> {
    match &options.params().tool_choice {
        Some(ToolChoice::None) => Ok(Vec::new()),
        Some(ToolChoice::Tool(name)) if !options.tools().is_empty() => {
            let missing = || format!("the tool choice names `{name}`, which is not among the tools on offer");
            let tool = options.tools().find(name).ok_or_else(|| Error::new(ErrorKind::InvalidRequest, missing()))?;
            Ok(vec![tool.clone()])
        }
        _ => Ok(options.tools().iter().cloned().collect()),
    }
}

/// A small model fills in whichever arguments it is shown first. Without `preserve_order` the keys stay sorted.
fn put_required_first(schema: &mut Value) {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        let mut entries: Vec<_> = std::mem::take(properties).into_iter().collect();
        entries.sort_by_key(|(name, _)| !required.iter().any(|needed| needed == name));
        properties.extend(entries);
    }
}

fn asks_for_reasoning(options: &CallOptions) -> bool {
    options.params().reasoning.as_ref().is_some_and(|asked| *asked != Reasoning::Off)
}

fn forces_a_call(options: &CallOptions) -> bool {
    matches!(options.params().tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_)))
}

pub(crate) fn conversation(prompt: &Prompt, form: &Form, abilities: Abilities) -> Result<Conversation> {
    prompt.validate()?;
    let mut turns = Vec::new();
    for message in prompt.iter() {
        check_parts(message, abilities)?;
        match message.role() {
            Role::System => turns.push(Turn::new("system", message.text())),
            Role::Assistant => turns.push(assistant_turn(message)),
            Role::Tool => turns.extend(message.tool_results().map(result_turn)),
            _ => turns.push(Turn::new("user", message.text())),
        }
    }
    let mut conversation = Conversation::new(turns).with_tools(&coach::listing(&form.tools));
    conversation.thinks = form.thinks;
    if let Some(schema) = &form.schema {
        conversation.instruct(&format!("Your final answer must be only JSON that fits this schema: {}", schema.json()));
    }
    Ok(conversation)
}

fn check_parts(message: &Message, abilities: Abilities) -> Result<()> {
    for part in message.parts() {
        match part {
            Part::Text(_) | Part::Reasoning(_) | Part::Opaque(_) => {}
            Part::ToolCall(_) | Part::ToolResult(_) if abilities.takes_tools => {}
            Part::ToolCall(_) | Part::ToolResult(_) => return Err(no_native_tools()),
            _ => return Err(unsupported("the embedded model reads text only, not images or documents")),
        }
    }
    Ok(())
}

fn assistant_turn(message: &Message) -> Turn {
    let calls =
        message.tool_calls().map(|call| Call { name: call.name().into(), arguments: call.wire_arguments().into() });
    Turn { calls: calls.collect(), ..Turn::new("assistant", message.text()) }
}

fn result_turn(result: &ToolResult) -> Turn {
    let mark = if result.is_error { "Error: " } else { "" };
    Turn::new("tool", format!("{mark}{}", result.content))
}

fn no_native_tools() -> Error {
    unsupported("this embedded model takes tools only through text; call it through a manager with prompted_tools on")
}

/// A warning for each option that has no effect.
pub(crate) fn warnings(options: &CallOptions, form: &Form) -> Vec<EventKind> {
    let params = options.params();
    let mut ignored = Vec::new();
    if asks_for_reasoning(options) && !form.thinks {
        ignored.push("reasoning");
    }
    if forces_a_call(options) && !form.must_call {
        ignored.push("tool_choice");
    }
    if !params.provider_tools.is_empty() {
        ignored.push("provider_tools");
    }
    ignored.extend(params.extra.keys().map(String::as_str));
    ignored.iter().map(|name| EventKind::warning(format!("the embedded model ignores `{name}`"))).collect()
}
