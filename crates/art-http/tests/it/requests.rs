//! What is sent, and where.

use art_core::{ErrorKind, ModelParams};
use art_http::JsonBody;
use serde_json::json;
use wiremock::{Mock, ResponseTemplate, matchers::path};

use crate::support::{KEY, WHOLE_STREAM, Words, answering, ask, at, endpoint, redirect, streaming};

fn fine() -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_string(WHOLE_STREAM)
}

#[tokio::test]
async fn extra_fields_are_merged_without_duplicates() {
    let params =
        ModelParams::new().with_extra("replaced", 2).with_extra("removed", json!(null)).with_extra("new", true);
    let params = params.with_extra("nested", json!({ "b": null, "c": 3 })).with_extra("absent", json!(null));
    let mut body = JsonBody::new(&params.extra);
    body.field("replaced", &1).unwrap();
    body.raw("nested", br#"{"a":1,"b":2}"#).unwrap();
    body.list("list", &["", "1", "", "2,3"]).unwrap();
    body.list("empty", &[""]).unwrap();
    body.optional("unset", None::<u8>).unwrap();
    body.field("removed", "x").unwrap();
    body.warn("no seed");

    let server = answering(fine()).await;
    let events = endpoint(at(server.uri())).unwrap().call(&streaming(), body, Words).await.unwrap();
    assert_eq!(events.reply().await.unwrap().notices[0].message, "no seed");
    let sent = String::from_utf8(server.received_requests().await.unwrap().remove(0).body).unwrap();
    assert_eq!(sent, r#"{"replaced":2,"nested":{"a":1,"c":3},"list":[1,2,3],"empty":[],"new":true}"#);
}

#[tokio::test]
async fn configured_headers_win_and_a_login_becomes_one() {
    let server = answering(fine()).await;
    ask(at(format!("http://me:p%40ss@{}/v1/?v=1", server.address())).with_header("X-Version", "2")).await.unwrap();
    let request = server.received_requests().await.unwrap().remove(0);
    assert_eq!((request.url.path(), request.url.query()), ("/v1/run", Some("v=1")));
    assert_eq!(
        ["x-key", "x-version", "authorization"].map(|name| &request.headers[name]),
        [KEY, "2", "Basic bWU6cEBzcw=="]
    );
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_host() {
    let (server, other) = (answering(fine()).await, answering(fine()).await);
    for (base, response, failure) in [
        ("/moved", redirect(308, "/run"), None),
        ("/away", redirect(307, &other.uri()), Some(ErrorKind::InvalidConfig)),
        ("/as-get", redirect(302, "/run"), Some(ErrorKind::InvalidConfig)),
        ("/circle", redirect(307, "/circle/run"), Some(ErrorKind::Protocol)),
    ] {
        Mock::given(path(format!("{base}/run"))).respond_with(response).with_priority(1).mount(&server).await;
        assert_eq!(ask(at(server.uri() + base)).await.err().map(|error| error.kind()), failure, "{base}");
    }
    assert!(other.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn side_requests_give_text_or_a_classified_error() {
    let (server, missing) = (answering(fine()).await, answering(ResponseTemplate::new(404)).await);
    assert_eq!(endpoint(at(server.uri())).unwrap().get().await.unwrap(), WHOLE_STREAM);
    assert_eq!(endpoint(at(missing.uri())).unwrap().post(b"{}".into()).await.unwrap_err().kind(), ErrorKind::NotFound);
}
