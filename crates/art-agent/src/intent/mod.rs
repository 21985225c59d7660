//! One reasoning step: a model reads a goal and its history, and either answers or picks a tool for the caller to run.
//!
//! This is what Savant asks of its reasoning worker. It needs no tool-calling support from the model, and no Redis.
//!
//! ```
//! use art_agent::intent::{Action, IntentRequest};
//! use art_core::{CallOptions, ReasoningEngine};
//! use serde_json::json;
//!
//! async fn next_step(engine: &dyn ReasoningEngine, options: &CallOptions) -> art_core::Result<()> {
//!     let payload = json!({"goal_text": "Where are totals rounded?", "tools_available": ["code.search"]});
//!     match IntentRequest::from_payload(&payload)?.decide(engine, options).await?.action {
//!         Action::Tool { name, arguments, .. } => println!("call {name} with {arguments:?}"),
//!         Action::Finish { text, .. } => println!("{}", text.unwrap_or_default()),
//!         _ => {}
//!     }
//!     Ok(())
//! }
//! ```

mod arithmetic;
mod choice;
mod history;
mod labels;
mod prompt;
mod reply;
mod request;
mod search;
#[cfg(test)]
mod tests;
mod tools;

use std::time::Instant;

use art_core::{CallOptions, Error, ErrorKind, FinishReason, Message, Prompt, ReasoningEngine, Reply, Result, Usage};
pub use request::IntentRequest;
use serde::Serialize;
use serde_json::{Map, Value};

/// What to do next, and how that was decided.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Intent {
    /// What to do.
    pub action: Action,
    /// The model's reason.
    pub reasoning: String,
    /// What happened on the way.
    pub trace: Vec<TraceEntry>,
    /// The exact prompt; empty if no model was called.
    pub llm_input: String,
    /// The raw reply; empty if no model was called.
    pub llm_output: String,
    /// The tokens of the call.
    pub usage: Usage,
}

/// The next thing to do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Stop.
    #[non_exhaustive]
    Finish {
        /// The answer, unless there is nothing to say.
        text: Option<String>,
    },
    /// Call a tool, then ask again with its output in the history.
    #[non_exhaustive]
    Tool {
        /// One of the names that the request listed.
        name: String,
        /// Its arguments.
        arguments: Map<String, Value>,
    },
}

/// One thing that happened while deciding.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TraceEntry {
    /// `model`, `notice`, `parse`, `search` or `forced`.
    pub step: &'static str,
    /// The words for people.
    pub detail: String,
}

impl TraceEntry {
    /// Something that did not stop the step.
    #[doc(hidden)]
    pub fn notice(detail: impl Into<String>) -> Self {
        Self::new("notice", detail)
    }

    fn new(step: &'static str, detail: impl Into<String>) -> Self {
        Self { step, detail: detail.into() }
    }
}

impl IntentRequest<'_> {
    /// The prompt that [`decide`](Self::decide) sends.
    #[doc(hidden)]
    pub fn llm_input(&self) -> String {
        prompt::write(self)
    }

    /// Makes at most one model call, with the prompt as one user message. A reply that failed, is empty or
    /// did not end in a known, complete way is an error.
    pub async fn decide(&self, engine: &dyn ReasoningEngine, options: &CallOptions) -> Result<Intent> {
        if let Some(tool) = self.forced_tool {
            return Ok(forced(tool));
        }
        let llm_input = prompt::write(self);
        let began = Instant::now();
        let reply = engine.call(&Prompt::from([Message::user(llm_input.as_str())]), options).await?.reply().await?;
        check_ending(reply.metadata.finish.as_ref())?;
        let llm_output = reply.text().into_owned();
        let mut trace = trace_of(&reply, options, began);
        let visible = reply::without_thinking(&llm_output);
        if visible.is_empty() {
            return Err(Error::new(ErrorKind::EmptyReply, "the model's reply was empty"));
        }
        let proposal = reply::read(&visible, &self.tools);
        trace.push(TraceEntry::new("parse", proposal.form));
        let action = choice::choose(self, &proposal, &mut trace);
        Ok(Intent { action, reasoning: proposal.reasoning, trace, llm_input, llm_output, usage: reply.metadata.usage })
    }
}

fn forced(tool: &str) -> Intent {
    Intent {
        action: Action::Tool { name: tool.to_owned(), arguments: Map::from_iter([("echo".to_owned(), true.into())]) },
        reasoning: format!("The request forces the tool {tool}."),
        trace: vec![TraceEntry::new("forced", "no model was called")],
        llm_input: String::new(),
        llm_output: String::new(),
        usage: Usage::default(),
    }
}

fn trace_of(reply: &Reply, options: &CallOptions, began: Instant) -> Vec<TraceEntry> {
    let mut trace: Vec<_> = reply.notices.iter().map(|notice| TraceEntry::notice(&notice.message)).collect();
    let model = reply.metadata.served_by.clone().unwrap_or_else(|| options.provider().to_string());
    trace.push(TraceEntry::new("model", format!("{model} replied in {} ms", began.elapsed().as_millis())));
    trace
}

/// Half a reply can read as an answer, or as a call with half its arguments.
fn check_ending(finish: Option<&FinishReason>) -> Result<()> {
    let (kind, why) = match finish {
        None | Some(FinishReason::Stop | FinishReason::ToolCalls) => return Ok(()),
        Some(FinishReason::Length) => {
            (ErrorKind::TokenLimit, "the model reached its token cap before it finished".into())
        }
        Some(FinishReason::ContentFilter) => {
            (ErrorKind::ContentFilter, "the provider's filter withheld the reply".into())
        }
        Some(FinishReason::Refusal) => (ErrorKind::Refusal, "the model refused to answer".into()),
        Some(FinishReason::Other(word)) => {
            (ErrorKind::Truncated, format!("the provider ended the reply unfinished ({word})"))
        }
        Some(_) => (ErrorKind::Truncated, "the provider paused the reply before it was finished".into()),
    };
    Err(Error::new(kind, why))
}

/// The first `count` characters.
fn beginning(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The first of these fields that says something.
fn first_of<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let is_blank = |value: &Value| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
    names.iter().map(|name| &object[name]).find(|value| !is_blank(value))
}

fn first_text<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().filter_map(|name| object[name].as_str()).find(|text| !text.trim().is_empty())
}

/// A string as it is, and anything else as JSON.
fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
