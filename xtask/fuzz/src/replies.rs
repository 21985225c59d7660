//! The parsers of a model's own text.

use art_agent::{
    fuzzing::{planned, split, stepped},
    intent::{Action, IntentRequest},
};
use art_core::{
    EventKind, ProviderAdapter,
    journal::{ItemStatus, Plan},
};
use art_manager::PromptedTools;
use serde_json::{Value, json};

use crate::support::{OPTIONS, Says, comparable, now, tokens};

/// The cuts do not matter, the deltas add up, and text without tags, or inside a fence, is only trimmed.
pub fn think(input: &[u8]) {
    let reply = String::from_utf8_lossy(input);
    let tokens = tokens(&reply);
    for (starts_inside, hides_metadata) in [(false, false), (false, true), (true, false), (true, true)] {
        let whole = split(starts_inside, hides_metadata, &[&reply]);
        assert_eq!(split(starts_inside, hides_metadata, &tokens), whole, "the cuts matter");
        let (deltas, _, visible, blocks) = whole;
        assert_eq!(deltas, visible);
        assert!(!blocks.is_empty() || visible == reply.trim());
    }
    let fence = "~".repeat(reply.matches('~').count() + 3);
    let quoted = format!("{fence}\n{reply}\n{fence}");
    let (_, _, visible, blocks) = split(false, true, &[&quoted, "\n<think>a</think>"]);
    assert_eq!((visible, blocks), (quoted, vec!["a".to_owned()]));
}

/// The cuts do not matter, there is one end, and text without markup is unchanged.
pub fn prompted(input: &[u8]) {
    let reply = String::from_utf8_lossy(input);
    let whole = prompted_events(&[&reply]);
    assert_eq!(prompted_events(&tokens(&reply)), whole, "the cuts matter");
    let (text, others) = whole;
    assert_eq!(others.iter().position(|(_, event)| *event == EventKind::End), Some(others.len() - 1));
    assert!(reply.contains("tool_") || reply.contains('{') || text == reply, "plain text became {text:?}");
}

/// The text, and each other event with its place in it.
fn prompted_events(tokens: &[&str]) -> (String, Vec<(usize, EventKind)>) {
    let mut events = now(PromptedTools::new(Says::new(tokens)).call(&"Hello".into(), &OPTIONS)).unwrap();
    let (mut text, mut others) = (String::new(), Vec::new());
    while let Some(event) = now(events.next()) {
        match event.into_kind() {
            EventKind::Token(token) => text.push_str(token.text()),
            other => others.push((text.len(), comparable(other))),
        }
    }
    (text, others)
}

/// Every plan that is accepted can be run and stored. After a NUL comes a later reply, which revises the first.
pub fn plan(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (first, later) = text.split_once('\0').unwrap_or((&text, &text));
    let mut saved = planned(None, first, OPTIONS.tools()).unwrap_or_default();
    check_plan(&saved);
    if let Some(item) = saved.items.first_mut() {
        item.status = ItemStatus::Completed;
    }
    let (message, updated) = stepped(&saved, later, OPTIONS.tools());
    assert_eq!(message.text(), later);
    for plan in updated.into_iter().chain(planned(Some(&saved), later, OPTIONS.tools())) {
        check_plan(&plan);
        let completed = |plan: &Plan| plan.items.iter().filter(|item| item.status == ItemStatus::Completed).count();
        assert_eq!(completed(&plan), completed(&saved), "only running a step completes it: {plan:?}");
    }
}

fn check_plan(plan: &Plan) {
    let mut ids: Vec<_> = plan.items.iter().map(|item| &item.id).collect();
    ids.sort();
    assert!(ids.windows(2).all(|pair| pair[0] != pair[1]), "an id is used twice: {plan:?}");
    let mut waiting: Vec<_> = plan.items.iter().filter(|item| item.status == ItemStatus::Pending).collect();
    while !waiting.is_empty() {
        let is_settled = |id: &String| ids.contains(&id) && waiting.iter().all(|item| item.id != *id);
        let next = waiting.iter().position(|item| item.dependencies.iter().all(is_settled));
        waiting.remove(next.unwrap_or_else(|| panic!("a step can never start: {plan:?}")));
    }
    assert_eq!(serde_json::from_str::<Plan>(&serde_json::to_string(plan).unwrap()).unwrap(), *plan);
}

/// Whatever a reply says, only a tool on offer is picked.
pub fn action(input: &[u8]) {
    let reply = String::from_utf8_lossy(input);
    for payload in [
        json!({"goal_text": "Find the totals", "tools_available": ["add", "code/search", "jira.jira_search"]}),
        json!({"goal_text": reply, "tools_available": []}),
        json!({"goal_text": "Agree?", "is_reaction": true}),
    ] {
        decide(&payload, &reply);
    }
}

pub fn decide(payload: &Value, reply: &str) {
    let Ok(request) = IntentRequest::from_payload(payload) else { return };
    let Ok(intent) = now(request.decide(&Says::new(&[reply]), &OPTIONS)) else { return };
    if let Action::Tool { name, .. } = intent.action
        && payload["forced_tool"] != name
    {
        assert!(payload["is_reaction"] != true, "a reaction picked {name}");
        assert!(payload["tools_available"].as_array().is_none_or(|names| names.contains(&name.into())));
    }
}
