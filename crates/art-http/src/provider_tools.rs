//! Offering a provider its own tools.

use art_core::{CallOptions, ProviderTool, Result, ToolChoice};
use serde_json::{Value, json};

use crate::{JsonBody, conversation::to_json_items};

/// The definitions of the [tools](art_core::ModelParams::provider_tools) that `provider` is to run itself.
///
/// `define` spells a tool in the wire's terms, if the provider has it. The caller's own definition of the same tool
/// replaces that. What is left out gets a warning.
pub fn provider_tool_definitions(
    body: &mut JsonBody<'_>,
    options: &CallOptions,
    provider: &str,
    define: impl Fn(&ProviderTool) -> Option<Value>,
) -> Vec<Value> {
    let asked = &options.params().provider_tools;
    if asked.is_empty() || options.params().tool_choice == Some(ToolChoice::None) {
        return Vec::new();
    }
    let mut definitions = Vec::new();
    let mut standard = Vec::new();
    let mut other_providers = Vec::new();
    for tool in asked {
        match tool {
            ProviderTool::Defined { provider: owner, definition, .. } if owner == provider => {
                definitions.push(definition.clone());
            }
            ProviderTool::Defined { provider: owner, .. } => other_providers.push(owner.as_str()),
            _ => standard.push(tool),
        }
    }
    if definitions.is_empty() && standard.is_empty() {
        body.warn(format!(
            "the tools that are defined for {} were not offered to {provider}",
            other_providers.join(", ")
        ));
    }
    for tool in standard {
        match define(tool) {
            None => body.warn(format!("{provider} has no tool {} of its own; none was offered", json!(tool))),
            Some(definition) if definitions.iter().any(|known| identity(known) == identity(&definition)) => {}
            Some(definition) => definitions.push(definition),
        }
    }
    definitions.retain(|definition| {
        let taken = definition["name"].as_str().filter(|name| options.tools().find(name).is_some());
        if let Some(name) = taken {
            body.warn(format!("the provider's own `{name}` was not offered, since another tool has that name"));
        }
        taken.is_none()
    });
    definitions
}

/// Wires tell their tools apart by a name, a type, or the only field.
fn identity(definition: &Value) -> Option<&str> {
    let only_field = || definition.as_object()?.keys().next().map(String::as_str);
    definition["name"].as_str().or(definition["type"].as_str()).or_else(only_field)
}

/// Writes the field `tools`, unless it would be empty: the items of the JSON array `functions`, and then
/// `provider_tools`.
pub fn write_tools(body: &mut JsonBody<'_>, functions: Option<&[u8]>, provider_tools: &[Value]) -> Result<()> {
    if provider_tools.is_empty() {
        return match functions {
            Some(functions) => body.raw("tools", functions),
            None => Ok(()),
        };
    }
    let functions = functions.and_then(|array| array.strip_prefix(b"[")?.strip_suffix(b"]")).unwrap_or_default();
    body.list("tools", &[functions, &to_json_items(provider_tools)?])
}
