//! Downloads.

use art_core::ErrorKind;
use art_http::Fetch;
use wiremock::ResponseTemplate;

use crate::{
    server::{Script, Server, Step},
    support::{KEY, answering, redirect},
};

#[tokio::test]
async fn a_range_follows_a_redirect_and_a_secret_does_not() {
    let store = answering(ResponseTemplate::new(206).insert_header("etag", "e").set_body_string("rest")).await;
    let index = answering(redirect(302, &store.uri()).insert_header("x-size", "9")).await;
    let request = Fetch::get(&index.uri()).with_header("range", "bytes=5-").with_secret_header("x-token", KEY);
    assert!(!format!("{request:?}").contains(KEY));
    let mut response = request.send().await.unwrap().successful().await.unwrap();
    assert_eq!(
        (response.status(), response.header("etag"), response.redirect_header("x-size")),
        (206, Some("e"), Some("9"))
    );
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.unwrap() {
        body.extend_from_slice(&chunk);
    }
    assert_eq!(body, b"rest");
    for (server, has_secret) in [(index, true), (store, false)] {
        let headers = server.received_requests().await.unwrap().remove(0).headers;
        assert_eq!((headers["range"] == "bytes=5-", headers.contains_key("x-token")), (true, has_secret));
    }
}

#[tokio::test]
async fn any_status_is_a_response_until_success_is_asked_for() {
    let server = answering(ResponseTemplate::new(403)).await;
    let response = Fetch::head(&server.uri()).send().await.unwrap();
    assert_eq!(response.status(), 403);
    assert_eq!(response.successful().await.unwrap_err().kind(), ErrorKind::Auth);
    assert_eq!(server.received_requests().await.unwrap()[0].method, "HEAD");
}

#[tokio::test]
async fn a_download_that_breaks_off_is_an_error() {
    let server = Server::start(Script::ok([Step::Break]));
    let error = Fetch::get(&server.url()).send().await.unwrap().chunk().await.err().unwrap();
    assert!(error.kind() == ErrorKind::Truncated && error.message().contains(&server.url()), "{error}");
}
