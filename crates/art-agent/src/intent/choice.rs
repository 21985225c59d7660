//! Turning a model's proposal into an action that the request allows.

use serde_json::{Map, Value};

use super::{
    Action, IntentRequest, TraceEntry, arithmetic, beginning, prompt,
    reply::{self, Proposal, Verb},
    search,
    tools::Tool,
};

const SHRUG: &str = "\u{1F937}";

pub(super) fn choose(request: &IntentRequest, proposal: &Proposal, trace: &mut Vec<TraceEntry>) -> Action {
    let value = proposal.value.as_str();
    let name = match &proposal.verb {
        Verb::Ignore => return Action::Finish { text: None },
        Verb::Use(name) if !request.is_reaction => name,
        Verb::Use(_) | Verb::Finish => return finish(request, value, trace),
    };
    match request.tools.named_by(name) {
        Some(tool) if tool.is_search() => search::choose(request, Some(tool), value, trace),
        Some(tool) => Action::Tool { name: tool.name.to_owned(), arguments: arguments(tool, value) },
        None => {
            let refusal = format!("The model asked for `{}`, which is not a tool on offer.", beginning(name, 100));
            trace.push(TraceEntry::new("notice", &refusal));
            if request.tools.offered.iter().any(Tool::is_search) {
                return search::choose(request, None, value, trace);
            }
            Action::Finish { text: Some(arithmetic::in_goal(request.goal).unwrap_or(refusal)) }
        }
    }
}

fn finish(request: &IntentRequest, text: &str, trace: &mut Vec<TraceEntry>) -> Action {
    let text = if prompt::is_echo(text) {
        trace.push(TraceEntry::new("notice", "the reply repeats the prompt"));
        Some(SHRUG.to_owned())
    } else if !text.is_empty() {
        Some(text.to_owned())
    } else if request.tools.offered.is_empty() && !request.is_reaction {
        arithmetic::in_goal(request.goal)
    } else {
        None
    };
    Action::Finish { text }
}

/// A JSON object as it is, and any other text as the query.
pub(super) fn arguments(tool: &Tool, value: &str) -> Map<String, Value> {
    reply::arguments(value).unwrap_or_else(|| query(tool, value))
}

pub(super) fn query(tool: &Tool, text: &str) -> Map<String, Value> {
    let field = if tool.is_jira_search() { "jql" } else { "query" };
    (!text.trim().is_empty()).then(|| (field.to_owned(), text.into())).into_iter().collect()
}
