//! The model suites pass sound subjects and name the fault of broken ones.

use std::time::Duration;

use art_core::{
    CallOptions, Channel, Error, ErrorKind, EventKind, EventStream, Prompt, ProviderAdapter, ProviderConfig, Result,
    Usage, async_trait,
};
use art_testkit::{Recorder, ScriptedModel, ScriptedReply, conformance};
use futures_util::StreamExt;

use crate::{findings, options};

#[tokio::test(start_paused = true)]
async fn the_scripted_model_and_the_recorder_conform() {
    conformance::wrapper(|model| model).await;
    conformance::engine(options().provider().clone(), Recorder::new).await;
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    HidesCuts,
    ShowsReasoning,
    ReusesCallIds,
    GarblesDeltas,
    LosesErrorKinds,
    LosesTraceIds,
    AsksAnotherModel,
    ReadsOnAlone,
}

struct Faulty(ScriptedModel, Fault);

#[async_trait]
impl ProviderAdapter for Faulty {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        let fault = self.1;
        let options = match fault {
            Fault::LosesTraceIds => options.clone().with_trace_id("another"),
            Fault::AsksAnotherModel => options.clone().with_provider(ProviderConfig::new("scripted", "default")),
            _ => options.clone(),
        };
        let reword =
            |error: Error| if fault == Fault::LosesErrorKinds { error.with_kind(ErrorKind::Other) } else { error };
        let events = self.0.call(prompt, &options).await.map_err(reword)?.into_kinds();
        if fault == Fault::ReadsOnAlone {
            return Ok(EventStream::from_events(&options, tokio::spawn(events.collect::<Vec<_>>()).await.unwrap()));
        }
        Ok(EventStream::new(&options, events.map(move |event| spoil(event, fault))))
    }
}

fn spoil(event: EventKind, fault: Fault) -> EventKind {
    match (event, fault) {
        (EventKind::Error(_), Fault::HidesCuts) => EventKind::End,
        (EventKind::Token(it), Fault::ShowsReasoning) if it.channel() == Channel::Thinking => {
            EventKind::text(it.text())
        }
        (EventKind::ToolCall(call), Fault::ReusesCallIds) => call.with_id("same").into(),
        (EventKind::ArgumentsDelta(mut delta), Fault::GarblesDeltas) => {
            delta.text.pop();
            EventKind::ArgumentsDelta(delta)
        }
        (event, _) => event,
    }
}

#[tokio::test(start_paused = true)]
async fn the_suite_names_the_rule_that_a_wrapper_breaks() {
    let sound_but_for_shutdown = findings(conformance::wrapper(|model| Faulty(model, Fault::None))).await;
    assert!(sound_but_for_shutdown.starts_with("conformance checks failed:\n- shutdown_is_forwarded"));
    let faults = [
        (Fault::HidesCuts, "a cut reply passed for a whole one"),
        (Fault::HidesCuts, "a_late_error_fails_the_call"),
        (Fault::ShowsReasoning, "reasoning_stays_out_of_the_answer"),
        (Fault::ReusesCallIds, "two calls have one id"),
        (Fault::ReusesCallIds, "no call with their id follows these deltas"),
        (Fault::GarblesDeltas, "the deltas differ from their call"),
        (Fault::LosesErrorKinds, "a_refusal_keeps_its_kind"),
        (Fault::LosesTraceIds, "does not carry the ids of its call"),
        (Fault::AsksAnotherModel, "the models that were asked"),
        (Fault::ReadsOnAlone, "the call goes on after it was dropped"),
    ];
    for (fault, finding) in faults {
        let found = findings(conformance::wrapper(|model| Faulty(model, fault))).await;
        assert!(found.contains(finding), "{finding} is not among {found}");
    }
}

#[tokio::test]
async fn the_unscripted_suite_judges_any_reply() {
    let writing =
        |count| ScriptedModel::from_fn(move |_, _| ScriptedReply::text("One").with_usage(Usage::new(9, count)));
    let [present, missing] = ["present", "missing"].map(|model| ProviderConfig::new("local", model));
    let sound = |config: &ProviderConfig| match config.model_id() {
        "present" => Ok(writing(1)),
        _ => Err(Error::new(ErrorKind::NotFound, "no such model")),
    };
    conformance::unscripted(present.clone(), missing.clone(), sound).await;

    let found = findings(conformance::unscripted(present, missing, |_: &ProviderConfig| Ok(writing(500)))).await;
    assert!(found.contains("past the token cap") && found.contains("some other model answered"), "{found}");
}

struct Slow(ScriptedModel, Duration);

#[async_trait]
impl ProviderAdapter for Slow {
    async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream> {
        tokio::time::sleep(self.1).await;
        self.0.call(prompt, options).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_does_not_end_fails_its_check() {
    for (seconds, is_late) in [(599, false), (601, true)] {
        let found = findings(conformance::wrapper(|model| Slow(model, Duration::from_secs(seconds)))).await;
        assert_eq!(found.contains("the call did not end"), is_late, "{found}");
    }
}
