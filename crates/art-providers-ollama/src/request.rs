//! The body of a request to `/api/chat`.

use std::{borrow::Cow, sync::Arc};

use art_core::{CallOptions, EncodingKey, Message, ModelParams, Prompt, Reasoning, Result, Role, ToolChoice, ToolSet};
use art_http::{
    JsonBody,
    conversation::{in_call_order, schema_instruction, warn_of_names, wire_tool_choice},
    shared::provider_tool_definitions,
    to_json,
};
use serde::{Deserialize, Serialize};

use crate::{messages, tools::definition};

#[derive(Debug)]
pub(crate) struct Encoder {
    pub(crate) provider: Arc<str>,
    pub(crate) model: String,
    pub(crate) key: EncodingKey,
    pub(crate) default_max_tokens: Option<u32>,
    pub(crate) keep_alive: Option<KeepAlive>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "keep_alive must be seconds, or a duration such as \"10m\"")]
pub(crate) enum KeepAlive {
    Seconds(i64),
    Duration(String),
}

#[derive(Serialize)]
struct ModelOptions<'a> {
    num_ctx: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    stop: &'a [String],
}

impl Encoder {
    /// All but the [options](Self::write_options), so that a request which cannot be written loads no model.
    pub(crate) fn body<'a>(&self, prompt: &Prompt, options: &'a CallOptions) -> Result<JsonBody<'a>> {
        let mut body = JsonBody::new(&options.params().extra);
        body.field("model", &self.model)?;
        body.field("stream", &options.stream())?;
        body.field("truncate", &false)?;
        body.field("shift", &false)?;
        body.optional("keep_alive", self.keep_alive.as_ref())?;
        write_think(&mut body, options.params().reasoning.as_ref())?;

        if !provider_tool_definitions(&mut body, options, &self.provider, |_| None).is_empty() {
            body.warn("Ollama runs no tools of its own; none was offered");
        }
        let has_tools = self.write_tools(&mut body, options)?;
        let mut instruction = None;
        match options.output_schema() {
            Some(schema) if has_tools => {
                body.warn("an enforced output schema keeps Ollama from calling tools, so the prompt asks for it");
                instruction = Some(Message::system(schema_instruction(schema)));
            }
            schema => body.optional("format", schema.map(|schema| schema.json()))?,
        }
        self.write_messages(&mut body, prompt, instruction.as_ref())?;
        Ok(body)
    }

    pub(crate) fn write_options(&self, body: &mut JsonBody<'_>, params: &ModelParams, num_ctx: u32) -> Result<()> {
        let ModelParams { temperature, top_p, max_tokens, seed, ref stop, .. } = *params;
        let num_predict = max_tokens.or(self.default_max_tokens);
        body.field("options", &ModelOptions { num_ctx, num_predict, temperature, top_p, seed, stop })
    }

    /// Whether any tool is offered.
    fn write_tools(&self, body: &mut JsonBody<'_>, options: &CallOptions) -> Result<bool> {
        let tools: Cow<'_, ToolSet> = match wire_tool_choice(options)? {
            Some(ToolChoice::None) => return Ok(false),
            None | Some(ToolChoice::Auto) => Cow::Borrowed(options.tools()),
            Some(ToolChoice::Tool(name)) => {
                body.warn(format!("Ollama cannot force a tool call; `{name}` is offered alone, and the model decides"));
                Cow::Owned(options.tools().iter().filter(|spec| spec.wire_name() == name).cloned().collect())
            }
            Some(_) => {
                body.warn("Ollama cannot force a tool call; the model decides");
                Cow::Borrowed(options.tools())
            }
        };
        if !tools.is_empty() {
            let encode = || to_json(&tools.iter().map(definition).collect::<Vec<_>>());
            body.raw("tools", &tools.encoded(self.key, encode)?)?;
        }
        Ok(!tools.is_empty())
    }

    /// The server joins neighbouring system messages itself, so `instruction` just follows the first ones.
    fn write_messages(&self, body: &mut JsonBody<'_>, prompt: &Prompt, instruction: Option<&Message>) -> Result<()> {
        warn_of_names(body, prompt);
        let ordered = in_call_order(prompt);
        let (system, rest) = ordered.split_at(ordered.iter().take_while(|it| it.role() == Role::System).count());
        let mut pieces = Vec::with_capacity(ordered.len() + 1);
        for message in system.iter().chain(instruction) {
            pieces.push(self.encoded(message)?);
        }
        for run in rest.chunk_by(|a, b| a.role() == Role::Assistant && b.role() == Role::Assistant) {
            pieces.push(match run {
                [message] => self.encoded(message)?,
                several => messages::encode(&joined(several), &self.provider)?.into(),
            });
        }
        if pieces.iter().all(|piece| piece.is_empty()) {
            // The server would take that for a request to load the model.
            return Prompt::new().validate();
        }
        body.list("messages", &pieces)
    }

    fn encoded<'m>(&self, message: &'m Message) -> Result<Cow<'m, [u8]>> {
        message.encoded(self.key, || messages::encode(message, &self.provider))
    }
}

/// Of neighbouring assistant messages the server would join only the text, and lose the later ones' calls.
fn joined(messages: &[Message]) -> Message {
    Message::new(Role::Assistant, messages.iter().flat_map(Message::parts).cloned())
}

/// A model that cannot think refuses `think`, so it is sent only when asked for.
fn write_think(body: &mut JsonBody<'_>, reasoning: Option<&Reasoning>) -> Result<()> {
    match reasoning {
        None => Ok(()),
        Some(Reasoning::Off | Reasoning::Budget(0)) => body.field("think", &false),
        Some(Reasoning::Effort(effort)) => body.field("think", effort.as_str()),
        Some(_) => {
            body.warn("Ollama takes no reasoning budget; thinking is on, without a limit of its own");
            body.field("think", &true)
        }
    }
}
