//! The requests that Responses refuses.

use art_core::{Error, ErrorKind, Result};
use serde_json::Value;

use super::{call_id, item_id};
use crate::strict::{
    Block, Content, Turn,
    json::{is_plain, items, text},
    openai::{check_function, check_reasoning_settings, check_strictness},
};

const OF_CHAT_COMPLETIONS: [&str; 7] =
    ["messages", "max_tokens", "max_completion_tokens", "reasoning_effort", "response_format", "seed", "stop"];

pub(super) fn check(body: &Value, earlier: &[Turn]) -> Result<()> {
    check_settings(body)?;
    check_tools(body)?;
    let input = items(&body["input"]);
    for (index, item) in input.iter().enumerate() {
        let place = format!("input[{index}]");
        match text(&item["type"]) {
            "reasoning" => check_reasoning(item, input.get(index + 1), body["store"] != false, earlier)?,
            "function_call" => check_call(item, &input[index..], &place)?,
            "function_call_output" => check_output(item, &input[..index], &place)?,
            "message" | "" => check_message(item, &place)?,
            _ => {}
        }
        check_reasoning_was_kept(item, &input[..index], earlier)?;
    }
    Ok(())
}

fn check_settings(body: &Value) -> Result<()> {
    require!(!text(&body["model"]).is_empty(), "Missing required parameter: 'model'.");
    for name in OF_CHAT_COMPLETIONS {
        require!(body.get(name).is_none(), "Unknown parameter: '{name}'.");
    }
    require!(body["input"].is_string() || !items(&body["input"]).is_empty(), "Missing required parameter: 'input'.");
    require!(
        body["max_output_tokens"].as_u64().is_none_or(|cap| cap >= 16),
        "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
    );
    check_reasoning_settings(body, &body["reasoning"]["effort"])?;
    check_strictness(&body["text"]["format"], "schema")
}

fn check_tools(body: &Value) -> Result<()> {
    for (index, tool) in items(&body["tools"]).iter().enumerate().filter(|(_, tool)| tool["type"] == "function") {
        check_function(tool, &format!("tools[{index}]"))?;
        // OpenAI lets this pass, and LM Studio does not.
        let is_bare = tool["parameters"].as_object().is_some_and(|schema| schema.is_empty());
        require!(!is_bare, "Invalid 'tools[{index}].parameters': expected a schema of type 'object'.");
    }
    Ok(())
}

fn check_message(message: &Value, place: &str) -> Result<()> {
    let role = text(&message["role"]);
    require!(matches!(role, "system" | "developer" | "user" | "assistant"), "Invalid value for '{place}.role'.");
    for kind in items(&message["content"]).iter().map(|part| text(&part["type"])) {
        let fits =
            if role == "assistant" { matches!(kind, "output_text" | "refusal") } else { kind.starts_with("input_") };
        require!(fits, "Invalid value for '{place}.content': '{kind}' is not supported for role '{role}'.");
    }
    Ok(())
}

fn check_call(call: &Value, rest: &[Value], place: &str) -> Result<()> {
    let id = text(&call["call_id"]);
    require!((1..=64).contains(&id.len()), "Invalid '{place}.call_id': expected a string of length 1 to 64.");
    require!(
        call["id"].as_str().is_none_or(|id| id.starts_with("fc")),
        "Invalid '{place}.id': expected an ID that begins with 'fc'."
    );
    require!(is_plain(text(&call["name"]), 64), "Invalid '{place}.name': string does not match pattern.");
    require!(call["arguments"].is_string(), "Invalid type for '{place}.arguments': expected a string.");
    let is_answered = rest.iter().any(|item| item["type"] == "function_call_output" && item["call_id"] == id);
    require!(is_answered, "No tool output found for function call {id}.");
    Ok(())
}

fn check_output(output: &Value, before: &[Value], place: &str) -> Result<()> {
    let id = &output["call_id"];
    let is_due = before.iter().any(|call| call["type"] == "function_call" && call["call_id"] == *id);
    require!(is_due, "No tool call found for function call output with call_id {id}.");
    for kind in items(&output["output"]).iter().map(|part| text(&part["type"])) {
        require!(
            matches!(kind, "input_text" | "input_image" | "input_file"),
            "Invalid value for '{place}.output': '{kind}'."
        );
    }
    Ok(())
}

fn check_reasoning(item: &Value, next: Option<&Value>, is_stored: bool, earlier: &[Turn]) -> Result<()> {
    let id = text(&item["id"]);
    require!(item["summary"].is_array(), "Missing required parameter: 'summary' of item '{id}'.");
    let is_encrypted = item["encrypted_content"].is_string();
    let found = earlier.iter().find_map(|turn| Some(&turn.blocks[turn.blocks.iter().position(|it| is(item, it))?..]));
    if !is_encrypted && (!is_stored || found.is_none()) {
        let message = format!("Item with id '{id}' not found. Items are not persisted when `store` is set to false.");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    let blocks = found.unwrap_or_default();
    let is_genuine = blocks.first().is_some_and(|it| !is_encrypted || item["encrypted_content"] == it.signature());
    require!(is_genuine, "The encrypted content for item {id} could not be verified.");
    let is_followed = next.zip(blocks.get(1)).is_some_and(|(item, block)| is(item, block));
    require!(is_followed, "Item '{id}' of type 'reasoning' was provided without its required following item.");
    Ok(())
}

/// An item that is sent with its id needs the reasoning that led to it.
fn check_reasoning_was_kept(item: &Value, before: &[Value], earlier: &[Turn]) -> Result<()> {
    for pair in earlier.iter().flat_map(|turn| turn.blocks.windows(2)) {
        if pair[0].content == Content::Thinking && item["id"] == item_id(&pair[1]) {
            let id = item_id(&pair[1]);
            let needed = item_id(&pair[0]);
            let is_kept = before.last().is_some_and(|item| is(item, &pair[0]));
            require!(is_kept, "Item '{id}' was provided without its required 'reasoning' item: '{needed}'.");
        }
    }
    Ok(())
}

/// Whether an input item replays this block, with its id or without.
fn is(item: &Value, block: &Block) -> bool {
    match &block.content {
        Content::Text => item["role"] == "assistant",
        Content::Thinking => item["id"] == item_id(block) || item["encrypted_content"] == block.signature(),
        Content::Call(_) => item["type"] == "function_call" && item["call_id"] == call_id(block),
    }
}
