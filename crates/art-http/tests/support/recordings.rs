//! Replays recorded provider traffic through an adapter: whole, cut in pieces, and with a follow-up request.
//!
//! Include it with `#[path = "../../../art-http/tests/support/recordings.rs"] mod recordings;`. It needs `art-core` and
//! `serde_json`. The recordings are read from `RECORDINGS`, or else from `../shared/recordings` beside the workspace.

#[path = "server.rs"]
pub(crate) mod server;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use art_core::{
    AdapterOptions, ArgumentsDelta, CallOptions, EventKind, FinishReason, Message, Prompt, ProviderAdapter,
    ProviderConfig, Reply, ReplyBuilder, Result, ToolResult,
};
use serde_json::{Value, json};
use server::{Script, Server, Step};

/// Checks every case of `<wire>.jsonl` and panics with all that fail. `build` gets a config with a key and a base URL,
/// whose provider name is the recorded host's, such as `groq`.
pub(crate) async fn replay_all<A: ProviderAdapter>(wire: &str, build: impl Fn(&ProviderConfig) -> Result<A>) {
    let beside_workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/recordings");
    let file = std::env::var_os("RECORDINGS").map_or(beside_workspace, PathBuf::from).join(format!("{wire}.jsonl"));
    let cases = std::fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let server = Server::start(Script::default());
    let mut failures = Vec::new();
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let options = AdapterOptions::new().with_base_url(server.url()).with_api_key("not-a-real-key");
        let config = ProviderConfig::new(text(&case["provider"]), "model").with_options(options);
        let adapter = build(&config).unwrap();
        let options = CallOptions::new("thread", config).with_stream(case["stream"] == true);
        if let Err(failure) = check(&case, &server, &adapter, &options).await {
            failures.push(format!("{}: {failure:.400}", case["id"]));
        }
    }
    let count = cases.lines().count();
    assert!(count > 0 && failures.is_empty(), "{} of {count} failed:\n{}", failures.len(), failures.join("\n"));
    println!("{wire}: {count} recordings pass");
}

type Check = Result<(), String>;

async fn check(case: &Value, server: &Server, adapter: &impl ProviderAdapter, options: &CallOptions) -> Check {
    let body = &body_of(case);
    let mut prompt = Prompt::from("Hello");
    let mut last_reply = None;
    for steps in [vec![Step::send(body)], pieces(body, text(&case["id"]))] {
        let headers = case["response"]["headers"].as_object().into_iter().flatten();
        let headers = headers.map(|(name, value)| (name.clone(), text(value).into())).collect();
        server.set(Script { status: case["response"]["status"].as_u64().unwrap() as u16, headers, steps });
        let outcome = async { adapter.call(&prompt, options).await?.reply().await }.await;
        compare(&outcome, &case["expected"])?;
        last_reply = outcome.ok();
    }
    check_argument_deltas(case, adapter, options).await?;
    let (Some(reply), Some(must_echo)) = (last_reply, case["follow_up"]["must_echo"].as_array()) else { return Ok(()) };

    // Through JSON, as a journal would store it.
    prompt.push(serde_json::from_value(json!(reply.message)).unwrap());
    prompt.extend(reply.message.tool_calls().map(|call| Message::tool(ToolResult::new(call.reference(), "done"))));
    if reply.message.tool_calls().next().is_none() {
        prompt.push(Message::user("Go on"));
    }
    adapter.call(&prompt, options).await.map_err(|error| format!("the follow-up failed: {error}"))?;
    let sent: Value = serde_json::from_slice(&server.last_body()).map_err(|error| format!("bad request: {error}"))?;
    let spelling = |json: &Value| match case["wire"] == "gemini" {
        true => json.to_string().replace('-', "+").replace('_', "/"),
        false => json.to_string(),
    };
    let sent = spelling(&sent);
    let lost = must_echo.iter().find(|wanted| !sent.contains(spelling(wanted).trim_matches('"')));
    lost.map_or(Ok(()), |lost| Err(format!("not sent back: {lost}")))
}

/// Asking for deltas changes nothing else, and those of a call add up to it.
async fn check_argument_deltas(case: &Value, adapter: &impl ProviderAdapter, options: &CallOptions) -> Check {
    let mut deltas: Vec<ArgumentsDelta> = Vec::new();
    let read = async {
        let mut events = adapter.call(&"Hello".into(), &options.clone().with_argument_deltas(true)).await?;
        let mut reply = ReplyBuilder::new();
        while let Some(event) = events.next().await {
            match event.into_kind() {
                EventKind::ArgumentsDelta(delta) => deltas.push(*delta),
                other => reply.push(other)?,
            }
        }
        Ok(reply.finish())
    };
    let outcome: Result<Reply> = read.await;
    compare(&outcome, &case["expected"])?;
    let Ok(reply) = outcome else { return Ok(()) };
    let streams_calls = matches!(text(&case["wire"]), "openai-chat" | "openai-responses" | "anthropic" | "bedrock");
    for call in reply.message.tool_calls() {
        let own = deltas.extract_if(.., |delta| delta.id == *call.id() && delta.tool_name == call.name());
        let joined: String = own.map(|delta| delta.text).collect();
        let is_due = streams_calls && options.stream() && call.arguments() != "{}" && has_pieces(case);
        if joined != call.arguments() && (is_due || !joined.is_empty()) {
            return Err(format!("the deltas of {} add up to {joined:?}", call.arguments()));
        }
    }
    deltas.first().map_or(Ok(()), |stray| Err(format!("{stray:?} belongs to no call")))
}

fn body_of(case: &Value) -> Vec<u8> {
    let Some(hex) = case["response"]["body_hex"].as_str().filter(|hex| !hex.is_empty()) else {
        return text(&case["response"]["body"]).into();
    };
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn has_pieces(case: &Value) -> bool {
    let body = body_of(case);
    let body = String::from_utf8_lossy(&body);
    ["input_json_delta", r#""toolUse":{"input""#, "function_call_arguments.delta", "\"tool_calls\":["]
        .iter()
        .any(|mark| body.contains(mark))
}

/// Cuts at 30 places that depend on `seed`, and inside the first 10 characters of several bytes.
fn pieces(body: &[u8], seed: &str) -> Vec<Step> {
    let scattered = (0..30).map(|index| {
        let mut hasher = DefaultHasher::new();
        (seed, index).hash(&mut hasher);
        hasher.finish() as usize % (body.len() + 1)
    });
    let inside = (0..body.len()).filter(|at| body[*at] & 0xC0 == 0x80).take(10);
    let mut cuts: Vec<_> = scattered.chain(inside).chain([0, body.len()]).collect();
    cuts.sort_unstable();
    cuts.windows(2).map(|cut| Step::send(&body[cut[0]..cut[1]])).collect()
}

fn compare(outcome: &Result<Reply>, expected: &Value) -> Check {
    match (outcome, expected.get("error")) {
        (Ok(reply), None) => contains("reply", &summary(reply), expected),
        (Ok(_), Some(wanted)) => Err(format!("succeeded instead of failing with {wanted}")),
        (Err(error), None) => Err(format!("failed: {error}")),
        (Err(error), Some(wanted)) => {
            let words = wanted["message"].as_str().unwrap_or_default();
            if !error.message().contains(words) {
                return Err(format!("{words:?} is not in {:?}", error.message()));
            }
            contains("status", &json!(error.status()), &wanted["status"])
        }
    }
}

fn summary(reply: &Reply) -> Value {
    let calls = reply.message.tool_calls().map(|call| {
        json!({ "name": call.name(), "arguments": call.parse_arguments().ok(), "id": call.reference().provider_id() })
    });
    let finish = match &reply.metadata.finish {
        Some(FinishReason::Other(_) | FinishReason::Paused) => json!("other"),
        finish => json!(finish),
    };
    json!({
        "text": reply.text(),
        "reasoning": reply.message.reasoning(),
        "tool_calls": calls.collect::<Vec<_>>(),
        "finish": finish,
        "usage": reply.metadata.usage,
    })
}

/// Compares only the keys that `wanted` has, except inside arguments.
fn contains(name: &str, got: &Value, wanted: &Value) -> Check {
    match (got, wanted) {
        (_, Value::Object(fields)) if name != "arguments" => {
            fields.iter().try_for_each(|(name, wanted)| contains(name, &got[name], wanted))
        }
        (Value::Array(got), Value::Array(wanted)) if name != "arguments" && got.len() == wanted.len() => {
            got.iter().zip(wanted).try_for_each(|(got, wanted)| contains(name, got, wanted))
        }
        (_, Value::Null) if matches!(name, "id" | "usage") => Ok(()),
        _ if got == wanted => Ok(()),
        _ => Err(format!("{name} is {:.180}, not {:.180}", got.to_string(), wanted.to_string())),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
