//! The requests that Chat Completions hosts refuse.

use art_core::Result;
use serde_json::Value;

use super::ChatHost;
use crate::strict::{
    Content, Turn,
    json::{is_of, items, text},
    openai::{check_function, check_reasoning_settings, check_strictness, is_reasoning_model, reasons},
};

pub(super) fn check(host: ChatHost, body: &Value, earlier: &[Turn]) -> Result<()> {
    let messages = items(&body["messages"]);
    require!(!text(&body["model"]).is_empty(), "You must provide a model parameter.");
    require!(!messages.is_empty(), "Invalid 'messages': empty array. Expected an array with minimum length 1.");
    check_settings(host, body)?;
    check_tools(host, body)?;
    check_pairing(messages)?;
    if host.is_self_hosted() {
        check_template(messages)?;
    }
    for (index, message) in messages.iter().enumerate().filter(|(_, message)| message["role"] == "assistant") {
        check_assistant(host, message, &format!("messages[{index}]"))?;
        check_echo(host, message, earlier)?;
    }
    Ok(())
}

fn check_settings(host: ChatHost, body: &Value) -> Result<()> {
    let has = |name: &str| !body[name].is_null();
    require!(
        !has("stream_options") || body["stream"] == true,
        "The 'stream_options' parameter is only allowed when 'stream' is enabled."
    );
    if host == ChatHost::OpenAi {
        require!(
            !has("max_tokens") || !is_reasoning_model(text(&body["model"])),
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        );
        check_reasoning_settings(body, &body["reasoning_effort"])?;
        check_tools_with_reasoning(body)?;
    }
    if host == ChatHost::Mistral {
        check_mistrals_effort(body)?;
    }
    if host.is_self_hosted() || host == ChatHost::Mistral {
        require!(!has("max_completion_tokens"), "Extra inputs are not permitted: 'max_completion_tokens'.");
    }
    if host == ChatHost::LmStudio {
        require!(!body["tool_choice"].is_object(), "Invalid tool_choice type: 'object'.");
        require!(body["response_format"]["type"] != "json_object", "'response_format.type' must be 'json_schema'.");
    }
    check_strictness(&body["response_format"]["json_schema"], "schema")
}

fn check_tools_with_reasoning(body: &Value) -> Result<()> {
    let model = text(&body["model"]);
    let effort = &body["reasoning_effort"];
    let is_bound = is_of(model, &["gpt-5.4", "gpt-5.6", "gpt-6"]) || model.starts_with("gpt-5.5") && !effort.is_null();
    require!(
        items(&body["tools"]).is_empty() || !is_bound || !reasons(model, effort),
        "Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. Use /v1/responses."
    );
    Ok(())
}

fn check_mistrals_effort(body: &Value) -> Result<()> {
    let Some(effort) = body["reasoning_effort"].as_str() else { return Ok(()) };
    let taken: &[&str] = match text(&body["model"]) {
        "mistral-large-4" | "mistral-large-latest" => &["low", "medium", "high"],
        "mistral-small-latest" | "mistral-medium-latest" => &["none", "high"],
        _ => return Ok(()),
    };
    require!(taken.contains(&effort), "reasoning_effort '{effort}' is not supported for this model.");
    Ok(())
}

fn check_tools(host: ChatHost, body: &Value) -> Result<()> {
    let tools = items(&body["tools"]);
    require!(body["tools"].is_null() || !tools.is_empty(), "Invalid 'tools': empty array.");
    require!(
        body["tool_choice"].is_null() || !tools.is_empty(),
        "'tool_choice' is only allowed when 'tools' are specified."
    );
    for (index, tool) in tools.iter().enumerate() {
        require!(tool["type"].is_string(), "Missing required parameter: 'tools[{index}].type'.");
        if host == ChatHost::OpenRouter && text(&tool["type"]).starts_with("openrouter:") {
            continue;
        }
        check_function(&tool["function"], &format!("tools[{index}].function"))?;
        let parameters = &tool["function"]["parameters"];
        require!(
            host != ChatHost::LmStudio || (parameters["type"] == "object" && parameters["properties"].is_object()),
            "Invalid 'tools[{index}].function.parameters': expected an object with 'properties'."
        );
    }
    Ok(())
}

fn check_pairing(messages: &[Value]) -> Result<()> {
    let mut open: Vec<&str> = Vec::new();
    for message in messages.iter().chain([&Value::Null]) {
        if message["role"] == "tool" {
            require!(
                items(&message["content"]).iter().all(|part| part["type"] == "text"),
                "Image URLs and files are only allowed for messages with role 'user'."
            );
            let answered = open.iter().position(|id| message["tool_call_id"] == *id).map(|at| open.remove(at));
            require!(
                answered.is_some(),
                "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
            );
            continue;
        }
        require!(
            open.is_empty(),
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each \
             'tool_call_id'. These did not have response messages: {}",
            open.join(", ")
        );
        open.extend(items(&message["tool_calls"]).iter().map(|call| text(&call["id"])));
    }
    Ok(())
}

fn check_template(messages: &[Value]) -> Result<()> {
    for pair in messages.windows(2) {
        let before = text(&pair[0]["role"]);
        let role = text(&pair[1]["role"]);
        require!(role != "system", "System message must be at the beginning.");
        require!(
            role == "tool" || role != before,
            "Conversation roles must alternate user/assistant/user/assistant/..."
        );
    }
    Ok(())
}

fn check_assistant(host: ChatHost, message: &Value, place: &str) -> Result<()> {
    let calls = items(&message["tool_calls"]);
    require!(message["tool_calls"].is_null() || !calls.is_empty(), "Invalid '{place}.tool_calls': empty array.");
    require!(!message["content"].is_null() || !calls.is_empty(), "Invalid '{place}.content': got null.");
    for (index, call) in calls.iter().enumerate() {
        let id = text(&call["id"]);
        let place = format!("{place}.tool_calls[{index}]");
        require!((1..=40).contains(&id.len()), "Invalid '{place}.id': expected a string of length 1 to 40.");
        require!(
            host != ChatHost::Mistral || (id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())),
            "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
        );
        check_function(&call["function"], &format!("{place}.function"))?;
        let is_json = serde_json::from_str::<Value>(text(&call["function"]["arguments"])).is_ok();
        require!(is_json, "Invalid '{place}.function.arguments': expected a string that holds JSON.");
    }
    Ok(())
}

/// A tool-call turn must come back with whatever the host attached to it.
fn check_echo(host: ChatHost, message: &Value, earlier: &[Turn]) -> Result<()> {
    let first_call = &message["tool_calls"][0];
    let mut own_calls = earlier.iter().filter_map(|turn| Some((turn, turn.calls().next()?.0)));
    let Some((turn, call)) = own_calls.find(|(_, call)| first_call["id"] == host.call_id(call)) else { return Ok(()) };
    let has_signature = match host {
        ChatHost::Gemini => first_call["extra_content"]["google"]["thought_signature"] == call.signature(),
        ChatHost::OpenRouter => items(&message["reasoning_details"]).iter().any(|it| it["data"] == call.signature()),
        _ => true,
    };
    require!(has_signature, "Function call is missing a thought_signature in functionCall parts.");
    require!(
        host != ChatHost::DeepSeek || text(&message["reasoning_content"]) == turn.joined(&Content::Thinking),
        "The `reasoning_content` in the thinking mode must be passed back to the API."
    );
    Ok(())
}
