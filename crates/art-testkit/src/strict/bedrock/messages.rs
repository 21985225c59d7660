//! The conversations that Converse refuses.

use std::collections::HashSet;

use art_core::Result;
use serde_json::Value;

use super::call_id;
use crate::strict::{
    Block, Content, Turn,
    json::{is_plain, items, text},
};

const RESULTS_ALONE: [&str; 3] = ["meta.", "mistral.pixtral", "writer."];
const NO_IMAGE_IN_RESULT: [&str; 4] = ["mistral.", "moonshot", "openai.", "qwen."];

pub(super) fn check(body: &Value, model: &str, earlier: &[Turn]) -> Result<()> {
    let messages = items(&body["messages"]);
    let starts_well = messages.first().is_some_and(|first| first["role"] == "user" || model.contains("anthropic."));
    require!(starts_well, "A conversation must start with a user message.");
    let alternates = messages.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]);
    require!(alternates, "A conversation must alternate between user and assistant roles.");
    let mut open = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let place = format!("messages.{index}");
        let blocks = items(&message["content"]);
        require!(!blocks.is_empty(), "The content field in the Message object at {place} is empty.");
        require!(
            body.get("toolConfig").is_some() || !has(blocks, "toolUse") && !has(blocks, "toolResult"),
            "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        );
        blocks.iter().try_for_each(|block| check_block(block, &place, model, earlier))?;
        check_company(blocks, &place, model)?;
        check_results(open, blocks, &place)?;
        open =
            of_kind(blocks, "toolUse").filter(|call| is_clients(call)).map(|call| text(&call["toolUseId"])).collect();
    }
    check_results(open, &[], "messages")?;
    check_thinking_opens_the_loop(body, earlier)?;
    check_documents(messages)
}

fn of_kind<'a>(blocks: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    blocks.iter().filter_map(move |block| block.get(kind))
}

fn has(blocks: &[Value], kind: &str) -> bool {
    of_kind(blocks, kind).next().is_some()
}

fn is_clients(call: &Value) -> bool {
    call["type"] != "server_tool_use"
}

fn check_block(block: &Value, place: &str, model: &str, earlier: &[Turn]) -> Result<()> {
    let members: Vec<_> = block.as_object().into_iter().flatten().collect();
    require!(members.len() == 1, "The ContentBlock object at {place} must set exactly one key.");
    let (kind, value) = members[0];
    match kind.as_str() {
        "text" => {
            require!(!text(value).trim().is_empty(), "The text field in the ContentBlock object at {place} is blank.")
        }
        "image" => {
            let is_known = matches!(text(&value["format"]), "png" | "jpeg" | "gif" | "webp");
            require!(is_known, "Value at '{place}.image.format' must be one of png, jpeg, gif and webp");
        }
        "toolUse" => {
            let id = text(&value["toolUseId"]);
            let id = if model.contains("anthropic.") { id.into() } else { id.replace(['.', ':'], "_") };
            require!(is_plain(&id, 64), "Value at '{place}.toolUse.toolUseId' failed to satisfy its pattern");
            require!(
                is_plain(text(&value["name"]), 64),
                "Value at '{place}.toolUse.name' failed to satisfy its pattern"
            );
            require!(value["input"].is_object(), "The format of the value at {place}.toolUse.input is invalid.");
        }
        "toolResult" => {
            check_result(value, place, model)?;
            items(&value["content"]).iter().try_for_each(|inner| check_block(inner, place, model, earlier))?;
        }
        "reasoningContent" if value.get("reasoningText").is_some() => {
            let mut issued =
                earlier.iter().filter(|turn| vendor(&turn.model) == vendor(model)).flat_map(|turn| &turn.blocks);
            require!(issued.any(|issued| replays(block, issued)), "{place}: Invalid `signature` in `thinking` block");
        }
        _ => {}
    }
    Ok(())
}

fn vendor(model: &str) -> Option<&str> {
    model.rsplit('.').nth(1)
}

fn replays(block: &Value, issued: &Block) -> bool {
    let sent = &block["reasoningContent"]["reasoningText"];
    sent["signature"] == issued.signature() && sent["text"] == issued.text()
}

fn check_result(result: &Value, place: &str, model: &str) -> Result<()> {
    let content = items(&result["content"]);
    require!(!content.is_empty(), "The content field at {place}.toolResult cannot be empty.");
    require!(
        result.get("status").is_none() || !model.contains("writer."),
        "This model doesn't support the status field."
    );
    require!(
        !has(content, "image") || !NO_IMAGE_IN_RESULT.iter().any(|mark| model.contains(mark)),
        "This model doesn't support the image field in a toolResult."
    );
    require!(
        result["status"] != "error" || !has(content, "image") && !has(content, "document"),
        "{place}: all content must be type `text` if `is_error` is true"
    );
    Ok(())
}

/// Which blocks may share a turn.
fn check_company(blocks: &[Value], place: &str, model: &str) -> Result<()> {
    require!(!has(blocks, "document") || has(blocks, "text"), "A text block must be included when using documents.");
    let is_cached_text_document = |pair: &[Value]| {
        pair[1].get("cachePoint").is_some() && pair[0].get("document").is_some_and(|it| it["format"] != "pdf")
    };
    require!(!blocks.windows(2).any(is_cached_text_document), "{place}: a cachePoint cannot follow this document.");
    let is_alone = blocks.iter().all(|block| block.get("toolResult").is_some());
    let must_be_alone = RESULTS_ALONE.iter().any(|mark| model.contains(mark))
        || model.contains("anthropic.") && has(blocks, "document");
    require!(
        !has(blocks, "toolResult") || is_alone || !must_be_alone,
        "{place}: Conversation blocks and tool result blocks cannot be provided in the same turn."
    );
    Ok(())
}

fn check_results(mut open: Vec<&str>, blocks: &[Value], place: &str) -> Result<()> {
    let leading = blocks.iter().map_while(|block| block.get("toolResult"));
    for id in leading.map(|result| text(&result["toolUseId"])) {
        let answered = open.iter().position(|open| *open == id).map(|at| open.remove(at));
        require!(answered.is_some(), "The number of toolResult blocks at {place} exceeds that of the toolUse blocks.");
    }
    require!(open.is_empty(), "Expected toolResult blocks at {place}.content for these Ids: {}", open.join(", "));
    Ok(())
}

/// With a budget, a tool loop that is under way must begin with the thinking that the model did in it.
fn check_thinking_opens_the_loop(body: &Value, earlier: &[Turn]) -> Result<()> {
    if body["additionalModelRequestFields"]["thinking"]["type"] != "enabled" {
        return Ok(());
    }
    let contents = items(&body["messages"]).iter().rev().map(|message| (&message["role"], items(&message["content"])));
    let in_loop =
        contents.take_while(|(role, blocks)| *role == "assistant" || has(blocks, "toolResult") && !has(blocks, "text"));
    let Some((_, opening)) = in_loop.filter(|(_, blocks)| has(blocks, "toolUse")).last() else { return Ok(()) };
    let is_replayed = |turn: &&Turn| {
        turn.calls().any(|(call, _)| of_kind(opening, "toolUse").any(|sent| sent["toolUseId"] == call_id(call)))
    };
    let mut issued = earlier.iter().filter(is_replayed).flat_map(|turn| turn.blocks_of(&Content::Thinking));
    require!(
        has(opening, "reasoningContent") && issued.all(|issued| opening.iter().any(|block| replays(block, issued))),
        "Expected `thinking` or `redacted_thinking`. When `thinking` is enabled, a final `assistant` message must start with one."
    );
    Ok(())
}

fn check_documents(messages: &[Value]) -> Result<()> {
    let blocks = messages.iter().flat_map(|message| items(&message["content"]));
    let all = blocks.flat_map(|block| std::iter::once(block).chain(items(&block["toolResult"]["content"])));
    let mut names = HashSet::new();
    for name in all.filter_map(|block| block.get("document")).map(|document| text(&document["name"])) {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || " -()[]".contains(letter);
        require!(
            (1..=200).contains(&name.len()) && name.chars().all(is_allowed) && !name.contains("  "),
            "The document file name can only contain alphanumeric characters, whitespace characters, hyphens, parentheses, and square brackets."
        );
        require!(names.insert(name), "Messages can't contain duplicate document names.");
    }
    require!(names.len() <= 5, "You can't include more than 5 documents in a request.");
    Ok(())
}
