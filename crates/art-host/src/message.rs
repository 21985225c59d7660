//! A message's options as the inbox stores them, and the run that is made from them.

use art_agent::Run;
use art_core::{
    Error, ErrorKind, Result, Schema, ToolSpec,
    journal::{Guidance, InboxMessage},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shared::Shared;

/// The form of [`InboxMessage::options`]. Part of the stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) credential: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) guidance: Option<Guidance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) caller_tools: Vec<ToolSpec>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(crate) host_data: Value,
}

/// The run that `message` asks for, unless it is another host's. Starting it twice is harmless.
pub(crate) fn run_of(shared: &Shared, message: &InboxMessage, is_aside: bool) -> Result<Option<Run>> {
    let Ok(agent) = shared.team.agent(&message.agent) else { return Ok(None) };
    let options = Option::<Options>::deserialize(&message.options).map_err(|error| {
        Error::new(ErrorKind::InvalidRequest, format!("the options of message {} cannot be read: {error}", message.id))
    })?;
    let Options { context, credential, guidance, output_schema, caller_tools, host_data } = options.unwrap_or_default();
    let mut run = agent.run(message.message.clone()).key(&message.id).unless_ended().host_data(host_data.clone());
    if let Some(user) = &message.user_id {
        run = run.user_id(user);
    }
    if let Some(data) = context {
        run = run.context(data);
    }
    if let Some(name) = credential {
        run = run.credential(name);
    }
    if let Some(guidance) = guidance {
        run = run.guidance(guidance);
    }
    if let Some(schema) = output_schema {
        run = run.output(Schema::compile(schema)?);
    }
    // An aside cannot wait for a result.
    if !is_aside {
        for spec in caller_tools {
            run = run.caller_tool(spec);
        }
    }
    Ok(shared.adopt(&host_data, run))
}
