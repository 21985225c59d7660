//! The records of a thread's inbox: messages that came while it could not take them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Message, ThreadId, TraceId};

/// What a message does if its thread is busy or waits. On a free thread it just begins a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// It gets a run of its own after those before it.
    #[default]
    Queue,
    /// A loop run gets it before its next model call. If no such call comes, it is queued.
    Steer,
    /// It cancels the open run, and gets the next one.
    Interrupt,
    /// While the run is suspended it is answered beside that run, which is told of it later. Otherwise it is queued.
    Aside,
}

/// A message in the inbox. It leaves when a run with its id starts, or by one of the other records here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InboxMessage {
    /// The id of the run that it asks for.
    pub id: TraceId,
    /// The agent that it is for.
    pub agent: String,
    /// The message.
    pub message: Message,
    /// How it is delivered.
    pub delivery: Delivery,
    /// The end user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// What else the run is given, in the host's own form.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub options: Value,
}

impl InboxMessage {
    /// A queued message for `agent`.
    pub fn new(id: TraceId, agent: impl Into<String>, message: Message) -> Self {
        Self { id, agent: agent.into(), message, delivery: Delivery::Queue, user_id: None, options: Value::Null }
    }
}

/// A message of the inbox, as the open run was given it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Steering {
    /// The inbox message.
    pub id: TraceId,
    /// What the model reads.
    pub message: Message,
    /// Whether that is ART's account of an [`Aside`], and not the user's own message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tells_of_aside: bool,
}

impl Steering {
    /// The inbox message `id` joins the conversation as `message`.
    pub fn new(id: TraceId, message: Message) -> Self {
        Self { id, message, tells_of_aside: false }
    }
}

/// A message of the inbox that has had its run beside a suspended one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Aside {
    /// The inbox message.
    pub id: TraceId,
    /// The thread of that run.
    pub thread_id: ThreadId,
    /// The text of the message, as the hooks let it pass.
    pub question: String,
    /// The name and arguments of each call that the run made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    /// Its answer, if it came to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
}

impl Aside {
    /// The inbox message `id` had its run on that thread.
    pub fn new(id: TraceId, thread_id: ThreadId, question: impl Into<String>) -> Self {
        Self { id, thread_id, question: question.into(), calls: Vec::new(), answer: None }
    }
}

/// A message of the inbox that gets no run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dismissal {
    /// The inbox message.
    pub id: TraceId,
    /// Why.
    pub error: Error,
}

impl Dismissal {
    /// The inbox message `id` is given up because of `error`.
    pub fn new(id: TraceId, error: Error) -> Self {
        Self { id, error }
    }
}
