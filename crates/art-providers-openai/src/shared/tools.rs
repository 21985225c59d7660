//! Offering tools.

use art_core::{CallOptions, EncodingKey, Error, ErrorKind, Result, ToolChoice, ToolSet, ToolSpec};
use art_http::{JsonBody, schema::object_root, shared::write_tools, to_json};
use serde_json::{Value, json};

use super::strict::strict_form;

/// Writes `tools` and `tool_choice`.
#[derive(Debug)]
pub(crate) struct ToolWriter {
    /// Chat Completions wraps a definition in `function`. Responses does not, and takes a missing `strict` for true.
    wrapped: bool,
    strict: bool,
    named_choice: bool,
    key: EncodingKey,
}

impl ToolWriter {
    pub(crate) fn wrapped(strict: bool, named_choice: bool) -> Self {
        Self { wrapped: true, strict, named_choice, key: EncodingKey::new(("openai-chat", strict)) }
    }

    pub(crate) fn flat(strict: bool, named_choice: bool) -> Self {
        Self { wrapped: false, strict, named_choice, key: EncodingKey::new(("openai-responses", strict)) }
    }

    pub(crate) fn write(&self, body: &mut JsonBody<'_>, options: &CallOptions, provider_tools: &[Value]) -> Result<()> {
        let tools = options.tools();
        let choice = match &options.params().tool_choice {
            None | Some(ToolChoice::Auto | ToolChoice::None) if tools.is_empty() => {
                return write_tools(body, None, provider_tools);
            }
            None => None,
            Some(ToolChoice::Auto) => Some("auto"),
            Some(ToolChoice::None) => Some("none"),
            Some(ToolChoice::Required) if tools.is_empty() => return Err(not_offered("a tool")),
            Some(ToolChoice::Required) => Some("required"),
            Some(ToolChoice::Tool(name)) => {
                let tool = tools.find(name).ok_or_else(|| not_offered(&format!("`{name}`")))?;
                return self.force(body, tools, tool, provider_tools);
            }
            Some(other) => {
                return Err(Error::new(ErrorKind::Unsupported, format!("this wire has no tool choice {other:?}")));
            }
        };
        body.optional("tool_choice", choice)?;
        self.offer(body, tools, provider_tools)
    }

    fn force(&self, body: &mut JsonBody<'_>, tools: &ToolSet, tool: &ToolSpec, provider_tools: &[Value]) -> Result<()> {
        if self.named_choice {
            body.field("tool_choice", &self.function(json!({ "name": tool.wire_name() })))?;
            return self.offer(body, tools, provider_tools);
        }
        body.field("tool_choice", "required")?;
        self.offer(body, &ToolSet::from_iter([tool.clone()]), &[])
    }

    fn offer(&self, body: &mut JsonBody<'_>, tools: &ToolSet, provider_tools: &[Value]) -> Result<()> {
        let definitions = || to_json(&tools.iter().map(|tool| self.definition(tool)).collect::<Vec<_>>());
        write_tools(body, Some(&tools.encoded(self.key, definitions)?), provider_tools)?;
        if self.strict {
            warn_of_loose_tools(body, tools)?;
        }
        Ok(())
    }

    fn definition(&self, tool: &ToolSpec) -> Value {
        let parameters = object_root(&tool.parameters);
        let converted = if self.strict { strict_form(&parameters) } else { None };
        let mut function = json!({ "name": tool.wire_name(), "description": tool.description });
        if converted.is_some() || !self.wrapped {
            function["strict"] = converted.is_some().into();
        }
        function["parameters"] = converted.unwrap_or(parameters);
        self.function(function)
    }

    fn function(&self, fields: Value) -> Value {
        let mut function = if self.wrapped { json!({ "function": fields }) } else { fields };
        function["type"] = "function".into();
        function
    }
}

/// The list of names is remembered with the set, since finding it converts every schema.
fn warn_of_loose_tools(body: &mut JsonBody<'_>, tools: &ToolSet) -> Result<()> {
    let loose = tools.iter().filter(|tool| strict_form(&object_root(&tool.parameters)).is_none());
    let list = || Ok::<_, Error>(loose.map(|tool| &*tool.name).collect::<Vec<_>>().join(", ").into_bytes());
    let names = tools.encoded(EncodingKey::new("openai-loose-tools"), list)?;
    if !names.is_empty() {
        let names = String::from_utf8_lossy(&names);
        body.warn(format!("these tools' schemas have no strict form and are sent without `strict`: {names}"));
    }
    Ok(())
}

fn not_offered(what: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, format!("the tool choice requires {what}, but no such tool is offered"))
}
