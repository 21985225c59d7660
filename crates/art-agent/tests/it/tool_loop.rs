use std::time::Duration;

use art_agent::{Agent, RunEvent, RunSettings, RunStatus};
use art_core::{
    CallOptions, CancelToken, Error, ErrorKind, EventKind, EventStream, FinishReason, Message, ModelParams, Part,
    Prompt, ProviderConfig, ReasoningEngine, Role, ToolCall, ToolChoice, ToolSpec, Usage, async_trait,
};
use art_testkit::{ScriptedModel, ScriptedReply};
use art_tools::{FnTool, ToolRegistry};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_tool_result_goes_back_to_the_model() {
    let first = calculate("1234 * 5678").with_usage(Usage::new(10, 5));
    let model = ScriptedModel::new([first, say(" done ").with_usage(Usage::new(20, 1))]);
    let agent = agent(&model, RunSettings::default().with_system_prompt("Be brief."));

    let result = tokio::spawn(agent.run("Multiply.").into_future()).await.unwrap().unwrap();

    assert_eq!((result.status, result.response.as_deref(), result.iterations), (RunStatus::Success, Some("done"), 2));
    assert_eq!(result.usage, Usage::new(30, 6));
    let second = &model.prompts()[1];
    assert_eq!(roles(second), [Role::System, Role::User, Role::Assistant, Role::Tool]);
    assert_eq!(last_text(second), "<tool_output name=\"calculator\">\n7006652\n</tool_output>");
    assert!(!model.calls()[0].options.stream());
}

#[tokio::test]
async fn the_json_form_is_stable() {
    let made = ToolCall::new("calculator", r#"{"expression": "1 +"}"#).with_id("call-1");
    let model = ScriptedModel::new([ScriptedReply::new().with_event(made), say("<think>hm</think>no")]);
    let mut result = builder(&model).build().run("Add.").thread("t").trace_id("r").await.unwrap();
    result.duration = Duration::ZERO;
    insta::assert_json_snapshot!(result);
    assert_eq!(serde_json::from_value::<art_agent::RunResult>(json!(result)).unwrap(), result);
}

#[tokio::test]
async fn the_last_allowed_turn_still_runs_its_tools() {
    for (limit, calls) in [(0, 0), (3, 3)] {
        let model = ScriptedModel::from_fn(|_, _| calculate("1 + 1"));
        let result = agent(&model, RunSettings::default().with_max_iterations(limit)).run("Go.").await.unwrap();
        assert!(result.hit_limit());
        assert_eq!((result.iterations, result.tool_calls_made.len(), model.calls().len()), (limit, calls, calls));
        assert!(result.response.unwrap().contains(&limit.to_string()));
    }
    let model = ScriptedModel::new([calculate("1"), say("in time")]);
    let result = agent(&model, RunSettings::default().with_max_iterations(2)).run("Go.").await.unwrap();
    assert_eq!(result.status, RunStatus::Success);
}

#[tokio::test]
async fn calls_that_cannot_run_get_an_error_and_the_run_goes_on() {
    let calls = ScriptedReply::new()
        .with_raw_tool_call("calculator", r#"{"expression": "1 +"#)
        .with_tool_call("missing", json!({}))
        .with_tool_call("send", json!({"text": "x"}))
        .with_tool_call("calculator", json!({"expression": "2"}));
    let model = ScriptedModel::new([calls, say("done")]);
    let run = builder(&model).build().run("Go.").tool_context(|it| it.with_denied(["SEND"]));

    let result = run.await.unwrap();

    let succeeded: Vec<_> = result.tool_calls_made.iter().map(|record| record.output.is_success()).collect();
    assert_eq!(succeeded, [false, false, false, true]);
    assert!(model.calls()[0].options.tools().find("send").is_none());
    model.prompts()[1].validate().unwrap();
}

#[tokio::test]
async fn thinking_of_every_turn_is_kept_in_order_also_on_failure() {
    let first = say("<thinking>a</thinking>Let me see.<think>b</think>")
        .with_tool_call("calculator", json!({"expression": "1"}));
    let second = ScriptedReply::new().with_thinking("c").with_tool_call("calculator", json!({"expression": "2"}));
    let model = ScriptedModel::new([first, second, fail(ErrorKind::Auth)]);

    let failure = builder(&model).build().run("Go.").await.unwrap_err();

    assert_eq!(failure.error().kind(), ErrorKind::Auth);
    assert_eq!(failure.result().thinking_blocks, ["a", "b", "c"]);
    assert_eq!(outputs(failure.result()), ["1", "2"]);
    assert_eq!(model.prompts()[1][1].text(), "Let me see.");
}

#[tokio::test]
async fn only_failures_that_streaming_can_cause_are_tried_again_whole() {
    use ErrorKind::*;
    for kind in [Connection, Truncated, Protocol, Server, Overloaded, InvalidRequest] {
        let model = ScriptedModel::new([fail(kind), say("whole")]);
        let result = result_of(builder(&model).build().run("Go.").events()).await;
        assert_eq!(
            (result.response.as_deref(), result.iterations, result.model_calls),
            (Some("whole"), 1, 2),
            "{kind}"
        );
        let [first, second] = &model.calls()[..] else { panic!("two calls") };
        assert_eq!((first.options.stream(), second.options.stream(), second.options.retries()), (true, false, Some(0)));
        assert_eq!(first.prompt, second.prompt);
    }
    for kind in [Auth, Timeout, RateLimited, Quota, ContextOverflow, NotFound, UnknownProvider, TooLarge] {
        let model = ScriptedModel::new([art_core::Error::new(kind, "no").with_status(400).into(), say("never")]);
        let result = result_of(builder(&model).build().run("Go.").events()).await;
        assert_eq!((result.error.unwrap().kind(), model.remaining()), (kind, 1));
    }
}

#[tokio::test]
async fn a_provider_that_asks_for_a_wait_or_no_retry_is_not_asked_again_at_once() {
    for kind in [ErrorKind::Server, ErrorKind::Overloaded] {
        let refusal = || art_core::Error::new(kind, "not now");
        for error in [refusal().with_retry_after(std::time::Duration::from_secs(300)), refusal().with_transient(false)]
        {
            let model = ScriptedModel::new([error.clone().into(), say("never")]);
            let result = result_of(builder(&model).build().run("Go.").events()).await;
            assert_eq!((result.error, model.remaining()), (Some(error), 1));
        }
    }
}

#[tokio::test]
async fn the_calls_of_a_cut_stream_never_run() {
    let effects = Effects::default();
    let model = ScriptedModel::new([call("send", "x").then_cut(), call("send", "y").then_cut()]);
    let result = result_of(builder(&model).tools(tools(&effects)).build().run("Go.").events()).await;
    assert_eq!((result.error.unwrap().kind(), effects.all().len()), (ErrorKind::Truncated, 0));
}

#[tokio::test]
async fn an_empty_reply_is_judged_by_what_came_before_and_why_it_ended() {
    let run = async |replies: Vec<ScriptedReply>| {
        let model = ScriptedModel::new(replies);
        let result = builder(&model).build().run("Go.").await.unwrap_or_else(|failure| failure.into_result());
        assert_eq!(model.remaining(), 0);
        (result.error.map(|error| error.kind()), result.response)
    };
    assert_eq!(run(vec![say("<think>only</think>"), say("now")]).await, (None, Some("now".into())));
    assert_eq!(run(vec![say(" "), say("")]).await, (Some(ErrorKind::EmptyReply), None));
    assert_eq!(run(vec![calculate("1"), say(""), say("now")]).await, (None, Some("now".into())));
    for (finish, kind) in [
        (FinishReason::Length, ErrorKind::TokenLimit),
        (FinishReason::ContentFilter, ErrorKind::ContentFilter),
        (FinishReason::Refusal, ErrorKind::Refusal),
    ] {
        assert_eq!(run(vec![calculate("1"), say("").with_finish(finish)]).await, (Some(kind), None));
    }
}

#[tokio::test]
async fn a_cut_answer_is_partial_and_a_paused_one_goes_on() {
    let model =
        ScriptedModel::new([say("a").with_finish(FinishReason::Paused), say("b").with_finish(FinishReason::Length)]);
    let result = builder(&model).build().run("Go.").await.unwrap();
    assert_eq!((result.status, result.response.as_deref()), (RunStatus::Partial, Some("b")));
    assert_eq!(roles(&model.prompts()[1]), [Role::User, Role::Assistant]);
}

#[tokio::test(start_paused = true)]
async fn cancellation_interrupts_a_stalled_model_and_a_stalled_tool() {
    let stalled_tool = call("hang", "x").with_tool_call("calculator", json!({"expression": "1"}));
    for (reply, records) in [(ScriptedReply::stall(), 0), (say("half").then_stall(), 0), (stalled_tool, 1)] {
        let (model, token) = (ScriptedModel::new([reply, say("next")]), CancelToken::new());
        let agent = builder(&model).build();
        let run = tokio::spawn(agent.run("Go.").thread("t").cancel_token(token.clone()).into_future());
        tokio::time::sleep(Duration::from_secs(1)).await;
        token.cancel();

        let result = run.await.unwrap().unwrap();

        assert_eq!(
            (result.status, result.tool_calls_made.len(), model.open_streams()),
            (RunStatus::Cancelled, records, 0)
        );
        agent.run("Again.").thread("t").await.unwrap();
        model.prompts()[1].validate().unwrap();
    }
}

#[tokio::test]
async fn a_run_cancelled_beforehand_calls_no_model() {
    let (model, token) = (ScriptedModel::new([say("never")]), CancelToken::new());
    token.cancel();
    let result = builder(&model).build().run("Go.").cancel_token(token).await.unwrap();
    assert_eq!((result.status, model.remaining()), (RunStatus::Cancelled, 1));
}

#[tokio::test(start_paused = true)]
async fn read_only_calls_run_side_by_side_on_request_and_report_in_order() {
    let nap = |Note { text }| async move {
        tokio::time::sleep(Duration::from_secs(text.parse().unwrap())).await;
        text
    };
    for (parallel, seconds) in [(false, 10), (true, 8)] {
        let tools = ToolRegistry::new().with(FnTool::new("look", "", nap).with_spec(ToolSpec::read_only)).unwrap();
        let tools = tools.with(FnTool::new("write", "", nap)).unwrap();
        let calls = [("look", "3"), ("look", "2"), ("write", "1"), ("look", "4")];
        let reply = calls
            .iter()
            .fold(ScriptedReply::new(), |reply, (tool, text)| reply.with_tool_call(*tool, json!({"text": text})));
        let mut settings = RunSettings::default();
        settings.parallel_tools = parallel;
        let began = tokio::time::Instant::now();

        let result = builder(&ScriptedModel::new([reply, say("done")]))
            .tools(tools)
            .settings(|_| settings)
            .build()
            .run("Go.")
            .await;

        assert_eq!(outputs(&result.unwrap()), ["3", "2", "1", "4"]);
        assert_eq!(began.elapsed().as_secs(), seconds);
    }
}

#[tokio::test]
async fn given_history_comes_between_the_system_prompt_and_the_question_and_is_mended() {
    let dangling = Message::new(Role::Assistant, [Part::ToolCall(ToolCall::new("send", "{}"))]);
    let model = ScriptedModel::new([say("ok")]);
    let history = [Message::system("Also this."), Message::user("Earlier."), dangling];
    agent(&model, RunSettings::default().with_system_prompt("This.")).run("Now.").history(history).await.unwrap();
    let prompt = &model.prompts()[0];
    assert_eq!(roles(prompt), [Role::System, Role::User, Role::Assistant, Role::Tool, Role::User]);
    assert_eq!(prompt[0].text(), "This.\n\nAlso this.");
}

#[tokio::test]
async fn a_forced_tool_is_forced_once() {
    let model = ScriptedModel::new([calculate("1"), say("ok")]);
    builder(&model).build().run("Go.").params(ModelParams::new().with_tool_choice(ToolChoice::Required)).await.unwrap();
    let choices: Vec<_> = model.calls().iter().map(|seen| seen.options.params().tool_choice.clone()).collect();
    assert_eq!(choices, [Some(ToolChoice::Required), None]);
}

#[tokio::test]
async fn bad_input_is_refused_before_anything_is_stored() {
    let agent = builder(&ScriptedModel::new([say("never")])).build();
    assert_eq!(agent.run(" ").thread("t").await.unwrap_err().error().kind(), ErrorKind::InvalidRequest);
    assert_eq!(agent.run("Go.").thread("").await.unwrap_err().error().kind(), ErrorKind::InvalidConfig);
    assert_eq!(agent.resume("t").await.unwrap_err().error().kind(), ErrorKind::NotFound);
}

mockall::mock! {
    Engine {}
    #[async_trait]
    impl ReasoningEngine for Engine {
        async fn call(&self, prompt: &Prompt, options: &CallOptions) -> Result<EventStream, Error>;
    }
}

#[tokio::test]
async fn the_engine_gets_the_runs_ids_and_a_discard_restarts_the_reply() {
    let mut engine = MockEngine::new();
    let has_ids = |_: &Prompt, options: &CallOptions| {
        let origin = options.origin();
        (origin.thread_id.as_str(), origin.trace_id.as_str(), origin.user_id.as_deref()) == ("t", "r", Some("u"))
    };
    engine.expect_call().withf(has_ids).once().returning(|_, options| {
        Ok(EventStream::from_events(
            options,
            [EventKind::text("old<think>"), EventKind::Discard, EventKind::text("new")],
        ))
    });
    let agent = Agent::builder(engine, ProviderConfig::new("test", "model")).build();
    let events =
        until(agent.run("Go.").thread("t").trace_id("r").user_id("u").events(), |it| *it == RunEvent::TextReset).await;
    assert_eq!(result_of(events).await.response.unwrap(), "new");
}

#[tokio::test(start_paused = true)]
async fn sixteen_calls_run_side_by_side_and_the_rest_follow() {
    for (calls, seconds) in [(16, 1), (17, 2), (320, 20)] {
        let nap = FnTool::new("look", "", |Note { text }| async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            text
        });
        let tools = ToolRegistry::new().with(nap.with_spec(ToolSpec::read_only)).unwrap();
        let reply = (0..calls).fold(ScriptedReply::new(), |reply, _| reply.with_tool_call("look", json!({"text": ""})));
        let mut settings = RunSettings::default();
        settings.parallel_tools = true;
        let agent = builder(&ScriptedModel::new([reply, say("done")])).tools(tools).settings(|_| settings).build();
        let began = tokio::time::Instant::now();
        let made = agent.run("Go.").await.unwrap().tool_calls_made.len();
        assert_eq!((made, began.elapsed().as_secs()), (calls, seconds));
    }
}
