//! Falling back, and the cool-down.

use art_core::{AdapterOptions, ErrorKind, EventKind, Result};
use art_manager::{Fallback, Retry};

use crate::support::{SECOND, ask, breaks_after, expecting, failure, model, outline, says};

fn down(name: &'static str) -> (&'static str, Result<Vec<EventKind>>) {
    (name, Err(failure(ErrorKind::Server)))
}

#[tokio::test(start_paused = true)]
async fn each_model_gets_its_retries_and_the_one_that_answers_is_named() {
    let calls = [down("a:m"), down("a:m"), down("b:m"), ("b:m", breaks_after("half")), ("c:m", says("whole"))];
    let engine = Fallback::new(Retry::new(expecting(calls)).with_retries(1), ["b:m", "c:m"].map(model));
    let expected = ["Retry", "Fallback", "Retry", "half", "Discard", "Fallback", "whole", "by c:m", "End"];
    assert_eq!(outline(&engine, "a:m").await, expected);
}

#[tokio::test]
async fn the_model_that_was_asked_answers_unmarked() {
    let engine = Fallback::new(expecting([("a:m", says("fine"))]), [model("b:m")]);
    assert_eq!(outline(&engine, "a:m").await, ["fine", "End"]);
}

#[tokio::test]
async fn the_notice_says_what_failed_and_what_comes_next() {
    let engine = expecting([("a:m", Err(failure(ErrorKind::Quota))), ("b:m", says("fine"))]);
    let reply = ask(&Fallback::new(engine, [model("b:m")]), "a:m").await.unwrap();
    assert_eq!(reply.notices[0].message, "a:m failed (quota): quota in the provider's words; asking b:m");
}

#[tokio::test]
async fn no_model_is_asked_twice_and_the_error_tells_of_all() {
    let engine = expecting([down("a:m"), ("b:m", Err(failure(ErrorKind::Auth).with_status(401)))]);
    let error = ask(&Fallback::new(engine, ["a:m", "b:m", "b:m"].map(model)), "a:m").await.unwrap_err();
    assert_eq!((error.kind(), error.status()), (ErrorKind::Auth, Some(401)));
    let message = "b:m failed: auth in the provider's words; a:m failed too: server in the provider's words";
    assert_eq!(error.message(), message);
}

#[tokio::test]
async fn an_overflow_skips_the_same_model_and_keeps_its_kind() {
    let other_key = model("a:m").with_options(AdapterOptions::new().with_api_key("other"));
    let engine = expecting([("a:m", Err(failure(ErrorKind::ContextOverflow))), down("b:m")]);
    let error = ask(&Fallback::new(engine, [other_key, model("b:m")]), "a:m").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextOverflow);
}

#[tokio::test]
async fn a_manager_that_has_shut_down_ends_the_chain() {
    let engine = Fallback::new(expecting([("a:m", Err(failure(ErrorKind::ManagerShutDown)))]), [model("b:m")]);
    assert_eq!(ask(&engine, "a:m").await.unwrap_err(), failure(ErrorKind::ManagerShutDown));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_keeps_failing_is_skipped_for_a_while() {
    let (spare, recovered) = (|| ("b:m", says("spare")), || ("a:m", says("back")));
    let failing = (0..3).flat_map(|_| [down("a:m"), spare()]);
    let calls = failing.chain([spare(), recovered(), down("a:m"), spare(), recovered()]);
    let engine = Fallback::new(expecting(calls), [model("b:m")]);
    for _ in 0..3 {
        ask(&engine, "a:m").await.unwrap();
    }
    let skipped = ask(&engine, "a:m").await.unwrap();
    assert_eq!(skipped.notices[0].message, "a:m keeps failing and is skipped for now; asking b:m");
    assert_eq!(skipped.metadata.served_by.as_deref(), Some("b:m"));

    tokio::time::sleep(30 * SECOND).await;
    for expected in ["back", "spare", "back"] {
        assert_eq!(ask(&engine, "a:m").await.unwrap().text(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_choice_is_never_skipped() {
    let calls = [down("a:m"), down("b:m"), down("c:m"), ("c:m", says("last"))];
    let engine = Fallback::new(expecting(calls), ["b:m", "c:m"].map(model)).with_cool_down(1, SECOND);
    ask(&engine, "a:m").await.unwrap_err();
    assert_eq!(ask(&engine, "a:m").await.unwrap().text(), "last");

    let only = Fallback::new(expecting([down("a:m"), ("a:m", says("only"))]), [model("a:m")]).with_cool_down(1, SECOND);
    ask(&only, "a:m").await.unwrap_err();
    assert_eq!(ask(&only, "a:m").await.unwrap().text(), "only");
}

#[tokio::test(start_paused = true)]
async fn a_bad_prompt_does_not_cool_a_model() {
    for kind in [ErrorKind::ContextOverflow, ErrorKind::InvalidRequest] {
        let calls = [("a:m", Err(failure(kind))), ("b:m", says("spare")), ("a:m", says("fine"))];
        let engine = Fallback::new(expecting(calls), [model("b:m")]).with_cool_down(1, SECOND);
        ask(&engine, "a:m").await.unwrap();
        assert_eq!(ask(&engine, "a:m").await.unwrap().text(), "fine");
    }
}
