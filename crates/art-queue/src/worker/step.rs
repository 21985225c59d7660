//! Doing a single step, and wording its result as Savant reads it.

use std::time::Instant;

use art_agent::intent::{Action, Intent, IntentRequest};
use art_core::{CallOptions, CancelToken, Error, ErrorKind, ModelParams, Result, ThreadId, journal::Timestamp};
use serde_json::{Value, json};

use super::{builder::Settings, outcome::Outcome, task::text_field};
use crate::JobStatus;

const TEMPERATURE: f64 = 0.3;

pub(super) async fn work(settings: &Settings, payload: &Value, cancel: &CancelToken) -> Result<Outcome> {
    if cancel.is_cancelled() {
        return Ok(Outcome::canceled(false));
    }
    let (request, began) = (IntentRequest::from_payload(payload)?, Instant::now());
    text_field(payload, "correlation_id")?;
    let session = text_field(payload, "session_id")?.unwrap_or("dev");
    let model = match text_field(payload, "forced_tool")? {
        Some(_) => settings.models.default.clone(),
        None => settings.models.choose(&payload["llm"])?,
    };
    let params = ModelParams::new().with_temperature(TEMPERATURE);
    let options = CallOptions::new(session, model).with_stream(true).with_params(params);
    let decided = tokio::select! {
        () = cancel.cancelled() => return Ok(Outcome::canceled(true)),
        decided = tokio::time::timeout(settings.step_timeout, request.decide(&*settings.engine, &options)) => decided,
    };
    let too_slow = |_| {
        let message = format!("{} gave no whole reply in {:?}", options.provider(), settings.step_timeout);
        Error::new(ErrorKind::Timeout, message)
    };
    Ok(outcome(decided.map_err(too_slow)??, began))
}

fn outcome(intent: Intent, began: Instant) -> Outcome {
    let (tool_name, tool_args, final_text) = match intent.action {
        Action::Tool { name, arguments, .. } => (Some(name), Some(arguments), None),
        Action::Finish { text, .. } => (None, None, text),
        _ => (None, None, None),
    };
    let fields = [
        ("intent_id", format!("agent-{}-{}", Timestamp::now().as_millis(), ThreadId::generate()).into()),
        ("duration_ms", (began.elapsed().as_micros().div_ceil(1000) as u64).into()),
        ("finish", tool_name.is_none().into()),
        ("tool_name", tool_name.into()),
        ("tool_args", tool_args.into()),
        ("final_text", final_text.into()),
        ("reasoning", intent.reasoning.into()),
        ("trace", json!(intent.trace)),
        ("llm_input", intent.llm_input.into()),
        ("llm_output", intent.llm_output.into()),
        ("usage", json!(intent.usage)),
    ];
    Outcome { usage: intent.usage, ..Outcome::new(JobStatus::Ok, fields) }
}
