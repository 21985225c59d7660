//! The `toolConfig` of a request.

use art_core::{CallOptions, EncodingKey, ProviderTool, Result, ToolChoice, ToolSpec};
use art_http::{
    JsonBody,
    conversation::{to_json_items, wire_tool_choice},
    schema::{for_each, inline_refs, modernise, object_root},
    to_json,
};
use serde_json::{Value, json};

use crate::family::{Author, Family};

/// The tools that a request offers.
pub(crate) struct Offer<'a> {
    options: &'a CallOptions,
    family: Family,
    choice: Option<ToolChoice>,
    provider_tools: Vec<Value>,
}

impl<'a> Offer<'a> {
    /// `None` if there are no tools, or if calls are forbidden and the model is not Claude, which alone can be told so.
    pub(crate) fn new(options: &'a CallOptions, author: &Author, body: &mut JsonBody<'_>) -> Result<Option<Self>> {
        let mut provider_tools = Vec::new();
        for tool in &options.params().provider_tools {
            match (tool, author.family) {
                (ProviderTool::WebSearch, Family::Nova) => provider_tools.push(system_tool("nova_grounding")),
                (ProviderTool::CodeExecution, Family::Nova) => {
                    provider_tools.push(system_tool("nova_code_interpreter"))
                }
                (ProviderTool::Defined { provider, definition, .. }, _) if *provider == *author.provider => {
                    provider_tools.push(definition.clone());
                }
                (ProviderTool::Defined { .. }, _) => {}
                _ => body.warn(format!("on Bedrock only Nova has the tool {}; it was not offered", json!(tool))),
            }
        }
        let offer = Self { options, family: author.family, choice: wire_tool_choice(options)?, provider_tools };
        let is_forbidden = options.params().tool_choice == Some(ToolChoice::None) && author.family != Family::Claude;
        let is_empty = options.tools().is_empty() && offer.provider_tools.is_empty();
        Ok((!is_forbidden && !is_empty).then_some(offer))
    }

    /// Converse has no tool choice `none`, so that goes in a field of Claude's own.
    pub(crate) fn forbids_calls(&self) -> bool {
        self.choice == Some(ToolChoice::None)
    }

    pub(crate) fn write(&self, body: &mut JsonBody<'_>) -> Result<()> {
        let tools = self.options.tools();
        let inlines = self.family != Family::Claude;
        let encode = || to_json_items(&tools.iter().map(|spec| definition(spec, inlines)).collect::<Vec<_>>());
        let functions = tools.encoded(EncodingKey::new(("bedrock", inlines)), encode)?;
        let provider_tools = to_json_items(&self.provider_tools)?;
        let choice = match &self.choice {
            Some(ToolChoice::Required) => Some(to_json(&json!({ "any": {} }))?),
            Some(ToolChoice::Tool(name)) => Some(to_json(&json!({ "tool": { "name": name } }))?),
            // `auto` is the default, and some models refuse to be told so.
            _ => None,
        };
        body.write("toolConfig", |bytes| {
            bytes.extend_from_slice(br#"{"tools":["#);
            bytes.extend_from_slice(&functions);
            if !functions.is_empty() && !provider_tools.is_empty() {
                bytes.push(b',');
            }
            bytes.extend_from_slice(&provider_tools);
            bytes.push(b']');
            if let Some(choice) = &choice {
                bytes.extend_from_slice(br#","toolChoice":"#);
                bytes.extend_from_slice(choice);
            }
            bytes.push(b'}');
            Ok(())
        })
    }
}

fn system_tool(name: &str) -> Value {
    json!({ "systemTool": { "name": name } })
}

/// Of Bedrock's models, only Claude is known to follow a schema's references.
fn definition(spec: &ToolSpec, inlines_references: bool) -> Value {
    let mut schema = object_root(&spec.parameters);
    if inlines_references {
        schema = inline_refs(&schema);
    }
    for_each(&mut schema, &mut modernise);
    let mut tool = json!({ "name": spec.wire_name(), "inputSchema": { "json": schema } });
    if !spec.description.trim().is_empty() {
        tool["description"] = json!(spec.description);
    }
    json!({ "toolSpec": tool })
}
