//! The plain engine, and the end of its lease.

use std::sync::{Arc, Weak};

use art_core::{
    CallOptions, ErrorKind, EventKind, EventStream, Lease, ModelParams, Prompt, ProviderAdapter, ProviderConfig,
    ReasoningEngine, Result, async_trait,
};
use art_manager::{Engine, Manager, Provider};
use futures_util::FutureExt;

use crate::support::{MockAdapter, MockManager, ask, breaks_after, failure, options, outline, says};

/// An engine for one call, and a handle that is alive until that call's lease is released.
fn lending(adapter: impl ProviderAdapter + 'static) -> (Engine, Weak<()>) {
    let (mut manager, guard) = (MockManager::new(), Arc::new(()));
    let leased = Arc::downgrade(&guard);
    manager.expect_get_adapter().once().return_once(|_| Ok(Lease::new(Arc::new(adapter), guard)));
    (Engine::new(manager), leased)
}

fn answering(outcome: Result<Vec<EventKind>>) -> MockAdapter {
    let mut adapter = MockAdapter::new();
    adapter.expect_call().once().return_once(|_, options| Ok(EventStream::from_events(options, outcome?)));
    adapter
}

#[tokio::test]
async fn prompt_options_and_events_pass_unchanged() {
    let sent = options("p:m").with_stream(true).with_params(ModelParams::new().with_extra("open", 1));
    let (mut adapter, expected) = (MockAdapter::new(), format!("{sent:?}"));
    let is_unchanged =
        move |prompt: &Prompt, got: &CallOptions| *prompt == "hi".into() && format!("{got:?}") == expected;
    let call = adapter.expect_call().once().withf(is_unchanged);
    call.returning(|_, options| Ok(EventStream::from_events(options, ["a", "b"].map(EventKind::text))));
    let reply = lending(adapter).0.call(&"hi".into(), &sent).await.unwrap().reply().await.unwrap();
    assert_eq!(reply.text(), "ab");
}

#[tokio::test]
async fn errors_return_as_they_are_and_nothing_is_retried() {
    let mut manager = MockManager::new();
    manager.expect_get_adapter().once().returning(|_| Err(failure(ErrorKind::ApiQueueTimeout)));
    assert_eq!(ask(&Engine::new(manager), "p:m").await.unwrap_err(), failure(ErrorKind::ApiQueueTimeout));

    let (engine, leased) = lending(answering(Err(failure(ErrorKind::Server))));
    assert_eq!((ask(&engine, "p:m").await.unwrap_err(), leased.strong_count()), (failure(ErrorKind::Server), 0));
    assert_eq!(outline(&lending(answering(breaks_after("a"))).0, "p:m").await, ["a", "truncated", "End"]);
}

#[tokio::test]
async fn the_lease_ends_with_the_end_or_the_error() {
    for outcome in [says("a"), breaks_after("a")] {
        let (engine, leased) = lending(answering(outcome));
        let mut events = engine.call(&"hi".into(), &options("p:m")).await.unwrap();
        events.next().await;
        assert_eq!(leased.strong_count(), 1);
        events.next().await;
        assert_eq!(leased.strong_count(), 0);
    }
}

#[tokio::test]
async fn the_lease_ends_with_a_dropped_stream_or_call() {
    struct Silent;
    #[async_trait]
    impl ProviderAdapter for Silent {
        async fn call(&self, _: &Prompt, _: &CallOptions) -> Result<EventStream> {
            std::future::pending().await
        }
    }
    for (engine, leased) in [lending(answering(says("unread"))), lending(Silent)] {
        drop(engine.call(&"hi".into(), &options("p:m")).now_or_never());
        assert_eq!(leased.strong_count(), 0);
    }
}

/// Knows its window only once it is built.
struct Loaded;

#[async_trait]
impl ProviderAdapter for Loaded {
    async fn call(&self, _: &Prompt, options: &CallOptions) -> Result<EventStream> {
        Ok(EventStream::from_events(options, []))
    }

    fn has_native_tools(&self) -> bool {
        false
    }

    fn learned_window(&self) -> Option<u64> {
        Some(2048)
    }
}

#[tokio::test]
async fn a_window_that_an_adapter_learned_is_known_for_its_model_alone() {
    let provider = Provider::new("p", |_: &ProviderConfig| Ok(Loaded)).local();
    let engine = Engine::new(Manager::builder().provider(provider).build());
    let window = |model: &str| engine.context_window(&model.parse().unwrap());
    assert_eq!(window("p:m"), None);
    engine.call(&"hi".into(), &options("p:m")).await.unwrap().reply().await.unwrap();
    assert_eq!((window("p:m"), window("p:other")), (Some(2048), None));
}
