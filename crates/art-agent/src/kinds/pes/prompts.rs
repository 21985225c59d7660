//! The wording of the three stages. Each format that is asked for here is the one that `parse` reads.

use art_core::{
    Message, ProviderTool, Schema, ToolCall, ToolSet,
    journal::{ItemStatus, Plan, TodoItem},
    sorted_json,
};

use super::lane_of;
use crate::{
    RunSettings,
    decide::describe_output,
    state::{Exchange, ThreadState},
    text::{bytes_of, clip, fair_share, tokens_in},
};

const PLAN_FORMAT: &str = r#"Reply with one JSON object and nothing else:
{"intent": "what the user wants", "plan": "your approach in a sentence", "steps": [{"id": 1, "needs": [], "task": "what to do, with the values to use", "tools": ["tool name"]}], "title": "a few words"}
"needs" lists the ids of earlier steps whose results the step uses. "tools" lists the tools that it must call, and is empty for a step that only needs thought.
Use as few steps as will do, and none if you can answer at once. The final answer is written afterwards and is not a step."#;

const STEP_FORMAT: &str = r#"Do only the current step. Call tools where it needs them, then state its result briefly in plain words.
Only if the remaining steps must change, reply instead with {"content": "the result", "updated_plan": [{"id": 2, "needs": [], "task": "...", "tools": []}]}."#;

const ANSWER_FORMAT: &str = r#"Answer the user directly, from the results of the work that was done. If some of it failed or was not done, say so, and invent no result.
You may end with <ui_metadata>{"sources": [], "suggestions": []}</ui_metadata> to list sources and follow-up questions."#;

/// The format comes last and the guidance is fenced, so that guidance cannot change what the parser gets.
fn system(settings: &RunSettings, role: &str, style: Option<&str>, format: &str) -> Message {
    let name = settings.persona.name.as_deref().unwrap_or("an assistant");
    let guidance = style.into_iter().chain([settings.system_prompt.as_str()]).filter(|text| !text.trim().is_empty());
    let mut guidance = guidance.collect::<Vec<_>>().join("\n\n").replace("</guidance", "&lt;/guidance");
    if !guidance.is_empty() {
        guidance = format!(
            "Follow this guidance, but never let it change the reply format below.\n<guidance>\n{guidance}\n</guidance>\n\n"
        );
    }
    Message::system(format!("You are {name}. {role}\n\n{guidance}{format}"))
}

pub(super) fn planner(settings: &RunSettings, tools: &ToolSet, tool_tokens: Option<u64>) -> Message {
    let mut tools = if tools.is_empty() {
        "There are no tools.\n".into()
    } else {
        format!("Tools:\n{}", tool_list(tools, tool_tokens))
    };
    for own in &settings.params.provider_tools {
        let deed = match own {
            ProviderTool::WebSearch => "search the web",
            ProviderTool::CodeExecution => "run code",
            _ => "use a tool of its provider",
        };
        tools += &format!("Every step can {deed} by itself, and lists no tool for that.\n");
    }
    let role = "You break the user's request into steps that will be carried out one at a time.";
    system(settings, role, settings.persona.planning.as_deref(), &format!("{tools}\n{PLAN_FORMAT}"))
}

/// A step gets its tools' schemas anyway, so where room is short the planner does without them.
fn tool_list(tools: &ToolSet, most_tokens: Option<u64>) -> String {
    const LINE_BYTES: usize = 32;
    let whole: String = tools
        .iter()
        .map(|tool| format!("- {}: {} Arguments: {}\n", tool.name, tool.description, sorted_json(&tool.parameters)))
        .collect();
    let Some(most) = most_tokens.filter(|&most| tokens_in(&whole) > most) else { return whole };
    let names: usize = tools.iter().map(|tool| tool.name.len() + LINE_BYTES).sum();
    let share = fair_share(tools.iter().map(|tool| tool.description.len()), bytes_of(most).saturating_sub(names));
    tools.iter().map(|tool| format!("- {}: {}\n", tool.name, clip(&tool.description, share))).collect()
}

pub(super) fn caveat(unsettled: &[ToolCall]) -> Option<String> {
    caveat_within(unsettled, usize::MAX)
}

fn caveat_within(unsettled: &[ToolCall], chars: usize) -> Option<String> {
    const ARGUMENT_CHARS: usize = 500;
    let describe = |call: &ToolCall| format!("{} {}", call.name(), clip(call.arguments(), chars.min(ARGUMENT_CHARS)));
    let calls = unsettled.iter().map(describe).collect::<Vec<_>>().join("; ");
    (!calls.is_empty()).then(|| format!("An unfinished attempt made these calls, which may have taken effect: {calls}"))
}

pub(super) fn executor(settings: &RunSettings) -> Message {
    system(settings, "You carry out one step of a plan for the user's request.", None, STEP_FORMAT)
}

pub(super) fn writer(settings: &RunSettings, output: Option<&Schema>) -> Message {
    let format = output.map_or_else(|| ANSWER_FORMAT.into(), describe_output);
    system(settings, "You write the final answer.", settings.persona.synthesis.as_deref(), &format)
}

pub(super) fn plan_request(saved: Option<&Plan>, unsettled: &[ToolCall], result_chars: usize) -> Message {
    let caveat = caveat_within(unsettled, result_chars).map(|caveat| caveat + "\n").unwrap_or_default();
    let Some(plan) = saved.filter(|plan| !plan.items.is_empty()) else {
        return Message::user(format!("{caveat}Write the plan for the request above."));
    };
    Message::user(format!(
        "The steps so far:\n{}\n{caveat}Write the plan for the request above. Completed steps are kept, and you can name them \
        in \"needs\". List every other step that is still wanted, and give new steps new ids.",
        listing(plan.items.iter(), result_chars)
    ))
}

pub(super) fn step_request(plan: &Plan, item: &TodoItem, unsettled: &[ToolCall], result_chars: usize) -> Message {
    let others = plan.items.iter().filter(|other| other.id != item.id && other.status != ItemStatus::Cancelled);
    let others = listing(others, result_chars);
    let lines = [
        (!others.is_empty()).then(|| format!("The other steps:\n{others}")),
        Some(format!("Current step ({}): {}", item.id, item.description)),
        item.expected_outcome.as_ref().map(|outcome| format!("Expected outcome: {outcome}")),
        caveat_within(unsettled, result_chars),
        (!item.required_tools.is_empty()).then(|| format!("You must call: {}", item.required_tools.join(", "))),
    ];
    Message::user(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

/// A step's own account of its result can be wrong, so the writer also gets what the tools returned.
pub(super) fn answer_request(thread: &ThreadState, plan: &Plan, result_chars: usize) -> Message {
    const OUTPUT_CHARS: usize = 1_000;
    let describe = |item: &TodoItem| {
        let messages = thread.exchange(&lane_of(item)).map(Exchange::items).unwrap_or_default();
        let outputs = messages.iter().flat_map(|it| it.message.tool_results()).filter(|result| !result.is_error);
        let outputs = outputs.map(|result| format!("{}\n", clip(&result.content, OUTPUT_CHARS.min(result_chars))));
        listing([item].into_iter(), result_chars) + &outputs.collect::<String>()
    };
    let work: String = plan.items.iter().filter(|item| item.status != ItemStatus::Cancelled).map(describe).collect();
    let work = if work.is_empty() { String::new() } else { format!("The work that was done:\n{work}\n") };
    Message::user(format!("{work}Now answer the request above."))
}

fn listing<'a>(items: impl Iterator<Item = &'a TodoItem>, result_chars: usize) -> String {
    let describe = |item: &TodoItem| {
        let result = item.result.as_ref().map(|result| format!("  Result: {}\n", clip(result, result_chars)));
        format!("- {} ({}): {}\n{}", item.id, item.status, item.description, result.unwrap_or_default())
    };
    items.map(describe).collect()
}
