//! The body of a request to `/v1/messages`.

use std::sync::Arc;

use art_core::{CallOptions, EncodingKey, Message, ModelParams, Prompt, Result, ToolChoice};
use art_http::{
    JsonBody,
    conversation::{schema_instruction, wire_tool_choice},
    to_json,
};
use serde::Deserialize;
use serde_json::{Map, json};

use crate::{generation::Generation, output_schema::enforceable, thinking::Thinking, tools::definition};

#[derive(Debug)]
pub(crate) struct Encoder {
    pub(crate) provider: Arc<str>,
    pub(crate) model: String,
    pub(crate) generation: Generation,
    pub(crate) key: EncodingKey,
    pub(crate) prompt_cache: PromptCache,
    pub(crate) default_max_tokens: u32,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) enum PromptCache {
    #[default]
    #[serde(rename = "off")]
    Off,
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
}

impl PromptCache {
    /// The value of `cache_control`, as JSON.
    pub(crate) fn control(self) -> Option<&'static [u8]> {
        match self {
            Self::Off => None,
            Self::FiveMinutes => Some(br#"{"type":"ephemeral"}"#),
            Self::OneHour => Some(br#"{"type":"ephemeral","ttl":"1h"}"#),
        }
    }
}

impl Encoder {
    pub(crate) fn body<'a>(&self, prompt: &Prompt, options: &'a CallOptions) -> Result<JsonBody<'a>> {
        let params = options.params();
        let mut body = JsonBody::new(&params.extra);
        let choice = wire_tool_choice(options)?;
        let thinking = Thinking::new(params, self.generation, &mut body)?;
        let thinking = thinking.unless_mid_turn(prompt, &self.provider, &mut body);

        body.field("model", &self.model)?;
        let default_cap = self.default_max_tokens.saturating_add(thinking.budget());
        body.field("max_tokens", &params.max_tokens.unwrap_or(default_cap))?;
        body.field("stream", &options.stream())?;
        body.optional("thinking", thinking.config())?;
        self.write_sampling(&mut body, params, thinking)?;
        // At the top level the marker moves to the end of the history by itself, so no encoded message changes.
        if let Some(control) = self.prompt_cache.control() {
            body.raw("cache_control", control)?;
        }
        let instruction = self.write_output_config(&mut body, options, thinking)?;
        self.write_tools(&mut body, options, choice)?;
        self.write_system(&mut body, prompt, instruction.as_ref())?;
        self.write_messages(&mut body, prompt)?;
        Ok(body)
    }

    fn write_tools(&self, body: &mut JsonBody<'_>, options: &CallOptions, choice: Option<ToolChoice>) -> Result<()> {
        let tools = options.tools();
        if !tools.is_empty() {
            let encode = || to_json(&tools.iter().map(definition).collect::<Vec<_>>());
            body.raw("tools", &tools.encoded(self.key, encode)?)?;
        }
        let choice = match choice {
            None => return Ok(()),
            Some(ToolChoice::Auto) => json!({ "type": "auto" }),
            Some(ToolChoice::None) => json!({ "type": "none" }),
            Some(ToolChoice::Required) => json!({ "type": "any" }),
            Some(ToolChoice::Tool(name)) => json!({ "type": "tool", "name": name }),
            Some(other) => {
                body.warn(format!("Anthropic has no tool choice {other:?}; the model decides"));
                return Ok(());
            }
        };
        body.field("tool_choice", &choice)
    }

    fn write_sampling(&self, body: &mut JsonBody<'_>, params: &ModelParams, thinking: Thinking) -> Result<()> {
        for (name, value) in [("temperature", params.temperature), ("top_p", params.top_p)] {
            match value {
                None => {}
                Some(_) if self.generation.is_adaptive_only() => {
                    body.warn(format!("this model takes no {name}; none was sent"));
                }
                Some(_) if thinking.is_on() => {
                    body.warn(format!("Anthropic takes no {name} with reasoning; none was sent"));
                }
                Some(value) => body.field(name, &value)?,
            }
        }
        if params.seed.is_some() {
            body.warn("Anthropic takes no seed; none was sent");
        }
        body.optional("stop_sequences", Some(&params.stop).filter(|stop| !stop.is_empty()))
    }

    /// Returns the system message that asks for a schema which the API cannot enforce.
    fn write_output_config(
        &self,
        body: &mut JsonBody<'_>,
        options: &CallOptions,
        thinking: Thinking,
    ) -> Result<Option<Message>> {
        let (mut config, mut instruction) = (Map::new(), None);
        if let Some(effort) = thinking.effort() {
            config.insert("effort".into(), effort.into());
        }
        if let Some(schema) = options.output_schema() {
            if let Some(schema) = enforceable(schema.json()).filter(|_| self.generation.has_structured_outputs()) {
                config.insert("format".into(), json!({ "type": "json_schema", "schema": schema }));
            } else {
                body.warn("this model cannot enforce the output schema, so the prompt asks for it");
                instruction = Some(Message::system(schema_instruction(schema)));
            }
        }
        body.optional("output_config", Some(config).filter(|config| !config.is_empty()))?;
        Ok(instruction)
    }
}
