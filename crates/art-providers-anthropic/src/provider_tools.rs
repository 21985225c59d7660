//! The tools that Anthropic runs itself, and what they leave in a conversation.

use std::{borrow::Cow, collections::HashSet};

use art_core::{Message, Part, Prompt, ProviderTool, Role};
use serde_json::{Value, json};

use crate::thinking::is_thinking;

/// The versions that every current model takes.
pub(crate) fn provider_tool(tool: &ProviderTool) -> Option<Value> {
    match tool {
        ProviderTool::WebSearch => Some(json!({ "type": "web_search_20250305", "name": "web_search" })),
        ProviderTool::CodeExecution => Some(json!({ "type": "code_execution_20250825", "name": "code_execution" })),
        _ => None,
    }
}

pub(crate) fn is_call(kind: &Value) -> bool {
    kind == "server_tool_use" || kind == "mcp_tool_use"
}

/// One half of a use of the provider's tools, with the id that pairs them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Half<'a> {
    Call(&'a str),
    Result(&'a str),
}

fn half<'a>(part: &'a Part, provider: &str) -> Option<Half<'a>> {
    let Part::Opaque(opaque) = part else { return None };
    let block = opaque.data_for(provider)?;
    if is_call(&block["type"]) {
        block["id"].as_str().map(Half::Call)
    } else {
        block["tool_use_id"].as_str().map(Half::Result)
    }
}

/// The prompt without calls that lack their result, and the reverse, for which the API would refuse it for ever.
///
/// A result can come a reply after its call, so a cancelled run, a summary or a change of provider can part the two.
pub(crate) fn without_unpaired<'a>(prompt: &'a Prompt, provider: &str) -> Cow<'a, Prompt> {
    let halves: HashSet<_> = prompt.iter().flat_map(Message::parts).filter_map(|part| half(part, provider)).collect();
    if halves.is_empty() {
        return Cow::Borrowed(prompt);
    }
    // A call of the last turn may still get its result, if nothing but the results of other calls has come since.
    let from_end = prompt.iter().rev().skip_while(|message| message.role() == Role::Tool);
    let settled = from_end.skip_while(|message| message.role() == Role::Assistant).count();
    let mend = |(index, message): (usize, &Message)| {
        without_parts(message, provider, |part| match half(part, provider) {
            Some(Half::Call(id)) => index < settled && !halves.contains(&Half::Result(id)),
            Some(Half::Result(id)) => !halves.contains(&Half::Call(id)),
            None => false,
        })
    };
    Cow::Owned(prompt.iter().enumerate().map(mend).collect())
}

/// The prompt with only the words of what the provider's tools have found.
pub(crate) fn without_provider_tools(prompt: &Prompt, provider: &str) -> Prompt {
    let uncited = |part: &Part| if let Part::Text(text) = part { Part::text(&text.text) } else { part.clone() };
    let strip = |message: &Message| {
        if message.role() != Role::Assistant {
            return message.clone();
        }
        let rest = without_parts(message, provider, |part| half(part, provider).is_some());
        Message::new(Role::Assistant, rest.parts().iter().map(uncited))
    };
    prompt.iter().map(strip).collect()
}

/// A message that loses a block loses its thinking too, since the API checks that thinking stands where it stood.
fn without_parts(message: &Message, provider: &str, is_dropped: impl Fn(&Part) -> bool) -> Message {
    if !message.parts().iter().any(&is_dropped) {
        return message.clone();
    }
    let kept = message.parts().iter().filter(|part| !is_dropped(part) && !is_thinking(part, provider));
    Message::new(message.role(), kept.cloned())
}
