//! From a prompt to Acme's request.

use art_core::{CallOptions, Error, ErrorKind, Message, Part, Prompt, Result};
use art_http::{JsonBody, to_json};
use serde_json::{Value, json};

use crate::AcmeAdapter;

impl AcmeAdapter {
    pub(crate) fn body<'a>(&self, prompt: &Prompt, options: &'a CallOptions) -> Result<JsonBody<'a>> {
        let params = options.params();
        let mut body = JsonBody::new(&params.extra);
        body.field("model", self.config.model_id())?;
        body.field("stream", &options.stream())?;
        body.optional("max_tokens", params.max_tokens)?;
        body.optional("temperature", params.temperature)?;

        let provider = self.config.provider_name();
        let turns = prompt.iter().map(|message| message.encoded(self.encoding, || turn(message, provider)));
        body.list("turns", &turns.collect::<Result<Vec<_>>>()?)?;
        if !options.tools().is_empty() {
            body.raw("tools", &options.tools().encoded(self.encoding, || tools(options))?)?;
        }
        for option in unsupported_options(options) {
            body.warn(format!("{provider} has no {option}, so it was left out"));
        }
        Ok(body)
    }
}

fn unsupported_options(options: &CallOptions) -> impl Iterator<Item = &'static str> {
    let params = options.params();
    let asked = [
        ("top_p", params.top_p.is_some()),
        ("seed", params.seed.is_some()),
        ("stop sequence", !params.stop.is_empty()),
        ("reasoning setting", params.reasoning.is_some()),
        ("tool choice", params.tool_choice.is_some()),
        ("output schema", options.output_schema().is_some()),
    ];
    asked.into_iter().filter_map(|(option, is_asked)| is_asked.then_some(option))
}

fn turn(message: &Message, provider: &str) -> Result<Vec<u8>> {
    let parts = message.parts().iter().filter_map(|it| part(it, provider).transpose()).collect::<Result<Vec<_>>>()?;
    to_json(&json!({"role": message.role(), "parts": parts}))
}

fn part(part: &Part, provider: &str) -> Result<Option<Value>> {
    Ok(Some(match part {
        Part::Text(text) => json!({"text": text.text}),
        Part::ToolCall(call) => {
            let (id, name) = (call.reference().wire_id(provider), call.reference().wire_name());
            json!({"call": id, "name": name, "arguments": call.wire_arguments()})
        }
        Part::ToolResult(result) => {
            json!({"answers": result.call.wire_id(provider), "text": result.content, "failed": result.is_error})
        }
        // Acme wants no reasoning back and makes no opaque data, so any such part is of no use to it.
        Part::Reasoning(_) | Part::Opaque(_) => return Ok(None),
        _ => return Err(Error::new(ErrorKind::Unsupported, format!("{provider} takes text only"))),
    }))
}

fn tools(options: &CallOptions) -> Result<Vec<u8>> {
    let tools = options.tools().iter();
    let tools =
        tools.map(|tool| json!({"name": tool.wire_name(), "about": tool.description, "schema": tool.parameters}));
    to_json(&tools.collect::<Vec<_>>())
}
