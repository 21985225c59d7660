//! Writing the prompt. What the request says is only ever appended, never interpreted.

use serde_json::Value;

use super::{IntentRequest, as_text, first_text, history::Step, tools::Tools};

const NO_PERSONA: &str = "You are a careful assistant who answers briefly.";
const DECIDING: &str = "\
Decide on the one next step towards the goal below.
- If you can answer from what you know or from earlier results, finish.
- Otherwise pick one of the tools listed here.
- Do not send a tool a query that it has had before.
- Take four steps at most in all.";
const ANSWERING: &str = "You have no tools here, so answer the goal below from what you know and from what is given.";
const REACTING: &str = "\
The goal below shows a message in a conversation. Agree or disagree with it, and say why.
If you have nothing worth adding, ignore it.";
const DECISION_FORM: &str = "\
ACTION: finish, or the name of one tool
RESULT: the full answer; for a tool, its query or a JSON object of its arguments";
const ANSWER_FORM: &str = "ACTION: finish\nRESULT: the full answer";
const REACTION_FORM: &str = "ACTION: agree, disagree or ignore\nRESULT: what you say, or nothing if you ignore it";

const PERSONA: &str = "## Persona";
const DRIVER: &str = "## Driver";
const INSTRUCTIONS: &str = "## Additional Instructions";
const RULES: &str = "## Rules";
const TASK: &str = "## Your Task";
const TOOLS: &str = "## Available Tools";
const HISTORY: &str = "## Previous Actions and Results";
const GOAL: &str = "Goal:";
const FORM: &str = "Reply with these three labels, each at the start of a line:";
/// Savant's Council puts these around the transcript that it sends as the goal.
const TRANSCRIPT_LABELS: [&str; 2] = ["Conversation History:", "CURRENT CONTEXT:"];

pub(super) fn write(request: &IntentRequest) -> String {
    let rules = rules(request.rules);
    let identity = [
        (PERSONA, request.persona),
        (DRIVER, request.driver),
        (INSTRUCTIONS, request.instructions),
        (RULES, Some(rules.as_str()).filter(|rules| !rules.is_empty())),
    ];
    let mut prompt = String::new();
    if identity[..3].iter().all(|(_, text)| text.is_none()) {
        prompt.extend([NO_PERSONA, "\n\n"]);
    }
    let (task, form) = match (request.is_reaction, request.tools.offered.is_empty()) {
        (true, _) => (REACTING, REACTION_FORM),
        (false, true) => (ANSWERING, ANSWER_FORM),
        (false, false) => (DECIDING, DECISION_FORM),
    };
    let tools = tools(&request.tools);
    let history = history(&request.history);
    let situation = [(TASK, Some(task)), (TOOLS, tools.as_deref()), (HISTORY, history.as_deref())];
    for (heading, text) in identity.into_iter().chain(situation) {
        prompt.extend(text.into_iter().flat_map(|text| [heading, "\n", text, "\n\n"]));
    }
    prompt.extend([GOAL, " ", request.goal, "\n\n", FORM, "\n", form, "\nREASONING: one sentence on why"]);
    prompt
}

/// Whether `text` repeats the prompt instead of answering it.
pub(super) fn is_echo(text: &str) -> bool {
    // `## Rules` is left out, since many a real answer has that heading.
    let labels = [PERSONA, DRIVER, INSTRUCTIONS, TASK, TOOLS, HISTORY, GOAL, FORM].into_iter().chain(TRANSCRIPT_LABELS);
    labels.filter(|label| text.contains(label)).count() >= 2
}

fn rules(rules: &Value) -> String {
    let rulesets = rules["agent_rulesets"].as_array().into_iter().flatten();
    let rulesets = rulesets.filter_map(|set| first_text(set, &["rules_md", "summary"]).map(String::from));
    let global = rules["global_amr"]["rules"].as_array().into_iter().flatten();
    rulesets.chain(global.map(|rule| format!("- {}", as_text(rule)))).collect::<Vec<_>>().join("\n")
}

fn tools(tools: &Tools) -> Option<String> {
    let names: Vec<_> = tools.offered.iter().map(|tool| tool.name).collect();
    let mut text = names.join(", ");
    text.extend(tools.offered.iter().filter_map(|tool| tool.catalog_line).flat_map(|line| ["\n- ", line]));
    (!names.is_empty()).then_some(text)
}

fn history(steps: &[Step]) -> Option<String> {
    let line = |(number, step): (usize, &Step)| {
        let tool = step.tool.map(|tool| format!(" {tool}")).unwrap_or_default();
        let arguments = step.arguments.map(|arguments| format!("\n   (called with {arguments})")).unwrap_or_default();
        format!("{number}. {}{tool}: {}{arguments}", step.action, step.preview())
    };
    (!steps.is_empty()).then(|| (1..).zip(steps).map(line).collect::<Vec<_>>().join("\n"))
}
