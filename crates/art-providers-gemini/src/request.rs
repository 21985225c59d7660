//! The body of a request to `generateContent`.

use std::sync::Arc;

use art_core::{
    CallOptions, Effort, EncodingKey, Error, ErrorKind, Message, ModelParams, Prompt, ProviderTool, Reasoning, Result,
    ToolChoice,
};
use art_http::{
    Choice, Choices, JsonBody,
    conversation::{schema_instruction, wire_tool_choice},
    shared::{provider_tool_definitions, write_tools},
    to_json,
};
use art_models::Model;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::schema::{accepted, declaration};

/// The Gemini API needs this beside functions, and Vertex AI does not know it.
const SHOW_PROVIDER_TOOL_CALLS: Choice = Choice::new(
    "toolConfig",
    &["includeserversidetoolinvocations", "include_server_side_tool_invocations", "context circulation"],
    "without asking to be shown the calls of Google's own tools",
);

#[derive(Debug)]
pub(crate) struct Encoder {
    pub(crate) provider: Arc<str>,
    pub(crate) key: EncodingKey,
    pub(crate) model: Model,
    pub(crate) is_on_vertex: bool,
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct GenerationConfig<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    stop_sequences: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_config: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_mime_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_json_schema: Option<Value>,
}

impl Encoder {
    pub(crate) fn body<'a>(
        &self,
        prompt: &Prompt,
        options: &'a CallOptions,
        choices: &mut Choices<'_>,
    ) -> Result<JsonBody<'a>> {
        let mut body = JsonBody::new(&options.params().extra);
        let mut config = self.generation_config(options.params())?;
        let provider_tools = self.provider_tools(&mut body, options);
        let mut instruction = None;
        match options.output_schema() {
            Some(schema) if !self.enforces_schema(options, &provider_tools) => {
                body.warn("this Gemini model cannot enforce an output schema in this call, so the prompt asks for it");
                instruction = Some(Message::system(schema_instruction(schema)));
            }
            Some(schema) => {
                config.response_mime_type = Some("application/json");
                config.response_json_schema = Some(accepted(schema.json()));
            }
            None => {}
        }
        body.optional("generationConfig", Some(config).filter(|config| *config != GenerationConfig::default()))?;
        self.write_tools(&mut body, options, &provider_tools, choices)?;
        self.write_system(&mut body, prompt, instruction.as_ref())?;
        self.write_contents(&mut body, prompt)?;
        Ok(body)
    }

    /// The models from before thinking levels also refuse a schema beside tools.
    fn enforces_schema(&self, options: &CallOptions, provider_tools: &[Value]) -> bool {
        self.model.takes_output_schema
            && (options.tools().is_empty() || !self.model.effort_as_budget)
            && (provider_tools.is_empty() || self.model.combines_provider_tools)
    }

    fn provider_tools(&self, body: &mut JsonBody<'_>, options: &CallOptions) -> Vec<Value> {
        let provider_tools = provider_tool_definitions(body, options, &self.provider, |tool| match tool {
            ProviderTool::WebSearch => Some(json!({ "googleSearch": {} })),
            ProviderTool::CodeExecution => Some(json!({ "codeExecution": {} })),
            _ => None,
        });
        if provider_tools.is_empty() || options.tools().is_empty() || self.model.combines_provider_tools {
            return provider_tools;
        }
        body.warn("this model takes Google's own tools only without other tools; they were not offered");
        Vec::new()
    }

    fn generation_config<'a>(&self, params: &'a ModelParams) -> Result<GenerationConfig<'a>> {
        Ok(GenerationConfig {
            temperature: params.temperature,
            top_p: params.top_p,
            max_output_tokens: params.max_tokens.or(self.model.default_max_tokens),
            seed: params.seed,
            stop_sequences: &params.stop,
            thinking_config: params.reasoning.as_ref().map(|reasoning| self.thinking_config(reasoning)).transpose()?,
            ..GenerationConfig::default()
        })
    }

    fn thinking_config(&self, reasoning: &Reasoning) -> Result<Value> {
        let by_budget = |budget: u32| json!({ "thinkingBudget": budget, "includeThoughts": true });
        Ok(match *reasoning {
            Reasoning::Off | Reasoning::Budget(0) => json!({ "thinkingBudget": 0 }),
            Reasoning::Budget(budget) => by_budget(budget),
            Reasoning::Effort(effort) if self.model.effort_as_budget => by_budget(budget_for(effort)),
            Reasoning::Effort(effort) => json!({ "thinkingLevel": effort.as_str(), "includeThoughts": true }),
            _ => return Err(Error::new(ErrorKind::Unsupported, format!("Gemini has no reasoning mode {reasoning:?}"))),
        })
    }

    fn write_tools(
        &self,
        body: &mut JsonBody<'_>,
        options: &CallOptions,
        provider_tools: &[Value],
        choices: &mut Choices<'_>,
    ) -> Result<()> {
        let tools = options.tools();
        let encode = || to_json(&json!([{ "functionDeclarations": tools.iter().map(declaration).collect::<Value>() }]));
        let functions = (!tools.is_empty()).then(|| tools.encoded(self.key, encode)).transpose()?;
        write_tools(body, functions.as_deref(), provider_tools)?;

        let mut config = Map::new();
        let is_combined = functions.is_some() && !provider_tools.is_empty();
        if is_combined && !self.is_on_vertex && choices.make(&SHOW_PROVIDER_TOOL_CALLS, body) {
            config.insert("includeServerSideToolInvocations".into(), true.into());
        }
        let calling = match wire_tool_choice(options)? {
            None => None,
            // With both kinds of tool the API has a mode of its own for that.
            Some(ToolChoice::Auto) if is_combined => None,
            Some(ToolChoice::Auto) => Some(json!({ "mode": "AUTO" })),
            Some(ToolChoice::None) => Some(json!({ "mode": "NONE" })),
            Some(ToolChoice::Required) => Some(json!({ "mode": "ANY" })),
            Some(ToolChoice::Tool(name)) => Some(json!({ "mode": "ANY", "allowedFunctionNames": [name] })),
            Some(other) => {
                body.warn(format!("Gemini has no tool choice {other:?}; the model decides"));
                None
            }
        };
        if let Some(calling) = calling {
            config.insert("functionCallingConfig".into(), calling);
        }
        body.optional("toolConfig", Some(config).filter(|config| !config.is_empty()))
    }
}

/// Budgets that every Gemini 2.5 model accepts.
fn budget_for(effort: Effort) -> u32 {
    match effort {
        Effort::Minimal => 512,
        Effort::Low => 1024,
        Effort::Medium => 8192,
        _ => 24_576,
    }
}
