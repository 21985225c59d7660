//! Writes the request's body.

use art_core::{CallOptions, ModelParams, Prompt, Result};
use art_http::{Choice, Choices, JsonBody, to_json};
use serde_json::json;

use super::ResponsesAdapter;
use crate::shared::{OutputRequest, effort, token_cap, write_sampling};

const ENCRYPTED_REASONING: Choice = Choice::new(
    "include",
    &["encrypted_content", "encrypted content is not supported", "'include", "`include", "\"include", ": include"],
    "without asking for encrypted reasoning; `encrypted_reasoning = false` saves the first try",
);

impl ResponsesAdapter {
    pub(super) fn request<'a>(
        &self,
        prompt: &Prompt,
        options: &'a CallOptions,
        choices: &mut Choices<'_>,
    ) -> Result<JsonBody<'a>> {
        let mut body = JsonBody::new(&options.params().extra);
        body.field("model", self.config.model_id())?;
        body.field("stream", &options.stream())?;
        body.field("store", &false)?;
        if self.settings.encrypted_reasoning && choices.make(&ENCRYPTED_REASONING, &mut body) {
            body.field("include", &["reasoning.encrypted_content"])?;
        }
        let cap = token_cap(options.params(), &self.model, choices, &mut body);
        body.optional("max_output_tokens", cap)?;
        write_params(&mut body, options.params())?;
        self.tools.write(&mut body, options)?;

        let output =
            OutputRequest::new(options.output_schema(), self.settings.output_form, self.settings.strict, &mut body);
        if let Some(mut format) = output.schema {
            format["type"] = "json_schema".into();
            body.field("text", &json!({ "format": format }))?;
        } else if output.json_mode {
            body.field("text", &json!({ "format": { "type": "json_object" } }))?;
        }
        let mut input = Vec::with_capacity(prompt.len() + 1);
        if let Some(instruction) = output.instruction {
            input.push(to_json(&json!({ "role": "system", "content": instruction }))?.into());
        }
        for message in prompt.iter() {
            input.push(message.encoded(self.key, || self.encode(message))?);
        }
        body.list("input", &input)?;
        Ok(body)
    }
}

fn write_params(body: &mut JsonBody<'_>, params: &ModelParams) -> Result<()> {
    write_sampling(body, params)?;
    if let Some(reasoning) = &params.reasoning {
        let effort = effort(reasoning)?;
        body.field("reasoning", &json!({ "effort": effort }))?;
    }
    if params.seed.is_some() {
        body.warn("the Responses API takes no seed, so it is not sent");
    }
    if !params.stop.is_empty() {
        body.warn("the Responses API takes no stop sequences, so they are not sent");
    }
    Ok(())
}
