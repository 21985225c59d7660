//! Retrying: what, when, and what the caller sees.

use std::{collections::BTreeSet, time::Duration};

use art_core::{ErrorKind, EventKind, EventStream, ProviderConfig, ReasoningEngine};
use art_manager::{Engine, Manager, Provider, Retry};
use tokio::time::Instant;

use crate::support::{MockAdapter, SECOND, ask, breaks_after, expecting, failure, options, outline, says};

#[tokio::test(start_paused = true)]
async fn only_a_retry_after_output_discards() {
    let in_stream = Ok(vec![EventKind::Error(failure(ErrorKind::Overloaded))]);
    let calls = [Err(failure(ErrorKind::Connection)), breaks_after("half"), in_stream, says("whole")];
    let engine = Retry::new(expecting(calls.map(|outcome| ("p:m", outcome)))).with_retries(3);
    assert_eq!(outline(&engine, "p:m").await, ["Retry", "half", "Discard", "Retry", "Retry", "whole", "End"]);
}

#[tokio::test(start_paused = true)]
async fn lasting_failures_are_not_retried() {
    let lasting = [ErrorKind::Auth, ErrorKind::Quota, ErrorKind::InvalidRequest].map(failure);
    let overridden =
        [failure(ErrorKind::Server).with_transient(false), failure(ErrorKind::ContextOverflow).with_transient(true)];
    for error in lasting.into_iter().chain(overridden) {
        assert_eq!(ask(&Retry::new(expecting([("p:m", Err(error.clone()))])), "p:m").await.unwrap_err(), error);
    }
    let never = Retry::new(expecting([("p:m", Err(failure(ErrorKind::Server)))])).with_retries(0);
    assert_eq!(ask(&never, "p:m").await.unwrap_err(), failure(ErrorKind::Server));
}

#[tokio::test(start_paused = true)]
async fn the_last_error_keeps_its_kind_status_and_words() {
    let errors =
        [failure(ErrorKind::Timeout), failure(ErrorKind::Timeout), failure(ErrorKind::Server).with_status(502)];
    let error = ask(&Retry::new(expecting(errors.map(|error| ("p:m", Err(error))))), "p:m").await.unwrap_err();
    assert_eq!((error.kind(), error.status()), (ErrorKind::Server, Some(502)));
    assert_eq!(error.message(), "server in the provider's words (tried 3 times)");
}

#[tokio::test(start_paused = true)]
async fn waits_double_up_to_the_cap_with_jitter() {
    let engine = Retry::new(expecting((0..13).map(|_| ("p:m", Err(failure(ErrorKind::Server))))));
    let engine = engine.with_retries(12).with_backoff(SECOND, 4 * SECOND);
    let mut events = engine.call(&"hi".into(), &options("p:m")).await.unwrap();
    events.next().await;
    let mut capped = BTreeSet::new();
    for most in [1, 2].into_iter().chain([4; 10]).map(Duration::from_secs) {
        let started = Instant::now();
        events.next().await;
        assert!((most / 2..=most + Duration::from_millis(1)).contains(&started.elapsed()), "{:?}", started.elapsed());
        capped.extend((most == 4 * SECOND).then(|| started.elapsed()));
    }
    assert!(capped.len() > 1, "the jitter is lost at the cap");
}

#[tokio::test(start_paused = true)]
async fn it_waits_as_told_up_to_the_ceiling() {
    let limited = |seconds| ("p:m", Err(failure(ErrorKind::RateLimited).with_retry_after(seconds * SECOND)));
    let started = Instant::now();
    let reply = ask(&Retry::new(expecting([limited(120), ("p:m", says("fine"))])), "p:m").await.unwrap();
    let notice = "p:m failed (rate_limited): rate_limited in the provider's words; retry 1 of 2 in 120.0 s";
    assert_eq!((reply.notices[0].message.as_str(), started.elapsed().as_secs()), (notice, 120));

    let error = ask(&Retry::new(expecting([limited(121)])), "p:m").await.unwrap_err();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::RateLimited, Some(121 * SECOND)));
    assert!(error.message().contains("a wait of 121s"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_wait_holds_no_lease_and_ends_with_the_stream() {
    let factory = |_: &ProviderConfig| {
        let mut adapter = MockAdapter::new();
        adapter.expect_has_native_tools().return_const(true);
        adapter.expect_call().once().returning(|_, options| Ok(EventStream::from_events(options, breaks_after("a")?)));
        Ok(adapter)
    };
    let manager = Manager::builder().provider(Provider::new("p", factory)).build();
    let mut events = Retry::new(Engine::new(manager.clone())).call(&"hi".into(), &options("p:m")).await.unwrap();
    assert_eq!(manager.stats()[0].active, 1);
    while tokio::time::timeout(SECOND / 10, events.next()).await.is_ok() {}
    assert_eq!(manager.stats()[0].active, 0);
    drop(events);
    tokio::time::sleep(60 * SECOND).await;
    assert_eq!(manager.stats()[0].leases, 1);
}
