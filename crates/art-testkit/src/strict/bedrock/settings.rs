//! The settings and tools that Converse refuses.

use art_core::Result;
use serde_json::{Value, json};

use crate::strict::{
    anthropic,
    json::{is_plain, items, text},
};

pub(super) fn check(body: &Value, model: &str) -> Result<()> {
    for name in ["temperature", "topP"] {
        let is_in_range = body["inferenceConfig"][name].as_f64().is_none_or(|value| (0.0..=1.0).contains(&value));
        require!(is_in_range, "Value at 'inferenceConfig.{name}' failed to satisfy constraint: from 0 to 1");
    }
    let has_blank_system = items(&body["system"]).iter().any(|block| block["text"] == "");
    require!(!has_blank_system, "The system field can't be blank.");
    if let Some(config) = body.get("toolConfig") {
        require!(!items(&config["tools"]).is_empty(), "Value at 'toolConfig.tools' must have a length of at least 1");
        items(&config["tools"]).iter().filter_map(|tool| tool.get("toolSpec")).try_for_each(check_tool)?;
    }
    check_cache_points(body, model)?;
    match model.split_once("anthropic.") {
        Some((_, claude)) => anthropic::settings::check(&as_messages(body, claude)),
        None => {
            let is_forced = ["any", "tool"].iter().any(|choice| body["toolConfig"]["toolChoice"].get(choice).is_some());
            require!(
                !is_forced || !model.contains("meta."),
                "This model doesn't support the toolConfig.toolChoice field."
            );
            let thinking = &body["additionalModelRequestFields"]["thinking"];
            require!(thinking.is_null(), "Malformed input request: extraneous key [thinking] is not permitted");
            Ok(())
        }
    }
}

fn check_tool(spec: &Value) -> Result<()> {
    require!(is_plain(text(&spec["name"]), 64), "Value at 'toolSpec.name' must match [a-zA-Z0-9_-]+, 64 at most");
    require!(spec["description"] != "", "Value at 'toolSpec.description' must have a length of at least 1");
    require!(
        spec["inputSchema"]["json"]["type"] == "object",
        "The value at toolSpec.inputSchema.json.type must be object."
    );
    Ok(())
}

fn check_cache_points(body: &Value, model: &str) -> Result<()> {
    let in_turns = items(&body["messages"]).iter().flat_map(|message| items(&message["content"]));
    let blocks = in_turns.chain(items(&body["system"])).chain(items(&body["toolConfig"]["tools"]));
    let points: Vec<_> = blocks.filter_map(|block| block.get("cachePoint")).collect();
    let is_claude = model.contains("anthropic.");
    let is_nova = model.contains("amazon.nova");
    require!(
        points.is_empty() || is_claude || is_nova,
        "You invoked an unsupported model or your request did not allow prompt caching."
    );
    require!(points.len() <= 4, "A maximum of 4 blocks with cache_control may be provided.");
    require!(
        is_claude || points.iter().all(|point| point.get("ttl").is_none()),
        "Extended TTL prompt caching is only supported for Anthropic models"
    );
    Ok(())
}

/// The request as Bedrock passes it on to Claude, whose own rules then hold.
fn as_messages(body: &Value, model: &str) -> Value {
    let config = &body["inferenceConfig"];
    let fields = &body["additionalModelRequestFields"];
    let tools = items(&body["toolConfig"]["tools"]).iter().filter_map(|tool| tool.get("toolSpec"));
    let tools = tools.map(|spec| json!({"name": spec["name"], "input_schema": spec["inputSchema"]["json"]}));
    let choice = body["toolConfig"]["toolChoice"].as_object().and_then(|choice| choice.keys().next());
    json!({
        "model": model,
        "max_tokens": config["maxTokens"].as_u64().unwrap_or(64_000),
        "temperature": config["temperature"],
        "top_p": config["topP"],
        "thinking": fields["thinking"],
        "output_config": fields["output_config"],
        "tools": tools.collect::<Value>(),
        "tool_choice": {"type": choice},
    })
}
