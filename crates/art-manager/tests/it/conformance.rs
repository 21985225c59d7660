//! The shared suites, on the engine and on every wrapper.

use art_core::{ErrorKind, ProviderConfig};
use art_manager::{Engine, Fallback, Manager, PromptedTools, Provider, Retry};
use art_testkit::{ScriptedModel, conformance};

use crate::support::{failure, model};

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
