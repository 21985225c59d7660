//! Reads plans and step replies, forgiving the ways in which models vary names and shapes.

use art_core::{
    Message, Part, Role, ToolCall,
    journal::{ItemKind, ItemStatus, Plan, TodoItem, Validation},
};
use serde_json::Value;

use crate::json::find_json;

const MOST_ITEMS: usize = 200;
const LIST_KEYS: &[&str] = &["steps", "todolist", "todo", "todos", "items"];

/// `todo_list`, `todoList` and `Todo List` are one key; `IN-PROGRESS` and `in_progress` are one word.
fn plain(word: &str) -> String {
    word.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let fields = object.as_object()?;
    names
        .iter()
        .find_map(|name| fields.iter().find(|(key, value)| plain(key) == *name && !value.is_null()))
        .map(|it| it.1)
}

fn words(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

fn text(object: &Value, names: &[&str]) -> Option<String> {
    field(object, names).map(words).filter(|text| !text.is_empty())
}

/// A list, or a single value that stands for one.
fn list(object: &Value, names: &[&str]) -> Vec<String> {
    let values = field(object, names).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let mut found = Vec::new();
    for entry in values.unwrap_or_default().iter().take(MOST_ITEMS).map(words) {
        if !entry.is_empty() && !found.contains(&entry) {
            found.push(entry);
        }
    }
    found
}

pub(super) fn plan(reply: &str) -> Result<Plan, String> {
    plan_from(&find_json(reply).ok_or("the reply holds no JSON")?)
}

fn plan_from(json: &Value) -> Result<Plan, String> {
    let listed = field(json, LIST_KEYS).or_else(|| field(json, &["plan"])).unwrap_or(json);
    let listed = listed.as_array().ok_or("it has no `steps` list")?;
    if listed.len() > MOST_ITEMS {
        return Err(format!("it has more than {MOST_ITEMS} steps"));
    }
    let mut plan = Plan::default();
    plan.title = text(json, &["title"]).unwrap_or_default();
    plan.intent = text(json, &["intent"]).unwrap_or_default();
    plan.approach = field(json, &["plan", "approach"]).filter(|it| it.is_string()).map(words).unwrap_or_default();
    plan.items = listed.iter().zip(1..).map(|(json, number)| item(json, number)).collect::<Result<_, _>>()?;
    Ok(plan)
}

fn item(json: &Value, number: usize) -> Result<TodoItem, String> {
    let word = |names: &[&str]| text(json, names).map(|word| plain(&word));
    let description = text(json, &["task", "description"]).or_else(|| json.as_str().map(Into::into));
    let mut item = TodoItem::default();
    item.id = text(json, &["id"]).unwrap_or_else(|| number.to_string());
    item.description = description.ok_or_else(|| format!("step {} has no `task`", item.id))?;
    item.dependencies = list(json, &["needs", "dependencies", "dependson"]);
    item.required_tools = list(json, &["tools", "requiredtools"]);
    item.expected_outcome = text(json, &["expectedoutcome", "outcome"]);
    if !item.required_tools.is_empty() || word(&["type", "steptype", "kind"]).as_deref() == Some("tool") {
        item.kind = ItemKind::Tool;
    }
    if word(&["validation", "validationmode", "toolvalidationmode"]).as_deref() == Some("advisory") {
        item.validation = Validation::Advisory;
    }
    item.status = match word(&["status"]).as_deref() {
        Some("completed" | "done") => ItemStatus::Completed,
        Some("cancelled" | "canceled") => ItemStatus::Cancelled,
        Some("failed") => ItemStatus::Failed,
        _ => ItemStatus::Pending,
    };
    Ok(item)
}

/// What a step's reply says.
pub(super) struct StepReply {
    pub(super) content: String,
    pub(super) plan: Option<Result<Plan, String>>,
}

/// JSON of other keys is the step's own result, and stays whole.
fn envelope(reply: &str) -> Option<Value> {
    let is_known = |key: &String| matches!(plain(key).as_str(), "content" | "toolcalls" | "updatedplan" | "thought");
    find_json(reply).filter(|json| json.as_object().is_some_and(|it| !it.is_empty() && it.keys().all(is_known)))
}

pub(super) fn step_reply(reply: &str) -> StepReply {
    match envelope(reply) {
        None => StepReply { content: reply.trim().to_owned(), plan: None },
        Some(json) => StepReply {
            content: text(&json, &["content"]).unwrap_or_default(),
            plan: field(&json, &["updatedplan"]).map(plan_from),
        },
    }
}

/// Makes real calls of those that a step's reply lists in its JSON.
pub(super) fn with_written_calls(reply: Message) -> Message {
    if reply.tool_calls().next().is_some() {
        return reply;
    }
    let json = envelope(&reply.text());
    let Some(written) = json.as_ref().and_then(|json| field(json, &["toolcalls"])?.as_array()) else { return reply };
    let calls = written.iter().take(MOST_ITEMS).filter_map(|call| {
        let arguments = text(call, &["arguments", "parameters"]).unwrap_or_default();
        Some(Part::ToolCall(ToolCall::new(text(call, &["name", "toolname", "tool"])?, arguments)))
    });
    Message::new(Role::Assistant, reply.parts().iter().cloned().chain(calls))
}
