//! What Chat Completions and Responses have in common.

use art_core::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::{
    WireRequest,
    json::{is_of, is_plain, items, subschemas, text},
};

/// The object under `error`.
pub(super) fn error_object(error: &Error) -> Value {
    let (kind, code) = match error.kind() {
        ErrorKind::Auth => ("invalid_request_error", Some("invalid_api_key")),
        ErrorKind::RateLimited => ("requests", Some("rate_limit_exceeded")),
        ErrorKind::Quota => ("insufficient_quota", Some("insufficient_quota")),
        ErrorKind::ContextOverflow => ("invalid_request_error", Some("context_length_exceeded")),
        ErrorKind::Overloaded => ("service_unavailable_error", Some("server_is_overloaded")),
        ErrorKind::Server => ("server_error", Some("server_error")),
        _ => ("invalid_request_error", None),
    };
    let message = match error.kind() {
        ErrorKind::ContextOverflow => format!("Your input exceeds the context window of this model. {error}"),
        _ => error.to_string(),
    };
    json!({"message": message, "type": kind, "param": null, "code": code})
}

pub(super) fn require_key(request: &WireRequest) -> Result<()> {
    match request.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer ")) {
        Some(key) if !key.is_empty() => Ok(()),
        _ => Err(Error::new(ErrorKind::Auth, "You didn't provide an API key.")),
    }
}

pub(super) fn is_reasoning_model(model: &str) -> bool {
    is_of(model, &["o1", "o3", "o4", "gpt-5", "gpt-6"]) && !model.starts_with("gpt-5-chat")
}

/// GPT-5.1 to 5.4 reason only when they are asked to, apart from their variants that cannot stop.
pub(super) fn reasons(model: &str, effort: &Value) -> bool {
    let is_opt_in = is_of(model, &["gpt-5.1", "gpt-5.2", "gpt-5.3", "gpt-5.4"]) && takes_effort(model, "none");
    is_reasoning_model(model) && effort != "none" && !(effort.is_null() && is_opt_in)
}

fn takes_effort(model: &str, effort: &str) -> bool {
    let is_first_gpt_5 = model == "gpt-5" || model.starts_with("gpt-5-");
    match effort {
        _ if model.starts_with("gpt-5-pro") => effort == "high",
        _ if model.contains("-chat") => effort == "medium",
        "none" | "minimal" | "low" if model.starts_with("gpt-5.") && model.contains("-pro") => false,
        "none" => {
            is_of(model, &["gpt-5.", "gpt-6-sol", "gpt-6-luna", "gpt-6.1-terra"]) && !model.starts_with("gpt-5.1-codex")
        }
        "minimal" => is_first_gpt_5,
        "low" | "medium" | "high" => true,
        "xhigh" => is_of(model, &["gpt-5.", "gpt-6"]) && (!model.starts_with("gpt-5.1") || model.contains("codex-max")),
        "max" => is_of(model, &["gpt-5.6", "gpt-6"]),
        _ => false,
    }
}

/// Checks the effort, and the sampling settings beside it.
pub(super) fn check_reasoning_settings(body: &Value, effort: &Value) -> Result<()> {
    let model = text(&body["model"]);
    if let Some(effort) = effort.as_str() {
        require!(!is_of(model, &["gpt-3", "gpt-4", "gpt-5-chat"]), "Unsupported parameter: 'reasoning.effort'.");
        require!(
            !is_reasoning_model(model) || takes_effort(model, effort),
            "Unsupported value: '{effort}' is not supported with the '{model}' model."
        );
    }
    for name in ["temperature", "top_p"] {
        let is_default = body[name].as_f64().is_none_or(|value| value == 1.0);
        require!(
            !reasons(model, effort) || is_default,
            "Unsupported parameter: '{name}' is not supported with this model."
        );
    }
    Ok(())
}

/// `function` is the object with the tool's name, parameters and strictness.
pub(super) fn check_function(function: &Value, place: &str) -> Result<()> {
    require!(function["name"].is_string(), "Missing required parameter: '{place}.name'.");
    let name = text(&function["name"]);
    require!(is_plain(name, 64), "Invalid '{place}.name': string does not match pattern '^[a-zA-Z0-9_-]{{1,64}}$'.");
    check_strictness(function, "parameters")
}

/// Checks the schema under `field` if its `owner` says that it is strict.
pub(super) fn check_strictness(owner: &Value, field: &str) -> Result<()> {
    if owner["strict"] != true {
        return Ok(());
    }
    let fault = format!("Invalid schema for '{}':", text(&owner["name"]));
    for object in subschemas(&owner[field]).into_iter().filter(|schema| schema["type"] == "object") {
        let is_closed = object["additionalProperties"] == false;
        require!(is_closed, "{fault} 'additionalProperties' is required to be supplied and to be false.");
        for name in object["properties"].as_object().into_iter().flat_map(|properties| properties.keys()) {
            let is_required = items(&object["required"]).iter().any(|required| required == name);
            require!(is_required, "{fault} 'required' must include every key in properties. Missing '{name}'.");
        }
    }
    Ok(())
}
