//! The shared suites, on the engine and on every wrapper.

use art_core::{ErrorKind, EventKind, ProviderConfig, ReasoningEngine, ToolSpec};
use art_manager::{Engine, Fallback, Manager, PromptedTools, Provider, Retry};
use art_testkit::{ScriptedModel, ScriptedReply, conformance};
use futures_util::StreamExt;
use serde_json::json;

use crate::support::{failure, model, options};

/// Provider `p` is the scripted model, and provider `down` cannot be reached.
fn engine(scripted: ScriptedModel) -> Engine {
    let down = Provider::new("down", |_: &ProviderConfig| Err::<ScriptedModel, _>(failure(ErrorKind::Connection)));
    let up = Provider::new("p", move |_: &ProviderConfig| Ok(scripted.clone()));
    Engine::new(Manager::builder().provider(down).provider(up).build())
}

#[tokio::test(start_paused = true)]
async fn the_plain_engine_conforms() {
    conformance::engine(model("p:m"), engine).await;
}

#[tokio::test(start_paused = true)]
async fn retry_conforms() {
    conformance::engine(model("p:m"), Retry::new).await;
}

#[tokio::test(start_paused = true)]
async fn fallback_conforms() {
    conformance::engine(model("down:m"), |scripted| Fallback::new(engine(scripted), [model("p:m")])).await;
}

#[tokio::test(start_paused = true)]
async fn the_whole_stack_conforms() {
    conformance::engine(model("down:m"), |scripted| Fallback::new(Retry::new(engine(scripted)), [model("p:m")])).await;
}

#[tokio::test(start_paused = true)]
async fn prompted_tools_conform() {
    conformance::wrapper(PromptedTools::new).await;
}

#[tokio::test(start_paused = true)]
async fn argument_deltas_pass_every_wrapper_and_count_as_output() {
    let delta = art_core::ArgumentsDelta::new("cut".into(), "add", "{");
    let cut = ScriptedReply::new().with_event(delta).then_cut();
    let scripted = ScriptedModel::new([cut.clone(), cut, ScriptedReply::tool_call("add", json!({}))]);
    let retrying = Retry::new(engine(scripted.without_native_tools())).with_retries(1);
    let stack = Fallback::new(retrying, [model("p:other")]);

    let tools = [ToolSpec::new("add", "Adds.", json!({}))].into_iter().collect();
    let options = options("p:m").with_tools(tools).with_argument_deltas(true);
    let events: Vec<_> = stack.call(&"hi".into(), &options).await.unwrap().into_kinds().collect().await;
    let words = events.iter().filter_map(|event| match event {
        EventKind::ArgumentsDelta(delta) => Some(delta.text.as_str()),
        EventKind::Discard => Some("discard"),
        EventKind::ToolCall(call) => Some(call.name()),
        _ => None,
    });
    assert_eq!(words.collect::<Vec<_>>(), ["{", "discard", "{", "discard", "{", "}", "add"]);
}

async fn conforms_with_retries(retries: u32) {
    let pause = std::time::Duration::from_millis(1);
    conformance::engine(model("p:m"), |scripted| Retry::new(scripted).with_retries(retries).with_backoff(pause, pause))
        .await;
}

#[tokio::test(start_paused = true)]
async fn an_engine_may_make_32_attempts() {
    conforms_with_retries(31).await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "conformance checks failed")]
async fn an_engine_that_never_gives_up_fails() {
    conforms_with_retries(u32::MAX).await;
}
