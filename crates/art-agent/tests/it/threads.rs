use std::collections::HashSet;

use art_agent::{Decision, Filter, ObservationKind, RunEvent, RunSettings, StateSaving, StreamKind};
use art_core::{
    AdapterOptions, ErrorKind, ProviderConfig, Role,
    journal::{AgentState, Entry, Journal, Record, Timestamp},
};
use art_testkit::{ScriptedModel, ScriptedReply};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_thread_remembers_within_its_limit_and_never_parts_a_call_from_its_result() {
    let model = ScriptedModel::new([calculate("1"), say("a"), say("b"), say("c")]);
    let agent = builder(&model).build();
    agent.run("1").thread("t").await.unwrap();
    agent.run("2").thread("t").await.unwrap();
    agent.threads().get("t").update_config(|config| config.history_limit = Some(4)).await.unwrap();
    agent.run("3").thread("t").await.unwrap();
    assert_eq!(model.prompts()[2].len(), 5);
    assert_eq!(all_text(&model.prompts()[3]), "2\nb\n3");

    let read = async |filter| {
        agent.threads().get("t").history(filter).await.unwrap().into_iter().map(|it| it.text).collect::<Vec<_>>()
    };
    assert_eq!(read(Filter::only([Role::Assistant]).newest(2)).await, ["b", "c"]);
    let first = agent.threads().get("t").history(Filter::all()).await.unwrap()[0].at;
    assert!(
        read(Filter::all().before(first)).await.is_empty()
            && read(Filter::all().after(Timestamp::now())).await.is_empty()
    );
    assert_eq!(read(Filter::all().after(Timestamp::from_millis(first.as_millis() - 1))).await.len(), 7);
    assert_eq!(agent.threads().get("other").config().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn the_threads_model_and_tools_apply_and_no_key_is_stored() {
    let model = ScriptedModel::new([say("a")]);
    let agent = builder(&model).build();
    let thread = agent.threads().get("t");
    let options = AdapterOptions::new()
        .with_api_key("hush")
        .with_header("x", "hush")
        .with_base_url("http://me:hush@host/v1?k=hush");
    thread
        .update_config(|it| it.model = Some(ProviderConfig::new("other", "big").with_options(options.clone())))
        .await
        .unwrap();
    thread.set_tool_enabled("send", false).await.unwrap();
    thread.set_tool_enabled("ask", false).await.unwrap();
    thread.set_tool_enabled("ASK", true).await.unwrap();

    agent.run("Go.").thread("t").await.unwrap();

    let seen = &model.calls()[0].options;
    assert_eq!(seen.provider().to_string(), "other:big");
    assert_eq!(seen.tools().iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>(), ["ask", "calculator", "hang"]);
    assert!(!json!(thread.records().await.unwrap()).to_string().contains("hush"));
}

#[tokio::test]
async fn config_and_state_can_be_written_beside_a_run_but_a_second_run_cannot() {
    let agent = builder(&ScriptedModel::new([calculate("1"), say("done")])).build();
    let events = until(agent.run("Go.").thread("t").events(), |event| matches!(event, RunEvent::ToolStarted(_))).await;
    let thread = agent.threads().get("t");
    thread.set_state(AgentState::new(json!(1))).await.unwrap();
    thread.update_config(|config| config.history_limit = Some(9)).await.unwrap();
    assert_eq!(agent.run("Me too.").thread("t").await.unwrap_err().error().kind(), ErrorKind::ThreadBusy);
    assert_eq!(result_of(events).await.response.unwrap(), "done");
    assert_eq!((thread.state().await.unwrap().data, thread.config().await.unwrap().history_limit), (json!(1), Some(9)));
}

#[tokio::test]
async fn a_run_that_was_taken_over_starts_no_further_tool() {
    let effects = Effects::default();
    let agent = builder(&ScriptedModel::new([call("send", "x")])).tools(tools(&effects)).build();
    let events = until(agent.run("Go.").thread("t").events(), |event| *event == RunEvent::TurnEnded).await;
    let next = agent.threads().get("t").records().await.unwrap().len() as u64;
    agent.threads().journal().append(&"t".into(), &[Record::new(next, Entry::RunResumed)]).await.unwrap();
    assert_eq!((result_of(events).await.error.unwrap().kind(), effects.all().len()), (ErrorKind::Conflict, 0));
}

#[tokio::test]
async fn edits_to_the_state_are_saved_only_by_the_implicit_strategy_also_on_failure() {
    for (saving, edit, saves) in
        [(StateSaving::Explicit, 2, 0), (StateSaving::Implicit, 2, 1), (StateSaving::Implicit, 1, 0)]
    {
        let agent = builder(&ScriptedModel::new([fail(ErrorKind::Auth)])).state_saving(saving).build();
        let thread = agent.threads().get("t");
        thread.set_state(AgentState::new(json!(1))).await.unwrap();
        let events = until(agent.run("Go.").thread("t").events(), |event| *event == RunEvent::TurnStarted).await;
        thread.edit_state(|state| state.data = json!(edit)).await.unwrap();
        thread.update_config(|config| config.history_limit = Some(1)).await.unwrap();
        result_of(events).await;
        assert_eq!(thread.observations(Filter::only([ObservationKind::StateUpdate])).await.unwrap().len(), 1 + saves);
        assert_eq!(thread.state().await.unwrap().data, json!(1 + saves));
    }
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_observation_is_produced() {
    let steps = || plan(json!([{"id": "1", "task": "Send.", "tools": ["send"]}]));
    let model = ScriptedModel::new([
        steps(),
        call("send", "x").with_thinking("hm"),
        call("send", "y"),
        say("ok"),
        say("Done."),
        steps(),
        fail(ErrorKind::Auth),
    ]);
    let mut settings = pes();
    settings.suspension_timeout = Some(std::time::Duration::from_secs(60));
    let agent = builder(&model).settings(|_| settings).tool_context(suspending()).build();
    let first = agent.run("Go.").thread("t").await.unwrap().suspension.unwrap();
    agent.resume("t").decision(first.id, Decision::approve()).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(61)).await;
    agent.resume("t").await.unwrap();
    agent.run("More.").thread("t").await.unwrap_err();
    agent.threads().get("t").set_state(AgentState::default()).await.unwrap();

    let all = agent.threads().get("t").observations(Filter::all()).await.unwrap();

    assert_eq!(all.iter().map(|it| it.kind).collect::<HashSet<_>>().len(), 19);
    assert_eq!(all.iter().map(|it| &it.id).collect::<HashSet<_>>().len(), all.len());
    let find = |kind| all.iter().find(|it| it.kind == kind).unwrap();
    assert_eq!(find(ObservationKind::Thoughts).parent.as_deref(), Some("1"));
    assert_eq!(find(ObservationKind::Error).content["stage"], "execution");
}

#[tokio::test]
async fn a_subscriber_that_reads_nothing_during_a_run_catches_up_afterwards() {
    let model = ScriptedModel::from_fn(|prompt, _| if prompt.len() < 400 { calculate("1") } else { say("done") });
    let agent = agent(&model, RunSettings::default().with_max_iterations(None));
    let tools = Filter::only([ObservationKind::ToolExecution]);
    let mut everywhere = agent.threads().subscribe_observations(tools.clone());
    let mut elsewhere = agent.threads().subscribe_observations(tools.in_thread("other"));
    drop(agent.threads().subscribe_messages(Filter::all()));

    agent.run("Go.").thread("t").await.unwrap();

    assert_eq!(everywhere.by_ref().take(200).count().await, 200);
    assert!(everywhere.next().now_or_never().is_none() && elsewhere.next().now_or_never().is_none());
}

#[tokio::test]
async fn stored_messages_come_before_new_ones_and_each_once() {
    let agent = builder(&ScriptedModel::new([say("a"), say("b"), say("c")])).build();
    agent.run("1").thread("t").await.unwrap();
    let mut answers = agent.threads().subscribe_messages(Filter::only([Role::Assistant]).in_thread("t").from_start());
    agent.run("2").thread("t").await.unwrap();
    assert_eq!(answers.next().await.unwrap().unwrap().text, "a");
    agent.run("3").thread("t").await.unwrap();
    assert_eq!(answers.by_ref().take(2).map(|it| it.unwrap().text).collect::<Vec<_>>().await, ["b", "c"]);
    assert!(answers.next().now_or_never().is_none());
}

#[tokio::test]
async fn stream_subscribers_get_typed_tokens_and_are_told_of_a_gap() {
    let model =
        ScriptedModel::new([plan(json!([])).with_thinking("hm"), say("Hi."), ScriptedReply::tokens(vec!["x"; 5000])]);
    let agent = agent(&model, pes());
    let mut tokens = agent.threads().subscribe_stream(Filter::only([StreamKind::Token]));
    agent.run("Go.").await.unwrap();
    let types: Vec<_> = tokens.by_ref().take(3).map(|it| it.unwrap().token_type().unwrap()).collect().await;
    assert_eq!(types, ["PLANNING_LLM_RESPONSE", "PLANNING_LLM_THINKING", "SYNTHESIS_LLM_RESPONSE"]);
    agent.run("Go.").await.unwrap_err();
    assert!(tokens.next().await.unwrap().unwrap_err().message().contains("missed"));
}

#[tokio::test]
async fn a_stream_subscriber_gets_the_end_of_a_cancelled_call() {
    let (agent, token) =
        (builder(&ScriptedModel::new([say("Hel").then_stall()])).build(), art_core::CancelToken::new());
    let mut ends = agent.threads().subscribe_stream(Filter::only([StreamKind::End]));
    let events = agent.run("Go.").thread("t").cancel_token(token.clone()).events();
    let events = until(events, |event| matches!(event, RunEvent::Text(_))).await;
    token.cancel();
    let result = result_of(events).await;

    let end = ends.next().now_or_never().unwrap().unwrap().unwrap();
    assert_eq!(Some(&end.origin().trace_id), result.trace_id.as_ref());
}

#[tokio::test]
async fn a_stream_subscriber_may_fall_4096_events_behind() {
    for (count, is_whole) in [(4_090, true), (40_000, false)] {
        let agent = builder(&ScriptedModel::new([ScriptedReply::tokens(vec!["x"; count])])).build();
        let mut tokens = agent.threads().subscribe_stream(Filter::only([StreamKind::Token]));
        agent.run("Go.").await.unwrap();
        assert_eq!(tokens.next().await.unwrap().is_ok(), is_whole);
    }
}
