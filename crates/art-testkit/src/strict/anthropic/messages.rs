//! The conversations that Messages refuses.

use art_core::Result;
use serde_json::Value;

use super::{binding, call_id};
use crate::strict::{
    Block, Content, Turn,
    json::{is_plain, items, text},
};

pub(super) fn check(body: &Value, earlier: &[Turn]) -> Result<()> {
    let messages = items(&body["messages"]);
    require!(!messages.is_empty(), "messages: at least one message is required");
    let mut open = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let place = format!("messages.{index}");
        let blocks = items(&message["content"]);
        require!(
            matches!(text(&message["role"]), "user" | "assistant") || (index > 0 && message["role"] == "system"),
            "{place}: Unexpected role {}. The Messages API accepts a top-level `system` parameter.",
            message["role"]
        );
        let has_content = !blocks.is_empty() || !text(&message["content"]).trim().is_empty();
        require!(has_content, "{place}: all messages must have non-empty content");
        blocks.iter().try_for_each(|block| check_block(block, &place, earlier))?;
        // Where thinking can go stale, a turn may come back without any.
        if !binding::binds(body) || blocks.iter().any(|block| block["type"] == "thinking") {
            check_thinking_was_kept(blocks, &place, earlier)?;
        }
        check_results(open, blocks, &place)?;
        open = blocks.iter().filter(|block| block["type"] == "tool_use").map(|call| text(&call["id"])).collect();
    }
    check_server_tools(messages)?;
    check_results(open, &[], "messages")
}

/// Only the last turn may have a call of the server's tools without its result.
fn check_server_tools(messages: &[Value]) -> Result<()> {
    let mut open = Vec::new();
    let mut has_results = false;
    for (index, message) in messages.iter().enumerate() {
        let blocks = items(&message["content"]);
        if message["role"] == "user" {
            has_results = !blocks.is_empty() && blocks.iter().all(|block| block["type"] == "tool_result");
            require!(
                has_results || open.is_empty(),
                "messages.{index}: tool use {open:?} was found without its result block"
            );
            continue;
        }
        let is_waiting = has_results && !open.is_empty();
        let goes_on = blocks.iter().any(|block| open.contains(&text(&block["tool_use_id"])));
        require!(!is_waiting || goes_on, "messages.{index}: tool use {open:?} was found without its result block");
        for block in blocks {
            if block["type"] == "server_tool_use" || block["type"] == "mcp_tool_use" {
                open.push(text(&block["id"]));
            } else if let Some(id) = block["tool_use_id"].as_str() {
                let answered = open.iter().position(|open| *open == id).map(|at| open.remove(at));
                require!(
                    answered.is_some(),
                    "messages.{index}: unexpected `tool_use_id` found in result blocks: {id}."
                );
            }
        }
    }
    Ok(())
}

fn check_block(block: &Value, place: &str, earlier: &[Turn]) -> Result<()> {
    match text(&block["type"]) {
        "text" => require!(!text(&block["text"]).trim().is_empty(), "{place}: text content blocks must be non-empty"),
        "tool_use" => {
            let is_valid = is_plain(text(&block["id"]), usize::MAX);
            require!(is_valid, "{place}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'");
            require!(block["input"].is_object(), "{place}.tool_use.input: Input should be a valid dictionary");
        }
        "tool_result" => {
            let content = items(&block["content"]);
            require!(
                block["is_error"] != true || content.iter().all(|inner| inner["type"] == "text"),
                "{place}.tool_result: all content must be type `text` if `is_error` is true"
            );
            content.iter().try_for_each(|inner| check_block(inner, place, earlier))?;
        }
        "thinking" | "redacted_thinking" => {
            let is_genuine = earlier.iter().flat_map(|turn| &turn.blocks).any(|issued| replays(block, issued));
            require!(is_genuine, "{place}: Invalid `signature` in `thinking` block");
        }
        _ => {}
    }
    Ok(())
}

fn replays(block: &Value, issued: &Block) -> bool {
    block["signature"] == issued.signature() && block["thinking"] == issued.text()
}

/// A turn that made calls comes back with all its thinking, each block in its place.
fn check_thinking_was_kept(blocks: &[Value], place: &str, earlier: &[Turn]) -> Result<()> {
    let is_replayed = |turn: &&Turn| turn.calls().any(|(call, _)| blocks.iter().any(|it| it["id"] == call_id(call)));
    let Some(turn) = earlier.iter().find(is_replayed) else { return Ok(()) };
    let mut sent = blocks.iter().filter(|block| block["type"] != "text");
    let is_intact =
        turn.blocks.iter().filter(|issued| issued.content != Content::Text).all(|issued| {
            sent.next().is_some_and(|block| issued.content != Content::Thinking || replays(block, issued))
        });
    require!(is_intact, "{place}: `thinking` or `redacted_thinking` blocks cannot be modified.");
    Ok(())
}

fn check_results(mut open: Vec<&str>, blocks: &[Value], place: &str) -> Result<()> {
    let leading = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
    for id in blocks[..leading].iter().map(|result| text(&result["tool_use_id"])) {
        let answered = open.iter().position(|open| *open == id).map(|at| open.remove(at));
        require!(answered.is_some(), "{place}: unexpected `tool_use_id` found in `tool_result` blocks: {id}.");
    }
    require!(
        open.is_empty(),
        "{place}: `tool_use` ids were found without `tool_result` blocks immediately after: {}.",
        open.join(", ")
    );
    let has_stray = blocks[leading..].iter().any(|block| block["type"] == "tool_result");
    require!(!has_stray, "{place}: unexpected `tool_use_id` found in `tool_result` blocks.");
    Ok(())
}
