//! Diversified Search: no tool gets the same query twice, and searching ends within a budget.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{
    Action, IntentRequest, TraceEntry, as_text, beginning, choice, first_of,
    history::{PREVIEW_CHARS, Step},
    reply,
    tools::{Tool, identity},
};

const QUERY_FIELDS: [&str; 3] = ["query", "q", "jql"];
const KEYWORDS: usize = 8;
const FILLERS: &str = "a an the and or \
    about at by for from in into of on over to with \
    how what when where which who whom whose why is are was were \
    find give locate look lookup search show me all any some \
    code doc docs documentation file files project repo repos repository";

/// `wanted` is the model's tool, if it named a search on offer, and `value` its query or arguments.
pub(super) fn choose(
    request: &IntentRequest,
    wanted: Option<&Tool>,
    value: &str,
    trace: &mut Vec<TraceEntry>,
) -> Action {
    let past: Vec<_> = request.history.iter().filter_map(|step| Some((step.search_tool()?, step))).collect();
    let mut give_up = |why: String| {
        let text = Some(digest(&why, &past));
        trace.push(TraceEntry::new("search", why));
        Action::Finish { text }
    };
    if past.len() >= request.search_budget {
        return give_up(format!("The search limit of {} has been reached.", request.search_budget));
    }
    let tried: HashSet<_> =
        past.iter().filter_map(|(tool, step)| Some((identity(tool), fingerprint(step.arguments?)?))).collect();
    let is_new = |(tool, arguments): &(&Tool, Map<String, Value>)| {
        fingerprint(&arguments.clone().into()).is_some_and(|query| !tried.contains(&(tool.identity.clone(), query)))
    };
    let proposed = wanted.map(|tool| (tool, choice::arguments(tool, value))).filter(is_new);
    let is_changed = proposed.is_none();
    let queries = queries(request.goal, value);
    let mut others =
        tools(request, wanted).flat_map(|tool| queries.iter().map(move |text| (tool, choice::query(tool, text))));
    let Some((tool, mut arguments)) = proposed.or_else(|| others.find(is_new)) else {
        return give_up("Every search has been tried.".to_owned());
    };
    if is_changed {
        trace.push(TraceEntry::new("search", format!("chose an untried search with {} instead", tool.name)));
    }
    if let Some(repo) = request.repo {
        arguments.entry("repo").or_insert_with(|| repo.clone());
    }
    Action::Tool { name: tool.name.to_owned(), arguments }
}

fn tools<'r, 'a>(request: &'r IntentRequest<'a>, wanted: Option<&'r Tool<'a>>) -> impl Iterator<Item = &'r Tool<'a>> {
    let goal = request.goal.to_lowercase();
    let jira_fits = !request.tools.are_defaults || ["jira", "issue", "ticket"].iter().any(|word| goal.contains(word));
    let searches = request.tools.offered.iter().filter(|tool| tool.is_search());
    wanted.into_iter().chain(searches.filter(move |tool| jira_fits || !tool.is_jira_search()))
}

/// The model's query, the goal, and the goal's keywords.
fn queries(goal: &str, value: &str) -> [String; 3] {
    let proposed = match reply::arguments(value) {
        Some(arguments) => first_of(&arguments.into(), &QUERY_FIELDS).map(as_text).unwrap_or_default(),
        None => value.to_owned(),
    };
    let words = goal.split_whitespace().map(str::to_lowercase);
    let is_filler = |word: &str| {
        let word = word.trim_matches(|c: char| c.is_ascii_punctuation());
        FILLERS.split(' ').any(|filler| filler == word)
    };
    let keywords: Vec<_> = words.filter(|word| !is_filler(word)).take(KEYWORDS).collect();
    [proposed, goal.to_owned(), keywords.join(" ")]
}

/// What two searches are compared by: the query or, where there is none, all that the model chose.
fn fingerprint(arguments: &Value) -> Option<String> {
    let text = match (first_of(arguments, &QUERY_FIELDS), arguments) {
        (Some(query), _) => as_text(query),
        (None, Value::Object(fields)) => {
            let chosen = fields.iter().filter(|(name, _)| *name != "repo" && !QUERY_FIELDS.contains(&name.as_str()));
            let mut chosen: Vec<_> = chosen.map(|(name, value)| format!("{name}={value}")).collect();
            chosen.sort();
            chosen.join(" ")
        }
        (None, other) => as_text(other),
    };
    Some(one_line(&text).to_lowercase()).filter(|text| !text.is_empty())
}

fn digest(why: &str, past: &[(&str, &Step)]) -> String {
    let lines = (1..).zip(past).map(|(number, (tool, step))| {
        format!("\n{number}. {tool}: {}", one_line(beginning(&step.preview(), PREVIEW_CHARS)))
    });
    let lead = if past.is_empty() { "" } else { " The searches found:" };
    [why.to_owned(), lead.to_owned()].into_iter().chain(lines).collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
