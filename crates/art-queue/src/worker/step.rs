//! Doing a single step, and wording its result as Savant reads it.

use std::time::Instant;

use art_agent::intent::{Action, Intent, IntentRequest, TraceEntry};
use art_core::{
    CallOptions, CancelToken, Cost, Error, ErrorKind, ModelParams, ReasoningEngine, Result, ThreadId,
    journal::Timestamp,
};
use serde_json::{Value, json};

use super::{builder::Settings, envelope::text_field, outcome::Outcome, stats::Counters};
use crate::JobStatus;

const TEMPERATURE: f64 = 0.3;

pub(super) async fn work(
    settings: &Settings,
    counters: &Counters,
    payload: &Value,
    cancel: &CancelToken,
) -> Result<Outcome> {
    if cancel.is_cancelled() {
        return Ok(Outcome::canceled(false));
    }
    let request = IntentRequest::from_payload(payload)?;
    let began = Instant::now();
    text_field(payload, "correlation_id")?;
    let session = text_field(payload, "session_id")?.unwrap_or("dev");
    let model = match text_field(payload, "forced_tool")? {
        Some(_) => settings.models.default.clone(),
        None => settings.models.choose(&payload["llm"])?,
    };
    let options = CallOptions::new(session, model).with_stream(true);
    let decided = tokio::select! {
        () = cancel.cancelled() => return Ok(Outcome::canceled(true)),
        decided = tokio::time::timeout(settings.step_timeout, decide(&request, &*settings.engine, &options)) => decided,
    };
    let too_slow = |_| {
        let message = format!("{} gave no whole reply in {:?}", options.provider(), settings.step_timeout);
        Error::new(ErrorKind::Timeout, message)
    };
    let intent = match decided.map_err(too_slow).flatten() {
        Ok(intent) => intent,
        Err(error) => {
            let mut failure = Outcome::failed(&error);
            failure.fields.insert("llm_input".into(), request.llm_input().into());
            return Ok(failure);
        }
    };
    let has_asked_a_model = !intent.llm_input.is_empty();
    if let Some(cost) = intent.usage.cost.clone().or_else(|| has_asked_a_model.then(Cost::unpriced)) {
        counters.count_cost(cost.known_usd, cost.usd().is_none().into());
    }
    Ok(outcome(intent, began))
}

/// The temperature is the worker's own choice, so a model that refuses it is asked once more without.
async fn decide(request: &IntentRequest<'_>, engine: &dyn ReasoningEngine, options: &CallOptions) -> Result<Intent> {
    let tempered = options.clone().with_params(ModelParams::new().with_temperature(TEMPERATURE));
    let refusal = match request.decide(engine, &tempered).await {
        Err(error) if refuses_temperature(&error) => error,
        decided => return decided,
    };
    let mut intent = request.decide(engine, options).await?;
    let notice = format!("the provider refused the request, so it was sent again without a temperature ({refusal})");
    intent.trace.insert(0, TraceEntry::notice(notice));
    Ok(intent)
}

/// After a fallback the kind is the last model's, and the message has the words of all.
fn refuses_temperature(error: &Error) -> bool {
    let message = error.message().to_lowercase();
    ["temperature", "sampling"].iter().any(|word| message.contains(word))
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

#[cfg(test)]
mod tests {
    use art_testkit::{ScriptedModel, ScriptedReply};

    use super::*;

    #[tokio::test]
    async fn a_model_that_refuses_the_temperature_is_asked_once_more_without() {
        let payload = json!({});
        let options = CallOptions::new("t", "p:m".parse().unwrap());
        let request = IntentRequest::from_payload(&payload).unwrap();
        for (words, calls) in [("'temperature' is not supported with this model", 2), ("no such model", 1)] {
            let model = ScriptedModel::from_fn(move |_, options| match options.params().temperature {
                Some(_) => ScriptedReply::error(Error::new(ErrorKind::InvalidRequest, words)),
                None => ScriptedReply::text("ACTION: finish\nRESULT: yes"),
            });
            let decided = decide(&request, &model, &options).await;
            let says_so = decided.is_ok_and(|intent| intent.trace[0].detail.contains("without a temperature"));
            assert_eq!((model.calls().len(), says_so), (calls, calls == 2), "{words}");
        }
    }
}
