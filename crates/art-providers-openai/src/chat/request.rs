//! Writes the request's body.

use art_core::{CallOptions, ModelParams, Prompt, ProviderTool, Reasoning, Result};
use art_http::{Choice, Choices, JsonBody, shared::provider_tool_definitions};
use art_models::{Host, PromptCache};
use serde_json::{Value, json};

use super::{ChatAdapter, MaxTokensField, ReasoningForm, SeedField, cache};
use crate::shared::{OutputRequest, effort, token_cap, write_sampling};

const SEARCH_OPTIONS: &str = "web_search_options";
const STREAM_USAGE: Choice = Choice::new(
    "stream_options",
    &["stream_options", "include_usage"],
    "without asking for token counts; `stream_usage = false` saves the first try",
);
const CAP_NAME: Choice = Choice::new(
    "max_tokens",
    &["max_completion_tokens"],
    "with the token cap under its other name; the `max_tokens_field` setting saves the first try",
);
const CACHE: Choice = Choice::new(
    "messages",
    &["cache_control", "caching"],
    "without caching; `prompt_cache = \"off\"` saves the first try",
);

impl ChatAdapter {
    /// `options` have been fitted to the model.
    pub(super) fn request<'a>(
        &self,
        prompt: &Prompt,
        options: &'a CallOptions,
        choices: &mut Choices<'_>,
    ) -> Result<JsonBody<'a>> {
        let mut body = JsonBody::new(&options.params().extra);
        body.field("model", self.config.model_id())?;
        body.field("stream", &options.stream())?;
        if options.stream() && self.quirks.stream_usage && choices.make(&STREAM_USAGE, &mut body) {
            body.raw("stream_options", br#"{"include_usage":true}"#)?;
        }
        self.write_cap(&mut body, options.params(), choices)?;
        self.write_params(&mut body, options.params())?;
        let output =
            OutputRequest::new(options.output_schema(), self.quirks.output_form, self.quirks.strict, &mut body);
        if let Some(schema) = output.schema {
            body.field("response_format", &json!({ "type": "json_schema", "json_schema": schema }))?;
        } else if output.json_mode {
            body.field("response_format", &json!({ "type": "json_object" }))?;
        }
        self.write_tools(&mut body, options)?;
        let mut messages = self.messages(prompt, output.instruction)?;
        if let Some(control) = self.quirks.prompt_cache.control(options) {
            let is_asked_for = self.quirks.prompt_cache != PromptCache::Auto;
            if is_asked_for || self.model.caches_on_request && choices.make(&CACHE, &mut body) {
                cache::mark(&mut messages, control)?;
            }
        }
        body.list("messages", &messages)?;
        Ok(body)
    }

    fn write_tools(&self, body: &mut JsonBody<'_>, options: &CallOptions) -> Result<()> {
        let mut provider_tools =
            provider_tool_definitions(body, options, self.config.provider_name(), |tool| self.provider_tool(tool));
        // OpenAI's search is a field of the request, and no item of `tools`.
        if let Some(at) = provider_tools.iter().position(|tool| tool.get(SEARCH_OPTIONS).is_some()) {
            body.field(SEARCH_OPTIONS, &provider_tools.remove(at)[SEARCH_OPTIONS])?;
        }
        self.tools.write(body, options, &provider_tools)
    }

    fn provider_tool(&self, tool: &ProviderTool) -> Option<Value> {
        let model = self.config.model_id();
        Some(match (self.host, tool) {
            (Host::OpenAiChat, ProviderTool::WebSearch) if model.contains("search") => json!({ SEARCH_OPTIONS: {} }),
            (Host::OpenRouter, ProviderTool::WebSearch) => json!({ "type": "openrouter:web_search" }),
            (Host::Groq, ProviderTool::WebSearch) if model.contains("gpt-oss") => json!({ "type": "browser_search" }),
            (Host::Groq, ProviderTool::CodeExecution) if model.contains("gpt-oss") => {
                json!({ "type": "code_interpreter" })
            }
            _ => return None,
        })
    }

    fn write_cap(&self, body: &mut JsonBody<'_>, params: &ModelParams, choices: &mut Choices<'_>) -> Result<()> {
        let Some(cap) = token_cap(params, &self.model, choices, body) else { return Ok(()) };
        let (usual, other) = match self.quirks.max_tokens_field {
            MaxTokensField::MaxTokens => ("max_tokens", "max_completion_tokens"),
            MaxTokensField::MaxCompletionTokens => ("max_completion_tokens", "max_tokens"),
        };
        let is_set = self.config.options().settings.contains_key("max_tokens_field");
        let name = if is_set || choices.make(&CAP_NAME, body) { usual } else { other };
        body.field(name, &cap)
    }

    fn write_params(&self, body: &mut JsonBody<'_>, params: &ModelParams) -> Result<()> {
        let seed = match self.quirks.seed_field {
            SeedField::Seed => "seed",
            SeedField::RandomSeed => "random_seed",
        };
        write_sampling(body, params)?;
        body.optional(seed, params.seed)?;
        body.optional("stop", Some(&params.stop).filter(|stop| !stop.is_empty()))?;
        if let Some(reasoning) = &params.reasoning {
            self.write_reasoning(body, reasoning)?;
        }
        Ok(())
    }

    fn write_reasoning(&self, body: &mut JsonBody<'_>, reasoning: &Reasoning) -> Result<()> {
        if let (ReasoningForm::Object, Reasoning::Budget(tokens @ 1..)) = (self.quirks.reasoning_form, reasoning) {
            return body.field("reasoning", &json!({ "max_tokens": tokens }));
        }
        let effort = effort(reasoning)?;
        let is_on = effort != "none";
        match self.quirks.reasoning_form {
            ReasoningForm::Effort => return body.field("reasoning_effort", effort),
            ReasoningForm::Object => return body.field("reasoning", &json!({ "effort": effort })),
            ReasoningForm::Thinking => {
                body.field("thinking", &json!({ "type": if is_on { "enabled" } else { "disabled" } }))?
            }
            ReasoningForm::Template => body.field("chat_template_kwargs", &json!({ "enable_thinking": is_on }))?,
        }
        body.optional("reasoning_effort", is_on.then_some(effort))
    }
}
