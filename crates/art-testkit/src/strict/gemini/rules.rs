//! The requests that Gemini refuses.

use art_core::Result;
use serde_json::Value;

use super::signed_block;
use crate::strict::{
    Content, Turn,
    json::{is_of, is_plain, items, subschemas, text},
};

/// The documented stand-in for a signature, as it is and in base64.
const NO_SIGNATURE: [&str; 2] = ["skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="];

pub(super) fn check(model: &str, body: &Value, earlier: &[Turn]) -> Result<()> {
    let contents = items(&body["contents"]);
    require!(!contents.is_empty(), "* GenerateContentRequest.contents: contents is not specified");
    for name in ["messages", "stream", "temperature", "max_tokens"] {
        require!(
            body.get(name).is_none(),
            "Invalid JSON payload received. Unknown name \"{name}\": Cannot find field."
        );
    }
    items(&body["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"])).try_for_each(check_function)?;
    contents.iter().try_for_each(|content| check_content(content, earlier))?;
    check_turn_order(contents)?;
    check_thinking(model, &body["generationConfig"]["thinkingConfig"])?;
    let has_tools =
        |is_function| items(&body["tools"]).iter().any(|it| it.get("functionDeclarations").is_some() == is_function);
    let combines_tools = has_tools(true) && has_tools(false);
    if is_of(model, &["gemini-1", "gemini-2"]) {
        require!(!combines_tools, "Tool use with function calling is unsupported");
        let mut responses = contents.iter().flat_map(|content| parts_with(content, "functionResponse"));
        require!(
            responses.all(|part| part["functionResponse"]["parts"].is_null()),
            "Multimodal function responses are not supported for this model."
        );
        return Ok(());
    }
    check_calls_are_signed(contents)
}

fn check_thinking(model: &str, config: &Value) -> Result<()> {
    let always_thinks = is_of(model, &["gemini-2.5-pro", "gemini-3-pro", "gemini-3.1-pro", "gemini-4"]);
    require!(
        config["thinkingBudget"] != 0 || !always_thinks,
        "Budget 0 is invalid. This model only works in thinking mode."
    );
    let is_taken = match text(&config["thinkingLevel"]).to_lowercase().as_str() {
        "" => true,
        _ if is_of(model, &["gemini-1", "gemini-2"]) => false,
        "minimal" => !always_thinks && !is_of(model, &["gemini-3.7", "gemini-3.8"]),
        "medium" => !model.starts_with("gemini-3-pro"),
        "low" | "high" => true,
        "xhigh" => is_of(model, &["gemini-4-hydrogen", "gemini-4-neon"]),
        _ => false,
    };
    require!(is_taken, "Thinking level {} is not supported for this model.", config["thinkingLevel"]);
    Ok(())
}

fn check_function(function: &Value) -> Result<()> {
    let name = text(&function["name"]);
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    require!(starts_well && is_plain(&name.replace(['.', ':'], "_"), 64), "Invalid function name: {name}");
    let subset = &function["parameters"];
    let full = &function["parametersJsonSchema"];
    require!(full.get("$schema").is_none(), "Invalid JSON payload received. Unknown name \"$schema\" in {name}.");
    for schema in subschemas(subset) {
        for keyword in ["$schema", "$ref", "$defs", "additionalProperties"] {
            require!(schema.get(keyword).is_none(), "Invalid JSON payload received. Unknown name \"{keyword}\".");
        }
    }
    for schema in subschemas(subset).into_iter().chain(subschemas(full)) {
        for required in items(&schema["required"]).iter().map(text) {
            let is_declared = schema["properties"].get(required).is_some();
            require!(is_declared, "{name}.parameters.required: property is not defined: {required}");
        }
    }
    Ok(())
}

fn check_content(content: &Value, earlier: &[Turn]) -> Result<()> {
    let parts = items(&content["parts"]);
    require!(matches!(text(&content["role"]), "" | "user" | "model"), "Please use a valid role: user, model.");
    require!(!parts.is_empty(), "* GenerateContentRequest.contents.parts: contents.parts must not be empty.");
    for part in parts {
        let response = &part["functionResponse"];
        require!(
            response.is_null() || response["response"].is_object(),
            "Invalid value at 'function_response.response' (type.googleapis.com/google.protobuf.Struct)"
        );
        let arguments = &part["functionCall"]["args"];
        require!(
            arguments.is_null() || arguments.is_object(),
            "Invalid value at 'function_call.args' (type.googleapis.com/google.protobuf.Struct)"
        );
        require!(has_no_false_signature(part, earlier), "Corrupted thought signature.");
    }
    Ok(())
}

/// A signature is one that this server made, on the part that it was made for.
fn has_no_false_signature(part: &Value, earlier: &[Turn]) -> bool {
    let Some(signature) = part["thoughtSignature"].as_str() else { return true };
    let issued = earlier.iter().filter_map(signed_block).find(|block| block.signature() == signature);
    match issued.map(|block| &block.content) {
        Some(Content::Call(name)) => part["functionCall"]["name"] == *name,
        Some(_) => part["text"].is_string(),
        None => NO_SIGNATURE.contains(&signature),
    }
}

fn parts_with<'a>(content: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&content["parts"]).iter().filter(move |part| !part[field].is_null())
}

fn check_turn_order(contents: &[Value]) -> Result<()> {
    let befores = [&Value::Null].into_iter().chain(contents);
    for (before, content) in befores.zip(contents.iter().chain([&Value::Null])) {
        require!(
            parts_with(content, "functionCall").next().is_none() || (!before.is_null() && before["role"] != "model"),
            "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
        );
        require!(
            parts_with(before, "functionCall").count() == parts_with(content, "functionResponse").count(),
            "Please ensure that the number of function response parts is equal to the number of function call parts \
             of the function call turn."
        );
    }
    Ok(())
}

/// Only the calls since the user last spoke are checked.
fn check_calls_are_signed(contents: &[Value]) -> Result<()> {
    let is_in_loop = |it: &&Value| it["role"] == "model" || parts_with(it, "functionResponse").next().is_some();
    for call in contents.iter().rev().take_while(is_in_loop).filter_map(|it| parts_with(it, "functionCall").next()) {
        let is_signed = call["thoughtSignature"].is_string();
        require!(is_signed, "Function call is missing a thought_signature in functionCall parts.");
    }
    Ok(())
}
