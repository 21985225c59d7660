//! Ollama's `/api/chat`. No model ever stays loaded here.

use art_core::{Error, ErrorKind, FinishReason, Result};
use serde_json::{Value, json};

use super::{
    Asked, Block, Content, ErrorResponse, Frames, Turn, WireFormat, WireRequest,
    json::{items, text},
};

pub(super) struct Ollama;

impl WireFormat for Ollama {
    fn admit(&self, request: &WireRequest, _: &[Turn]) -> Result<Asked> {
        request.require_path("/api/chat")?;
        let body = &request.body;
        require!(!text(&body["model"]).is_empty(), "model is required");
        require!(
            !body["think"].is_string() || matches!(text(&body["think"]), "low" | "medium" | "high" | "max"),
            "invalid think value: {}",
            body["think"]
        );
        items(&body["messages"]).iter().try_for_each(check_message)?;
        items(&body["tools"]).iter().try_for_each(|tool| check_parameters(&tool["function"]["parameters"]))?;
        Ok(Asked::new(text(&body["model"]), body["stream"] != false))
    }

    fn whole(&self, turn: &Turn) -> Value {
        let mut message = json!({"content": turn.joined(&Content::Text)});
        if turn.blocks_of(&Content::Thinking).next().is_some() {
            message["thinking"] = turn.joined(&Content::Thinking).into();
        }
        if turn.calls().next().is_some() {
            message["tool_calls"] = turn.calls().map(|(block, name)| call(turn, block, name)).collect();
        }
        finished(turn, message)
    }

    fn streamed(&self, turn: &Turn) -> Frames {
        let messages = turn.blocks.iter().flat_map(|block| match &block.content {
            Content::Text => block.pieces.iter().map(|piece| json!({"content": piece})).collect(),
            Content::Thinking => block.pieces.iter().map(|piece| json!({"content": "", "thinking": piece})).collect(),
            Content::Call(name) => vec![json!({"content": "", "tool_calls": [call(turn, block, name)]})],
        });
        let content = messages.map(|message| format!("{}\n", chunk(turn, message))).collect();
        Frames::new("application/x-ndjson", content, vec![format!("{}\n", finished(turn, json!({"content": ""})))])
    }

    fn error_response(&self, error: &Error) -> ErrorResponse {
        ErrorResponse::new(error, error_body(error))
    }

    fn error_frame(&self, error: &Error) -> String {
        format!("{}\n", error_body(error))
    }

    fn side_route(&self, request: &WireRequest) -> Option<Value> {
        let body = &request.body;
        match request.path.as_str() {
            "/api/ps" | "/api/tags" => Some(json!({"models": []})),
            "/api/show" => Some(json!({"capabilities": ["completion", "tools", "thinking", "vision"]})),
            "/api/chat" | "/api/generate" if body["model"].is_string() && items(&body["messages"]).is_empty() => {
                let reason = if body["keep_alive"] == 0 { "unload" } else { "load" };
                Some(json!({"model": body["model"], "done": true, "done_reason": reason}))
            }
            _ => None,
        }
    }
}

fn check_message(message: &Value) -> Result<()> {
    require!(
        message["content"].is_null() || message["content"].is_string(),
        "json: cannot unmarshal into Go struct field ChatRequest.messages.content of type string"
    );
    require!(
        items(&message["tool_calls"]).iter().all(|call| call["function"]["arguments"].is_object()),
        "json: cannot unmarshal into Go struct field ChatRequest.messages.tool_calls.function.arguments"
    );
    require!(items(&message["images"]).iter().all(|image| !text(image).contains(':')), "illegal base64 data");
    Ok(())
}

fn check_parameters(parameters: &Value) -> Result<()> {
    require!(
        parameters["properties"].as_object().is_none_or(|properties| properties.values().all(Value::is_object)),
        "json: cannot unmarshal into Go struct field ToolFunctionParameters.properties of type api.ToolProperty"
    );
    Ok(())
}

fn call(turn: &Turn, block: &Block, name: &str) -> Value {
    let index = turn.calls().position(|(call, _)| call == block);
    let function = json!({"index": index, "name": name, "arguments": block.arguments()});
    json!({"id": format!("call_{:.8}", block.id), "function": function})
}

fn chunk(turn: &Turn, mut message: Value) -> Value {
    message["role"] = "assistant".into();
    json!({"model": turn.model, "created_at": "1970-01-01T00:00:00Z", "message": message, "done": false})
}

fn finished(turn: &Turn, message: Value) -> Value {
    let mut chunk = chunk(turn, message);
    chunk["done"] = true.into();
    chunk["done_reason"] = match &turn.finish {
        FinishReason::Length => "length",
        FinishReason::Other(word) => word,
        _ => "stop",
    }
    .into();
    if let Some((input, output)) = turn.tokens() {
        chunk["prompt_eval_count"] = input.into();
        chunk["eval_count"] = output.into();
    }
    chunk
}

fn error_body(error: &Error) -> Value {
    match error.kind() {
        ErrorKind::ContextOverflow => json!({"error": format!("the input length exceeds the context length: {error}")}),
        _ => json!({"error": error.message()}),
    }
}
