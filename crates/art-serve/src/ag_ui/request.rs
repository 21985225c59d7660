//! A `RunAgentInput`. Of all its messages, only the new one and the results of open calls are read.

use art_agent::Decision;
use art_core::{
    Part,
    journal::{Suspension, SuspensionKind},
};
use art_host::Delivery;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    chat::{MessageKey, Question},
    failure::Failure,
    input::{self, ClientTool, RawJson},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RunInput {
    pub(super) thread_id: String,
    pub(super) run_id: String,
    messages: Vec<InputMessage>,
    #[serde(default)]
    tools: Vec<ClientTool>,
    context: Option<RawJson>,
    state: Option<RawJson>,
    forwarded_props: Option<RawJson>,
    resume: Option<Vec<Resumption>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputMessage {
    id: String,
    role: String,
    content: Option<RawJson>,
    tool_call_id: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resumption {
    interrupt_id: String,
    status: Status,
    payload: Option<RawJson>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Resolved,
    Cancelled,
}

#[derive(Deserialize)]
struct Approval {
    approved: bool,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct ContentPart {
    text: Option<String>,
    source: Option<Source>,
    metadata: Option<FileMetadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    #[serde(rename = "type")]
    kind: String,
    value: String,
    #[serde(default)]
    mime_type: String,
}

#[derive(Deserialize)]
struct FileMetadata {
    filename: Option<String>,
}

impl RunInput {
    pub(super) fn resumes(&self) -> bool {
        self.resume.iter().flatten().next().is_some()
    }

    /// A page that has just loaded has no messages.
    pub(super) fn is_only_looking(&self) -> bool {
        self.messages.is_empty() && !self.resumes()
    }

    /// The last message, if it is the user's.
    pub(super) fn take_question(&mut self) -> Result<Option<Question>, Failure> {
        let Some(last) = self.messages.last().filter(|last| last.role == "user") else { return Ok(None) };
        let field = format!("messages[{}]", self.messages.len() - 1);
        input::check_id(&format!("{field}.id"), &last.id)?;
        let field = format!("{field}.content");
        let message = input::user_message(&field, parts_of(last, &field)?)?;

        let mut context = Map::new();
        for (name, given) in
            [("context", &self.context), ("state", &self.state), ("forwardedProps", &self.forwarded_props)]
        {
            let value = given.as_ref().map(|given| given.value(name)).transpose()?;
            let is_empty = |value: &Value| *value == serde_json::json!({}) || *value == serde_json::json!([]);
            context.extend(value.filter(|value| !is_empty(value)).map(|value| (name.to_owned(), value)));
        }
        let delivery = context.get("forwardedProps").and_then(|props| props.get("delivery")).map(Delivery::deserialize);
        Ok(Some(Question {
            key: MessageKey::new(&self.thread_id, &last.id, &message, &self.run_id),
            message,
            delivery: delivery.transpose().map_err(|error| Failure::in_field("forwardedProps.delivery", error))?,
            context: (!context.is_empty()).then(|| context.into()),
            tools: input::client_tools(std::mem::take(&mut self.tools))?,
        }))
    }

    fn resumption_of(&self, wait: &Suspension) -> Option<(usize, &Resumption)> {
        let is_interrupt = matches!(wait.kind, SuspensionKind::Approval | SuspensionKind::Question);
        self.resume.iter().flatten().enumerate().find(|(_, entry)| is_interrupt && entry.interrupt_id == wait.id)
    }

    fn result_of(&self, wait: &Suspension) -> Option<(usize, &InputMessage)> {
        if wait.kind != SuspensionKind::ToolResult {
            return None;
        }
        let call = wait.request.call.id().as_str();
        // A result that ART itself has sent is not an answer.
        let is_it = |message: &InputMessage| {
            message.tool_call_id.as_deref() == Some(call) && message.id != super::messages::result_id(call)
        };
        self.messages.iter().enumerate().rfind(|(_, message)| message.role == "tool" && is_it(message))
    }

    pub(super) fn is_answering(&self, wait: &Suspension) -> bool {
        self.resumption_of(wait).is_some() || self.result_of(wait).is_some()
    }

    pub(super) fn answers_to<'a>(&self, open: &'a [Suspension]) -> Result<Vec<(&'a Suspension, Decision)>, Failure> {
        let mut answers = Vec::new();
        for wait in open {
            if let Some((index, entry)) = self.resumption_of(wait) {
                answers.push((wait, entry.decision(wait, &format!("resume[{index}].payload"))?));
            } else if let Some((index, message)) = self.result_of(wait) {
                answers.push((wait, message.decision(&format!("messages[{index}].content"))?));
            }
        }
        Ok(answers)
    }
}

impl Resumption {
    fn decision(&self, wait: &Suspension, field: &str) -> Result<Decision, Failure> {
        if self.status == Status::Cancelled {
            return Ok(Decision::deny());
        }
        let payload = self.payload.as_ref().ok_or_else(|| Failure::in_field(field, "it is missing"))?;
        if wait.answer_schema.is_some() {
            return Ok(Decision::answer(payload.value(field)?));
        }
        let Approval { approved, reason } = payload.read(field)?;
        let mut decision = if approved { Decision::approve() } else { Decision::deny() };
        decision.reason = reason;
        Ok(decision)
    }
}

impl InputMessage {
    fn decision(&self, field: &str) -> Result<Decision, Failure> {
        if let Some(error) = &self.error {
            return Ok(Decision::deny().with_reason(error));
        }
        let content = self.content.as_ref().ok_or_else(|| Failure::in_field(field, "it is missing"))?;
        Ok(Decision::answer(content.value(field)?))
    }
}

fn parts_of(message: &InputMessage, field: &str) -> Result<Vec<Part>, Failure> {
    let content = message.content.as_ref().ok_or_else(|| Failure::in_field(field, "it is missing"))?;
    if content.is_text() {
        return Ok(vec![Part::text(content.read::<String>(field)?)]);
    }
    let part = |(index, ContentPart { text, source, metadata })| {
        let field = format!("{field}[{index}]");
        let name = metadata.and_then(|metadata: FileMetadata| metadata.filename);
        match (text, source) {
            (Some(text), _) => Ok(Part::text(text)),
            (_, Some(source)) if source.kind == "data" => input::attachment(&field, &source.value, name.as_deref()),
            (_, Some(source)) => input::attachment_at(&field, &source.value, &source.mime_type, name.as_deref()),
            _ => Err(Failure::in_field(&field, "it needs `text` or `source`")),
        }
    };
    content.read::<Vec<ContentPart>>(field)?.into_iter().enumerate().map(part).collect()
}
