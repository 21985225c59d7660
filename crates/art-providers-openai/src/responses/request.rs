//! Writes the request's body.

use art_core::{CallOptions, ModelParams, Prompt, ProviderTool, Result};
use art_http::{Choice, Choices, JsonBody, shared::provider_tool_definitions, to_json};
use serde_json::{Value, json};

use super::ResponsesAdapter;
use crate::shared::{OutputRequest, effort, token_cap, write_sampling};

const ENCRYPTED_REASONING: Choice = Choice::new(
    "include",
    &["encrypted_content", "encrypted content is not supported", "'include", "`include", "\"include", ": include"],
    "without asking for encrypted reasoning; `encrypted_reasoning = false` saves the first try",
);
const CODE_OUTPUTS: Choice = Choice::new(
    "include",
    &["code_interpreter_call.outputs"],
    "without asking for the output of the code that it runs",
);
const EARLIER_PROVIDER_TOOLS: Choice = Choice::new(
    "input",
    &["container_id", "container is expired", "container has expired", "code_interpreter_call'", "web_search_call'"],
    "without the earlier work of the provider's own tools",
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
        let provider_tools = provider_tool_definitions(&mut body, options, self.config.provider_name(), provider_tool);
        let mut include = Vec::new();
        if self.settings.encrypted_reasoning && choices.make(&ENCRYPTED_REASONING, &mut body) {
            include.push("reasoning.encrypted_content");
        }
        // The provider stores nothing, so later calls know only what the history keeps.
        if provider_tools.iter().any(|tool| tool["type"] == "code_interpreter")
            && choices.make(&CODE_OUTPUTS, &mut body)
        {
            include.push("code_interpreter_call.outputs");
        }
        body.optional("include", Some(include).filter(|include| !include.is_empty()))?;
        let cap = token_cap(options.params(), &self.model, choices, &mut body);
        body.optional("max_output_tokens", cap)?;
        write_params(&mut body, options.params())?;
        self.tools.write(&mut body, options, &provider_tools)?;

        let output =
            OutputRequest::new(options.output_schema(), self.settings.output_form, self.settings.strict, &mut body);
        if let Some(mut format) = output.schema {
            format["type"] = "json_schema".into();
            body.field("text", &json!({ "format": format }))?;
        } else if output.json_mode {
            body.field("text", &json!({ "format": { "type": "json_object" } }))?;
        }
        self.write_input(&mut body, prompt, output.instruction, choices)?;
        Ok(body)
    }

    fn write_input(
        &self,
        body: &mut JsonBody<'_>,
        prompt: &Prompt,
        instruction: Option<String>,
        choices: &mut Choices<'_>,
    ) -> Result<()> {
        let mut input = Vec::with_capacity(prompt.len() + 1);
        if let Some(instruction) = instruction {
            input.push(to_json(&json!({ "role": "system", "content": instruction }))?.into());
        }
        let sends_provider_tool_items = choices.make(&EARLIER_PROVIDER_TOOLS, body);
        for message in prompt.iter() {
            let encode = || self.encode(message, sends_provider_tool_items);
            // Only the usual form is remembered.
            input.push(if sends_provider_tool_items { message.encoded(self.key, encode)? } else { encode()?.into() });
        }
        body.list("input", &input)
    }
}

fn provider_tool(tool: &ProviderTool) -> Option<Value> {
    match tool {
        ProviderTool::WebSearch => Some(json!({ "type": "web_search" })),
        ProviderTool::CodeExecution => Some(json!({ "type": "code_interpreter", "container": { "type": "auto" } })),
        _ => None,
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
