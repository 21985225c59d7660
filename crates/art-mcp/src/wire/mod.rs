//! What a server sends, made fit for rmcp.
//!
//! rmcp drops a message that it cannot decode whole, and the call that waits for it then runs into its timeout. So
//! each message is read here first, as leniently as it can be.

mod frames;
mod json;

use rmcp::model::{ErrorCode, ServerResult};
use serde_json::{Map, Value, json};

pub(crate) use self::frames::{events, readable_lines};

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The codes of errors that stand in for an answer. They lie far from any that a server uses.
pub(crate) const UNREADABLE: ErrorCode = ErrorCode(i32::MIN);
pub(crate) const TOO_LARGE: ErrorCode = ErrorCode(i32::MIN + 1);
/// A result under this key matches none of rmcp's types, so it arrives as it was sent.
const WRAPPER: &str = "art/result";

/// The message in `text`, if it holds one. An answer without a usable id is taken to be for `request`.
pub(crate) fn message(text: &str, request: Option<&Value>) -> Option<Value> {
    // A server that prints without ending its line puts words in front of its answer.
    let (words, text) = text.split_at(text.find('{')?);
    let follows_words = !words.trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}').is_empty();
    let mut fields = match json::parse(text) {
        Ok(Value::Object(fields)) => fields,
        Err(cause) if !follows_words => {
            let id = id_of_broken_answer(text, request)?;
            return Some(error(&id, UNREADABLE, &format!("gave an answer that is not JSON: {cause}")));
        }
        _ => return None,
    };
    if fields.contains_key("method") {
        fields.insert("jsonrpc".into(), "2.0".into());
        return (!follows_words).then_some(Value::Object(fields));
    }
    // Without the version, a line of a JSON log could pass for an answer.
    if request.is_none() && !fields.contains_key("jsonrpc") {
        return None;
    }
    let id = fields.remove("id").filter(|id| !id.is_null()).or_else(|| request.cloned()).unwrap_or_default();
    Some(match (fields.remove("error"), fields.remove("result")) {
        (Some(report), _) if !report.is_null() => reported_error(&id, &report),
        (_, Some(result)) => json!({"jsonrpc": "2.0", "id": id, "result": result_for_rmcp(result)}),
        _ => error(&id, UNREADABLE, "gave an answer with neither a result nor an error"),
    })
}

pub(crate) fn error(id: &Value, code: ErrorCode, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// The result as the server sent it.
pub(crate) fn result_of(result: ServerResult) -> Value {
    let mut result = match result {
        ServerResult::CustomResult(custom) => custom.0,
        typed => json!(typed),
    };
    result.get_mut(WRAPPER).map(Value::take).unwrap_or(result)
}

fn reported_error(id: &Value, report: &Value) -> Value {
    let code = report["code"].as_i64().and_then(|code| code.try_into().ok());
    let message = report["message"].as_str().or(report.as_str()).map_or_else(|| report.to_string(), String::from);
    let mut answer = error(id, code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode), &message);
    answer["error"]["data"] = report["data"].clone();
    answer
}

/// rmcp needs to read two kinds itself: the handshake, and the tool list, for the parameters that go into headers.
fn result_for_rmcp(result: Value) -> Value {
    let has = |field: &str| result.get(field).is_some() && result.get("content").is_none();
    if has("protocolVersion") || has("supportedVersions") {
        return result;
    }
    match result["tools"].as_array() {
        Some(tools) if has("tools") => {
            let tools: Vec<_> = tools.iter().filter_map(sound_tool).collect();
            json!({"tools": tools, "nextCursor": result["nextCursor"].as_str()})
        }
        _ => Value::Object(Map::from_iter([(WRAPPER.to_owned(), result)])),
    }
}

/// The fields that ART uses, where they have the right type.
fn sound_tool(tool: &Value) -> Option<Value> {
    Some(json!({
        "name": tool["name"].as_str()?,
        "title": tool["title"].as_str(),
        "description": tool["description"].as_str(),
        "inputSchema": tool["inputSchema"].as_object().unwrap_or(&Map::new()),
        "outputSchema": tool["outputSchema"].as_object(),
    }))
}

/// SDKs write the id either before the result or last of all, so it can be read although the result cannot.
fn id_of_broken_answer(text: &str, request: Option<&Value>) -> Option<Value> {
    let fields = |text: String| serde_json::from_str::<Map<String, Value>>(&text).ok();
    let outcome = ["\"result\"", "\"error\""].into_iter().filter_map(|key| text.find(key)).min()?;
    let mut before = fields(format!("{}\"result\":0}}", &text[..outcome]))?;
    let last = || fields(format!("{{{}", &text[text.rfind("\"id\"")?..]))?.remove("id");
    request.cloned().or_else(|| before.remove("id")).or_else(last)
}
