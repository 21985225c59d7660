//! Rewriting a call so that it holds only text.

use art_core::{
    CallOptions, Error, ErrorKind, Message, Part, Prompt, Result, Role, ToolChoice, ToolResult, ToolSet, ToolSpec,
    sorted_json,
};
use serde_json::Value;

use super::markup::{self, EXAMPLE};

// Small models are sensitive to these words: try a change on a real one.
const MAY_ANSWER: &str = "\nUse only these tools, and give only the required arguments. \
    Never guess what a tool can tell you. If no tool helps, as for small talk, answer in plain words instead.";
const MUST_CALL: &str = "\nYour next reply must call a tool.";
const AFTER_RESULTS: &str = "Now answer my question in plain words, with the details that I asked for.";
const ATTACHED: &str = "What is attached here is output of the tools.\n";
const AFTER_ERRORS: &str = "Correct the call, or tell me in plain words what went wrong.";

/// The tools that the model may call, once the tool choice is applied.
#[derive(Default)]
pub(super) struct Offer {
    pub(super) tools: ToolSet,
    pub(super) is_required: bool,
}

impl Offer {
    pub(super) fn of(options: &CallOptions) -> Result<Self> {
        let tools = options.tools().clone();
        Ok(match &options.params().tool_choice {
            Some(ToolChoice::None) => Self::default(),
            Some(ToolChoice::Required) => Self { tools, is_required: true },
            Some(ToolChoice::Tool(name)) => {
                let missing = || format!("the tool choice names `{name}`, which is not among the tools on offer");
                let tool = tools.find(name).ok_or_else(|| Error::new(ErrorKind::InvalidRequest, missing()))?;
                Self { tools: [tool.clone()].into_iter().collect(), is_required: true }
            }
            _ => Self { tools, is_required: false },
        })
    }

    fn instructions(&self, options: &CallOptions) -> String {
        let tools = self.tools.iter().map(describe).collect::<Vec<_>>().join(", ");
        let mut text = format!(
            "You have these tools:\n<tools>[{tools}]</tools>\n\n\
             To use tools, write only this, with one entry for each call:\n{EXAMPLE}"
        );
        text.push_str(if self.is_required { MUST_CALL } else { MAY_ANSWER });
        if let Some(schema) = options.output_schema() {
            text.push_str(&format!(
                "\nYour final answer must be only JSON that fits this schema: {}",
                sorted_json(schema.json())
            ));
        }
        text
    }
}

fn describe(tool: &ToolSpec) -> String {
    let (name, description) = (Value::from(tool.name.as_str()), Value::from(tool.description.as_str()));
    let parameters = type_first(&sorted_json(&tool.parameters));
    let function = format!(r#"{{"name": {name}, "description": {description}, "parameters": {parameters}}}"#);
    format!(r#"{{"type": "function", "function": {function}}}"#)
}

/// A schema as models have seen them. One that begins with `properties` has a small model copy that key into its call.
fn type_first(schema: &Value) -> String {
    let Some(keywords) = schema.as_object() else { return schema.to_string() };
    let mut keywords: Vec<_> = keywords.iter().collect();
    keywords.sort_by_key(|(keyword, _)| *keyword != "type");
    let written = keywords.into_iter().map(|(keyword, value)| format!("{}:{value}", Value::from(keyword.as_str())));
    format!("{{{}}}", written.collect::<Vec<_>>().join(","))
}

pub(super) fn is_tool_traffic(message: &Message) -> bool {
    message.role() == Role::Tool || message.tool_calls().next().is_some()
}

pub(super) fn as_text(prompt: &Prompt, options: &CallOptions, offer: &Offer) -> (Prompt, CallOptions) {
    let mut params = options.params().clone();
    params.tool_choice = None;
    let mut text_options = options.clone().with_tools(ToolSet::default()).with_params(params);
    let (mut text_prompt, mut rest) = (Prompt::new(), &prompt[..]);
    if !offer.tools.is_empty() {
        let (system, others) = rest.split_at(rest.iter().take_while(|it| it.role() == Role::System).count());
        let texts = system.iter().map(Message::text).chain([offer.instructions(options).into()]);
        text_prompt.push(Message::system(texts.collect::<Vec<_>>().join("\n\n")));
        // A server that enforced the schema would leave the model no way to write a call.
        (text_options, rest) = (text_options.with_output_schema(None), others);
    }
    for exchange in rest.chunk_by(|_, next| next.role() == Role::Tool) {
        match exchange {
            [calls, results @ ..] if is_tool_traffic(calls) => {
                text_prompt.extend([calls_as_text(calls), results_as_text(calls, results)]);
            }
            _ => text_prompt.extend(exchange.iter().cloned()),
        }
    }
    (text_prompt, text_options)
}

fn calls_as_text(message: &Message) -> Message {
    let kept = message.parts().iter().filter(|part| !matches!(part, Part::ToolCall(_))).cloned();
    let gap = if message.text().is_empty() { "" } else { "\n" };
    Message::new(Role::Assistant, kept.chain([Part::text(format!("{gap}{}", markup::write(message.tool_calls())))]))
}

/// One user message for all results, since chat templates want roles to alternate.
fn results_as_text(calls: &Message, messages: &[Message]) -> Message {
    let has_attachments = messages.iter().any(|message| message.attachments().next().is_some());
    let results = || messages.iter().flat_map(Message::tool_results);
    let mut text: String = results().map(|result| result_as_text(calls, result)).collect();
    if has_attachments {
        text.push_str(ATTACHED);
    }
    text.push_str(if results().any(|result| result.is_error) { AFTER_ERRORS } else { AFTER_RESULTS });
    let others = messages.iter().flat_map(Message::parts).filter(|part| !matches!(part, Part::ToolResult(_)));
    Message::new(Role::User, [Part::text(text)].into_iter().chain(others.cloned()))
}

fn result_as_text(calls: &Message, result: &ToolResult) -> String {
    let call = calls.tool_calls().find(|call| call.id() == result.call.id());
    if let Some((_, problem)) = call.and_then(markup::as_unreadable) {
        return format!("Your tool call could not be read: {problem}. Write it in this form:\n{EXAMPLE}\n");
    }
    let outcome = if result.is_error { "failed" } else { "returned" };
    format!("The tool {} {outcome}: {}\n", result.call.name(), result.content)
}
