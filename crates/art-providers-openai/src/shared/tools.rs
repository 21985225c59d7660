//! Offering tools.

use art_core::{CallOptions, EncodingKey, Error, ErrorKind, Result, ToolChoice, ToolSet, ToolSpec};
use art_http::{JsonBody, conversation::write_tools, schema::object_root, to_json};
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

    /// `own` are the definitions of the provider's own tools.
    pub(crate) fn write(&self, body: &mut JsonBody<'_>, options: &CallOptions, own: &[Value]) -> Result<()> {
        let tools = options.tools();
        let choice = match &options.params().tool_choice {
            None | Some(ToolChoice::Auto | ToolChoice::None) if tools.is_empty() => {
                return write_tools(body, None, own);
            }
            None => None,
            Some(ToolChoice::Auto) => Some("auto"),
            Some(ToolChoice::None) => Some("none"),
            Some(ToolChoice::Required) if tools.is_empty() => return Err(not_offered("a tool")),
            Some(ToolChoice::Required) => Some("required"),
            Some(ToolChoice::Tool(name)) => {
                let tool = tools.find(name).ok_or_else(|| not_offered(&format!("`{name}`")))?;
                return self.force(body, tools, tool, own);
            }
            Some(other) => {
                return Err(Error::new(ErrorKind::Unsupported, format!("this wire has no tool choice {other:?}")));
            }
        };
        body.optional("tool_choice", choice)?;
        self.offer(body, tools, own)
    }

    fn force(&self, body: &mut JsonBody<'_>, tools: &ToolSet, tool: &ToolSpec, own: &[Value]) -> Result<()> {
        if self.named_choice {
            body.field("tool_choice", &self.function(json!({ "name": tool.wire_name() })))?;
            return self.offer(body, tools, own);
        }
        body.field("tool_choice", "required")?;
        self.offer(body, &ToolSet::from_iter([tool.clone()]), &[])
    }

    fn offer(&self, body: &mut JsonBody<'_>, tools: &ToolSet, own: &[Value]) -> Result<()> {
        let definitions = || to_json(&tools.iter().map(|tool| self.definition(tool)).collect::<Vec<_>>());
        write_tools(body, Some(&tools.encoded(self.key, definitions)?), own)?;
        if self.strict {
            let loose = tools.iter().filter(|tool| strict_form(&object_root(&tool.parameters)).is_none());
            let list = || Ok::<_, Error>(loose.map(|tool| &*tool.name).collect::<Vec<_>>().join(", ").into_bytes());
            let names = tools.encoded(EncodingKey::new("openai-loose-tools"), list)?;
            if !names.is_empty() {
                let names = String::from_utf8_lossy(&names);
                body.warn(format!("these tools' schemas have no strict form and are sent without `strict`: {names}"));
            }
        }
        Ok(())
    }

    fn definition(&self, tool: &ToolSpec) -> Value {
        let parameters = object_root(&tool.parameters);
        let converted = self.strict.then(|| strict_form(&parameters)).flatten();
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

fn not_offered(what: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, format!("the tool choice requires {what}, but no such tool is offered"))
}
