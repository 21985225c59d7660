//! Tool calls and their results, with ids that survive a change of provider.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Opaque;
use crate::{
    CallId,
    ids::{nine_alphanumerics, stable_hash},
    tool::wire_name,
};

/// Which call something is about: ART's id, the tool, and the provider's id where it gave one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallRef {
    id: CallId,
    name: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    issued: Option<Arc<IssuedId>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct IssuedId {
    provider: String,
    id: String,
}

impl CallRef {
    /// ART's own identity of the call.
    pub fn id(&self) -> &CallId {
        &self.id
    }

    /// The tool's registered name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The id that the provider gave the call.
    pub fn provider_id(&self) -> Option<&str> {
        self.issued.as_ref().map(|issued| issued.id.as_str())
    }

    /// The id that the provider gave the call, if that provider is `provider`.
    pub fn id_issued_by(&self, provider: &str) -> Option<&str> {
        self.issued.as_ref().filter(|issued| issued.provider == provider).map(|issued| issued.id.as_str())
    }

    /// The id to send to `provider`: its own unchanged, else nine letters and digits, which every wire accepts.
    pub fn wire_id(&self, provider: &str) -> Cow<'_, str> {
        let own = self.id.as_str();
        match self.id_issued_by(provider) {
            Some(issued) => issued.into(),
            None if own.len() == 9 && own.bytes().all(|byte| byte.is_ascii_alphanumeric()) => own.into(),
            None => nine_alphanumerics(stable_hash(own)).into(),
        }
    }

    /// The tool's name as it is sent; see [`ToolSpec::wire_name`](crate::ToolSpec::wire_name).
    pub fn wire_name(&self) -> Cow<'_, str> {
        wire_name(&self.name)
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    #[serde(flatten)]
    call: CallRef,
    arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opaque: Option<Opaque>,
}

impl ToolCall {
    /// A call with a new id. `arguments` is JSON text as the model wrote it, valid or not; blank means `{}`.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        let call = CallRef { id: CallId::generate(), name: name.into().into(), issued: None };
        Self { call, arguments: String::new(), opaque: None }.with_arguments(arguments)
    }

    /// Replaces ART's id.
    pub fn with_id(mut self, id: impl Into<CallId>) -> Self {
        self.call.id = id.into();
        self
    }

    /// Notes the id that `provider` gave the call. An empty id counts as none.
    pub fn with_provider_id(mut self, provider: impl Into<String>, id: impl Into<String>) -> Self {
        let issued = IssuedId { provider: provider.into(), id: id.into() };
        self.call.issued = (!issued.id.is_empty()).then(|| Arc::new(issued));
        self
    }

    /// Replaces the arguments.
    pub fn with_arguments(mut self, arguments: impl Into<String>) -> Self {
        self.arguments = arguments.into();
        if self.arguments.trim().is_empty() {
            self.arguments = "{}".into();
        }
        self
    }

    /// Attaches a provider's data.
    pub fn with_opaque(mut self, opaque: Opaque) -> Self {
        self.opaque = Some(opaque);
        self
    }

    /// Its ids and its tool.
    pub fn reference(&self) -> &CallRef {
        &self.call
    }

    /// ART's own identity of the call.
    pub fn id(&self) -> &CallId {
        &self.call.id
    }

    /// The tool's registered name.
    pub fn name(&self) -> &str {
        &self.call.name
    }

    /// The arguments as the model wrote them.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// The arguments as JSON, of 100,000 values at most.
    pub fn parse_arguments(&self) -> serde_json::Result<Value> {
        crate::parse_bounded_json(&self.arguments)
    }

    /// The arguments to send back to a provider: `{}` unless they are a JSON object, since anything else gets every
    /// later request refused.
    pub fn wire_arguments(&self) -> &str {
        let is_object = self.arguments.trim_start().starts_with('{')
            && serde_json::from_str::<serde::de::IgnoredAny>(&self.arguments).is_ok();
        if is_object { &self.arguments } else { "{}" }
    }

    /// A signature or the like.
    pub fn opaque(&self) -> Option<&Opaque> {
        self.opaque.as_ref()
    }
}

/// What the model is told about one of its calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call that this answers.
    pub call: CallRef,
    /// The text that the model reads.
    pub content: String,
    /// Whether the call failed.
    #[serde(default)]
    pub is_error: bool,
}

impl ToolResult {
    /// A successful result.
    pub fn new(call: &CallRef, content: impl Into<String>) -> Self {
        Self { call: call.clone(), content: content.into(), is_error: false }
    }

    /// A failed result.
    pub fn error(call: &CallRef, content: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(call, content) }
    }
}
