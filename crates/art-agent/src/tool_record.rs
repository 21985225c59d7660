//! A finished tool call, as a run reports it.

use art_core::{CallId, ToolCall, ToolContent, ToolOutput};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A tool call and its output. In JSON, `output` is the text that the model read and `status` is its kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "FlatRecord", into = "FlatRecord")]
#[non_exhaustive]
pub struct ToolCallRecord {
    /// ART's identity of the call.
    pub id: CallId,
    /// The tool.
    pub tool_name: String,
    /// The arguments; if they were not JSON, their text.
    pub arguments: Value,
    /// The sanitised output.
    pub output: ToolOutput,
    /// What each of the output's attachments is, such as `chart.png, image/png, 5120 bytes`. JSON has only these lines.
    pub attachments: Vec<String>,
}

impl ToolCallRecord {
    pub(crate) fn new(call: &ToolCall, output: ToolOutput) -> Self {
        let attachments = output.attachments.iter().map(ToString::to_string).collect();
        Self {
            id: call.id().clone(),
            tool_name: call.name().to_owned(),
            arguments: arguments(call),
            output,
            attachments,
        }
    }

    /// Whether a crash or a cancellation cut the call off, so that it may have taken effect.
    pub fn is_outcome_unknown(&self) -> bool {
        self.output.content == unknown_outcome().content
    }
}

/// The output of a call that started and was cut off.
pub(crate) fn unknown_outcome() -> ToolOutput {
    ToolOutput::error(
        "The call was interrupted and its outcome is unknown: it may have taken effect. Check before you repeat it.",
    )
}

fn arguments(call: &ToolCall) -> Value {
    call.parse_arguments().unwrap_or_else(|_| call.arguments().into())
}

/// A call that has no output yet, in JSON that is spelt as a [`ToolCallRecord`]'s is.
pub(crate) mod started {
    use art_core::{CallId, ToolCall};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    #[derive(Serialize, Deserialize)]
    struct Started {
        id: CallId,
        tool_name: String,
        arguments: Value,
    }

    pub(crate) fn serialize<S: Serializer>(call: &ToolCall, serializer: S) -> Result<S::Ok, S::Error> {
        Started { id: call.id().clone(), tool_name: call.name().into(), arguments: super::arguments(call) }
            .serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<ToolCall>, D::Error> {
        let Started { id, tool_name, arguments } = Started::deserialize(deserializer)?;
        Ok(Box::new(ToolCall::new(tool_name, arguments.to_string()).with_id(id)))
    }
}

#[derive(Serialize, Deserialize)]
struct FlatRecord {
    id: CallId,
    tool_name: String,
    arguments: Value,
    output: String,
    status: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    metadata: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<String>,
}

impl From<ToolCallRecord> for FlatRecord {
    fn from(ToolCallRecord { id, tool_name, arguments, output, attachments }: ToolCallRecord) -> Self {
        let status = match output.content {
            _ if output.is_success() => "success",
            ToolContent::NeedsApproval(_) => "needs_approval",
            ToolContent::Rejected(_) => "rejected",
            _ => "error",
        };
        Self {
            id,
            tool_name,
            arguments,
            output: output.render().into(),
            status: status.into(),
            metadata: output.metadata,
            attachments,
        }
    }
}

impl From<FlatRecord> for ToolCallRecord {
    /// JSON output comes back as its text.
    fn from(FlatRecord { id, tool_name, arguments, output, status, metadata, attachments }: FlatRecord) -> Self {
        let kind: fn(String) -> ToolContent = match status.as_str() {
            "success" => ToolContent::Text,
            "needs_approval" => ToolContent::NeedsApproval,
            "rejected" => ToolContent::Rejected,
            _ => ToolContent::Error,
        };
        // Rendering a marker shows the words that this kind puts around its text, which are taken off again.
        let frame = ToolOutput::from(kind("\0".into())).render().into_owned();
        let (before, after) = frame.split_once('\0').unwrap_or_default();
        let inner = output.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).unwrap_or(&output);
        let mut output = ToolOutput::from(kind(inner.to_owned()));
        output.metadata = metadata;
        Self { id, tool_name, arguments, output, attachments }
    }
}
