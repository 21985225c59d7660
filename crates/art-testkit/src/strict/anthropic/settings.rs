//! The settings and tools that Messages refuses.

use art_core::Result;
use serde_json::Value;

use crate::strict::json::{is_of, is_plain, items, text};

const FIRST_ADAPTIVE: (u32, u32) = (4, 6);
const FIRST_ADAPTIVE_ONLY: (u32, u32) = (4, 7);
const NEVER_FORCED: &[&str] = &[
    "claude-fable-5-1",
    "claude-fable-5-2",
    "claude-mythos-5-1",
    "claude-mythos-5-2",
    "claude-opus-5-5",
    "claude-sonnet-5-5",
];
const NEVER_DISABLED: &[&str] = &["claude-fable", "claude-mythos", "claude-opus-5-5", "claude-sonnet-5-5"];

pub(in crate::strict) fn check(body: &Value) -> Result<()> {
    require!(!text(&body["model"]).is_empty(), "model: Field required");
    require!(body["max_tokens"].is_u64(), "max_tokens: Field required");
    for name in ["seed", "stop", "response_format", "stream_options"] {
        require!(body.get(name).is_none(), "{name}: Extra inputs are not permitted");
    }
    let has_blank_system = items(&body["system"]).iter().any(|block| text(&block["text"]).trim().is_empty());
    require!(!has_blank_system, "system: text content blocks must be non-empty");
    check_thinking(body)?;
    check_model(body)?;
    items(&body["tools"]).iter().enumerate().try_for_each(|(index, tool)| check_tool(index, tool))
}

fn forces_a_tool(body: &Value) -> bool {
    matches!(text(&body["tool_choice"]["type"]), "any" | "tool")
}

fn check_thinking(body: &Value) -> Result<()> {
    let thinking = &body["thinking"];
    if thinking["type"] == "enabled" {
        let budget = thinking["budget_tokens"].as_u64();
        require!(budget >= Some(1024), "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024");
        require!(budget < body["max_tokens"].as_u64(), "`max_tokens` must be greater than `thinking.budget_tokens`.");
        require!(!forces_a_tool(body), "Thinking may not be enabled when tool_choice forces tool use.");
    }
    require!(
        !matches!(text(&thinking["type"]), "enabled" | "adaptive")
            || body["temperature"].as_f64().is_none_or(|it| it == 1.0),
        "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode."
    );
    Ok(())
}

fn check_model(body: &Value) -> Result<()> {
    let model = text(&body["model"]);
    let thinking = text(&body["thinking"]["type"]);
    require!(
        !forces_a_tool(body) || !is_of(model, NEVER_FORCED),
        "tool_choice forces tool use, which is not compatible with this model."
    );
    require!(
        thinking != "disabled" || !is_of(model, NEVER_DISABLED),
        "\"thinking.type.disabled\" is not supported for this model."
    );
    let Some(version) = version(model) else { return Ok(()) };
    check_limits(body, version)?;
    require!(thinking != "adaptive" || version >= FIRST_ADAPTIVE, "adaptive thinking is not supported on this model");
    if version >= FIRST_ADAPTIVE_ONLY {
        require!(thinking != "enabled", "\"thinking.type.enabled\" is not supported for this model. Use \"adaptive\".");
        for name in ["temperature", "top_p", "top_k"] {
            require!(body[name].is_null(), "`{name}` is deprecated for this model.");
        }
    }
    Ok(())
}

fn check_limits(body: &Value, version: (u32, u32)) -> Result<()> {
    let most = if version >= FIRST_ADAPTIVE { 128_000 } else { 64_000 };
    require!(body["max_tokens"].as_u64() <= Some(most), "max_tokens: {} > {most}, the maximum.", body["max_tokens"]);
    require!(
        version < (4, 5) || body["temperature"].is_null() || body["top_p"].is_null(),
        "`temperature` and `top_p` cannot both be specified for this model."
    );
    let is_taken = match text(&body["output_config"]["effort"]) {
        "" | "low" | "medium" | "high" => true,
        "max" => version >= FIRST_ADAPTIVE,
        "xhigh" => version >= FIRST_ADAPTIVE_ONLY,
        _ => false,
    };
    require!(is_taken, "This model does not support effort level {}.", body["output_config"]["effort"]);
    Ok(())
}

/// `(4, 5)` for `claude-sonnet-4-5-20250929`.
fn version(model: &str) -> Option<(u32, u32)> {
    let mut numbers = model.strip_prefix("claude-")?.split('-').filter_map(|word| word.parse().ok());
    Some((numbers.next()?, numbers.next().filter(|minor| *minor < 100).unwrap_or(0)))
}

fn check_tool(index: usize, tool: &Value) -> Result<()> {
    let is_servers_own = !matches!(text(&tool["type"]), "" | "custom" | "function");
    if is_servers_own {
        return Ok(());
    }
    let place = format!("tools.{index}.custom");
    let schema = &tool["input_schema"];
    require!(
        is_plain(text(&tool["name"]), 128),
        "{place}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
    );
    require!(
        ["oneOf", "anyOf", "allOf"].iter().all(|keyword| schema.get(keyword).is_none()),
        "{place}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
    );
    require!(schema["type"] == "object", "{place}.input_schema.type: Input should be 'object'");
    Ok(())
}
