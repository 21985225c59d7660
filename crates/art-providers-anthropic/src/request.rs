//! The body of a request to `/v1/messages`.

use std::{borrow::Cow, sync::Arc};

use art_core::{CallOptions, EncodingKey, Message, ModelParams, Prompt, Result, ToolChoice};
use art_http::{
    Choices, JsonBody,
    conversation::{schema_instruction, wire_tool_choice},
    shared::{enforceable, provider_tool_definitions, write_tools},
    to_json,
};
use art_models::{Model, PromptCache, thinking::Thinking};
use serde_json::{Map, json};

use crate::{
    choices::{CACHE, CAP, DROP_STALE_THINKING, EARLIER_PROVIDER_TOOLS, EARLIER_THINKING, SAFE_CAP},
    provider_tools::{provider_tool, without_provider_tools, without_unpaired},
    thinking::{has_thinking, is_thinking, without_thinking},
    tools::definition,
};

const VERTEX_VERSION: &str = "vertex-2023-10-16";

#[derive(Debug)]
pub(crate) struct Encoder {
    pub(crate) provider: Arc<str>,
    /// `None` on Vertex AI, where the URL names the model.
    pub(crate) model_id: Option<String>,
    pub(crate) model: Model,
    pub(crate) key: EncodingKey,
    pub(crate) prompt_cache: PromptCache,
}

pub(crate) struct Request<'a> {
    pub(crate) body: JsonBody<'a>,
    /// Such a request needs the beta header.
    pub(crate) drops_stale_thinking: bool,
}

impl Encoder {
    /// `options` have been fitted to the model.
    pub(crate) fn request<'a>(
        &self,
        prompt: &Prompt,
        options: &'a CallOptions,
        choices: &mut Choices<'_>,
    ) -> Result<Request<'a>> {
        let params = options.params();
        let mut body = JsonBody::new(&params.extra);
        let choice = wire_tool_choice(options)?;
        let prompt = &*self.sendable(prompt, choices, &mut body);
        let mut thinking = Thinking::new(params, &self.model)?;
        let has_signed_thinking =
            |message: &Message| message.parts().iter().any(|part| is_thinking(part, &self.provider));
        if let Some(warning) = thinking.stop_if_mid_turn(prompt, has_signed_thinking) {
            body.warn(warning);
        }
        let drops_stale_thinking = self.model.binds_thinking
            && thinking.is_adaptive(&self.model)
            && params.extra.get("thinking").is_none()
            && choices.make(&DROP_STALE_THINKING, &mut body);

        match &self.model_id {
            Some(model_id) => body.field("model", model_id)?,
            None => body.field("anthropic_version", VERTEX_VERSION)?,
        }
        let cap = self.token_cap(params, thinking, choices, &mut body);
        body.field("max_tokens", &cap)?;
        body.field("stream", &options.stream())?;
        body.optional("thinking", thinking.config(&self.model, drops_stale_thinking))?;
        write_sampling(&mut body, params)?;
        let is_asked_for = self.prompt_cache != PromptCache::Auto;
        let cache = self.prompt_cache.control(options).filter(|_| is_asked_for || choices.make(&CACHE, &mut body));
        // At the top level the marker moves to the end of the history by itself, so no encoded message changes.
        if let Some(control) = cache {
            body.raw("cache_control", control.as_bytes())?;
        }
        let instruction = self.write_output_config(&mut body, options, thinking)?;
        self.write_tools(&mut body, options, choice)?;
        self.write_system(&mut body, prompt, instruction.as_ref(), cache)?;
        self.write_messages(&mut body, prompt)?;
        Ok(Request { body, drops_stale_thinking })
    }

    /// The prompt without the earlier thinking and tool work that the provider would refuse, or just has.
    fn sendable<'p>(&self, prompt: &'p Prompt, choices: &mut Choices<'_>, body: &mut JsonBody<'_>) -> Cow<'p, Prompt> {
        let prompt = if choices.make(&EARLIER_PROVIDER_TOOLS, body) {
            without_unpaired(prompt, &self.provider)
        } else {
            Cow::Owned(without_provider_tools(prompt, &self.provider))
        };
        if has_thinking(&prompt, &self.provider) && !choices.make(&EARLIER_THINKING, body) {
            return Cow::Owned(without_thinking(&prompt, &self.provider));
        }
        prompt
    }

    fn token_cap(
        &self,
        params: &ModelParams,
        thinking: Thinking,
        choices: &mut Choices<'_>,
        body: &mut JsonBody<'_>,
    ) -> u32 {
        let most = self.model.max_output_tokens.unwrap_or(u32::MAX);
        let Some(asked) = params.max_tokens else {
            let default = self.model.default_max_tokens.filter(|cap| *cap <= SAFE_CAP || choices.make(&CAP, body));
            return default.unwrap_or(SAFE_CAP).saturating_add(thinking.budget()).min(most);
        };
        if asked > most {
            body.warn(format!("this model writes at most {most} tokens; that cap was sent instead of {asked}"));
        }
        asked.min(most)
    }

    fn write_tools(&self, body: &mut JsonBody<'_>, options: &CallOptions, choice: Option<ToolChoice>) -> Result<()> {
        let tools = options.tools();
        let encode = || to_json(&tools.iter().map(definition).collect::<Vec<_>>());
        let functions = (!tools.is_empty()).then(|| tools.encoded(self.key, encode)).transpose()?;
        let provider_tools = provider_tool_definitions(body, options, &self.provider, provider_tool);
        write_tools(body, functions.as_deref(), &provider_tools)?;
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

    /// Returns the system message that asks for a schema which the API cannot enforce.
    fn write_output_config(
        &self,
        body: &mut JsonBody<'_>,
        options: &CallOptions,
        thinking: Thinking,
    ) -> Result<Option<Message>> {
        let mut config = Map::new();
        let mut instruction = None;
        if let Some(effort) = thinking.effort() {
            config.insert("effort".into(), effort.into());
        }
        if let Some(schema) = options.output_schema() {
            if let Some(schema) = enforceable(schema.json()).filter(|_| self.model.takes_output_schema) {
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

fn write_sampling(body: &mut JsonBody<'_>, params: &ModelParams) -> Result<()> {
    body.optional("temperature", params.temperature)?;
    body.optional("top_p", params.top_p)?;
    if params.seed.is_some() {
        body.warn("Anthropic takes no seed; none was sent");
    }
    body.optional("stop_sequences", Some(&params.stop).filter(|stop| !stop.is_empty()))
}
