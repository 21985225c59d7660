//! What `useChat` sends. Of all its messages, only the new one and the answers to waits are read.

use std::collections::BTreeMap;

use art_agent::Decision;
use art_core::{
    Part,
    journal::{Suspension, SuspensionKind},
};
use art_host::Delivery;
use serde::Deserialize;

use crate::{
    chat::{MessageKey, Question},
    failure::Failure,
    input::{self, ClientTool, RawJson},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ChatRequest {
    pub(super) id: String,
    #[serde(default)]
    messages: Vec<UiMessage>,
    /// In place of `messages`, from an application that sends only the last.
    message: Option<UiMessage>,
    trigger: Option<Trigger>,
    message_id: Option<String>,
    tools: Option<RawJson>,
    context: Option<RawJson>,
    delivery: Option<Delivery>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Trigger {
    SubmitMessage,
    RegenerateMessage,
}

#[derive(Deserialize)]
struct UiMessage {
    id: String,
    role: Role,
    parts: Vec<UiPart>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    System,
    User,
    Assistant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UiPart {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    url: Option<String>,
    media_type: Option<String>,
    filename: Option<String>,
    state: Option<String>,
    tool_call_id: Option<String>,
    provider_executed: Option<bool>,
    approval: Option<UiApproval>,
    output: Option<RawJson>,
    error_text: Option<String>,
}

#[derive(Deserialize)]
struct UiApproval {
    id: String,
    approved: Option<bool>,
    reason: Option<String>,
}

/// What the client says in answer to a wait, which may not be open or exist at all.
pub(super) struct GivenAnswer {
    /// Of the wait for a yes or no, and of the part for a result.
    id: String,
    is_result: bool,
    pub(super) decision: Decision,
}

impl GivenAnswer {
    pub(super) fn is_for(&self, wait: &Suspension) -> bool {
        match wait.kind {
            SuspensionKind::ToolResult => self.is_result && self.id == wait.request.call.id().as_str(),
            SuspensionKind::Question => self.is_result == wait.answer_schema.is_some() && self.id == wait.id,
            SuspensionKind::Approval => !self.is_result && self.id == wait.id,
            _ => false,
        }
    }
}

impl ChatRequest {
    fn messages(&self) -> impl DoubleEndedIterator<Item = (String, &UiMessage)> {
        let listed = self.messages.iter().enumerate().map(|(index, message)| (format!("messages[{index}]"), message));
        listed.chain(self.message.iter().map(|message| ("message".to_owned(), message)))
    }

    /// The user's message that is to be answered. An approval may be sent while a later message is the last.
    fn new_message(&self) -> Option<(String, &UiMessage)> {
        let is_named = |message: &UiMessage| self.message_id.as_ref() == Some(&message.id);
        let continues = self.messages().any(|(_, message)| message.role == Role::Assistant && is_named(message));
        self.messages().next_back().filter(|(_, last)| last.role == Role::User && !continues)
    }

    pub(super) fn regenerates(&self) -> bool {
        self.trigger == Some(Trigger::RegenerateMessage)
    }

    /// Whether it regenerates or edits.
    pub(super) fn replaces_its_message(&self) -> bool {
        self.new_message().is_some_and(|(_, last)| self.regenerates() || self.message_id.as_ref() == Some(&last.id))
    }

    pub(super) fn answers(&self) -> Result<Vec<GivenAnswer>, Failure> {
        let mut answers = Vec::new();
        for (field, message) in self.messages().filter(|(_, message)| message.role == Role::Assistant) {
            for (index, part) in message.parts.iter().enumerate() {
                answers.extend(part.answer(|| format!("{field}.parts[{index}]"))?);
            }
        }
        Ok(answers)
    }

    pub(super) fn into_question(self) -> Result<Option<Question>, Failure> {
        let Some((field, UiMessage { id, parts, .. })) = self.new_message() else { return Ok(None) };
        input::check_id(&format!("{field}.id"), id)?;
        let parts = parts
            .iter()
            .enumerate()
            .filter_map(|(index, part)| part.content(&format!("{field}.parts[{index}]")).transpose());
        let message = input::user_message(&format!("{field}.parts"), parts.collect::<Result<_, _>>()?)?;
        Ok(Some(Question {
            key: MessageKey::new(&self.id, id, &message, ""),
            message,
            tools: input::client_tools(self.tools.as_ref().map(tools_in).transpose()?.unwrap_or_default())?,
            context: self.context.map(|context| context.value("context")).transpose()?,
            delivery: self.delivery,
        }))
    }
}

/// A list, or an object by name as the SDK's own tool sets are.
fn tools_in(tools: &RawJson) -> Result<Vec<ClientTool>, Failure> {
    if tools.is_list() {
        return tools.read("tools");
    }
    let name = |(name, mut tool): (String, ClientTool)| {
        tool.name = name;
        tool
    };
    Ok(tools.read::<BTreeMap<_, _>>("tools")?.into_iter().map(name).collect())
}

impl UiPart {
    fn content(&self, field: &str) -> Result<Option<Part>, Failure> {
        let missing = |name: &str| Failure::in_field(field, format!("missing field `{name}`"));
        match self.kind.as_str() {
            "text" => Ok(Some(Part::text(self.text.as_ref().ok_or_else(|| missing("text"))?))),
            "file" => {
                let url = self.url.as_ref().ok_or_else(|| missing("url"))?;
                let media_type = self.media_type.as_deref();
                let name = self.filename.as_deref();
                input::attachment_at(&format!("{field}.url"), url, media_type.unwrap_or_default(), name).map(Some)
            }
            // The SDK does not give these to a model either.
            kind if kind.starts_with("data-") => Ok(None),
            kind => Err(Failure::in_field(&format!("{field}.type"), format!("a user's message cannot hold `{kind}`"))),
        }
    }

    fn answer(&self, field: impl Fn() -> String) -> Result<Option<GivenAnswer>, Failure> {
        let decision = match self.state.as_deref() {
            Some("approval-responded") => {
                let Some(UiApproval { id, approved: Some(approved), reason }) = &self.approval else {
                    return Err(Failure::in_field(&format!("{}.approval", field()), "it needs `id` and `approved`"));
                };
                let mut decision = if *approved { Decision::approve() } else { Decision::deny() };
                decision.reason.clone_from(reason);
                return Ok(Some(GivenAnswer { id: id.clone(), is_result: false, decision }));
            }
            // Every result that has come from ART is marked so.
            _ if self.provider_executed == Some(true) => return Ok(None),
            Some("output-available") => {
                let output = self.output.as_ref().map(|output| output.value(&format!("{}.output", field())));
                Decision::answer(output.transpose()?.unwrap_or_default())
            }
            Some("output-error") => Decision::deny().with_reason(self.error_text.clone().unwrap_or_default()),
            _ => return Ok(None),
        };
        Ok(self.tool_call_id.clone().map(|id| GivenAnswer { id, is_result: true, decision }))
    }
}
