//! Writes the request's body.

use art_core::{CallOptions, ModelParams, Prompt, Reasoning, Result};
use art_http::JsonBody;
use serde_json::json;

use super::{ChatAdapter, MaxTokensField, ReasoningForm, SeedField};
use crate::shared::{OutputRequest, effort, write_sampling};

impl ChatAdapter {
    pub(super) fn request<'a>(&self, prompt: &Prompt, options: &'a CallOptions) -> Result<JsonBody<'a>> {
        let mut body = JsonBody::new(&options.params().extra);
        body.field("model", self.config.model_id())?;
        body.field("stream", &options.stream())?;
        if options.stream() && self.quirks.stream_usage {
            body.raw("stream_options", br#"{"include_usage":true}"#)?;
        }
        self.write_params(&mut body, options.params())?;
        let output =
            OutputRequest::new(options.output_schema(), self.quirks.output_form, self.quirks.strict, &mut body);
        if let Some(schema) = output.schema {
            body.field("response_format", &json!({ "type": "json_schema", "json_schema": schema }))?;
        } else if output.json_mode {
            body.field("response_format", &json!({ "type": "json_object" }))?;
        }
        self.tools.write(&mut body, options)?;
        body.list("messages", &self.messages(prompt, output.instruction)?)?;
        Ok(body)
    }

    fn write_params(&self, body: &mut JsonBody<'_>, params: &ModelParams) -> Result<()> {
        let max_tokens = match self.quirks.max_tokens_field {
            MaxTokensField::MaxTokens => "max_tokens",
            MaxTokensField::MaxCompletionTokens => "max_completion_tokens",
        };
        let seed = match self.quirks.seed_field {
            SeedField::Seed => "seed",
            SeedField::RandomSeed => "random_seed",
        };
        write_sampling(body, params)?;
        body.optional(max_tokens, params.max_tokens)?;
        body.optional(seed, params.seed)?;
        body.optional("stop", Some(&params.stop).filter(|stop| !stop.is_empty()))?;
        params.reasoning.as_ref().map_or(Ok(()), |reasoning| self.write_reasoning(body, reasoning))
    }

    fn write_reasoning(&self, body: &mut JsonBody<'_>, reasoning: &Reasoning) -> Result<()> {
        if let (ReasoningForm::Object, Reasoning::Budget(tokens @ 1..)) = (self.quirks.reasoning_form, reasoning) {
            return body.field("reasoning", &json!({ "max_tokens": tokens }));
        }
        let effort = effort(reasoning, body)?;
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
