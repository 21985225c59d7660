//! Hosts, origins, and life inside another application.

use art_serve::Caller;
use axum::{Extension, Router};
use tower_service::Service as _;

use crate::support::*;

#[tokio::test]
async fn only_named_origins_and_hosts_get_in() {
    let stage = Stage::new(|service| service.allow_origin("https://app.example").allow_host("ai.example"));
    let from = async |line: &str, origin: &str| {
        let request = request(line).header("origin", origin).header("access-control-request-headers", "content-type");
        Got::from(stage.open(request, chat("m1", "Hi").to_string()).await).await
    };
    for line in ["OPTIONS /agents/desk/chat", "POST /agents/desk/chat", "POST /mcp", "GET /threads"] {
        assert_eq!(from(line, "https://evil.example").await.status, 403, "{line}");
    }
    assert_eq!(stage.records().await, 0);
    assert_eq!(
        from("OPTIONS /agents/desk/chat", "https://app.example").await.headers["access-control-allow-headers"],
        "content-type"
    );
    assert_eq!(
        from("POST /agents/desk/chat", "https://app.example").await.headers["access-control-allow-origin"],
        "https://app.example"
    );

    for (host, status) in [("ai.example:8443", 200), ("evil.example", 403)] {
        assert_eq!(stage.open(http::Request::get("/agents").header("host", host), "").await.status(), status);
    }
    let exposed = stage.service.bind(([0, 0, 0, 0], 0).into()).await.unwrap_err();
    assert!(exposed.message().contains("needs a token"));
}

#[tokio::test]
async fn mounted_under_a_prefix_it_sees_what_the_applications_middleware_found() {
    #[derive(Clone)]
    struct SignedIn(&'static str);
    let stage = Stage::new(|service| {
        service.identify(async |request| Ok(Caller::new(request.extensions.get::<SignedIn>().unwrap().0)))
    });
    let app = Router::new().nest_service("/teams/{team}/ai", stage.service.clone()).layer(Extension(SignedIn("u7")));
    let send = async |line: &str, body: String| {
        Got::from(app.clone().call(request(line).body(body).unwrap()).await.unwrap()).await
    };

    assert!(send("POST /teams/1/ai/agents/desk/chat", chat("m1", "Hi").to_string()).await.text.contains("re: Hi"));
    assert_eq!(send("GET /teams/1/ai/threads/t", String::new()).await.json()["user_id"], "u7");
    assert_eq!(send("GET /teams/1/ai", String::new()).await.headers["location"], "./ai/");
    assert_eq!(send("GET /teams/1/ai/", String::new()).await.status, 200);
}

#[tokio::test]
async fn the_hook_refuses_in_its_own_words() {
    let got = Got::from(Stage::new(by_header).open(request("GET /agents"), "").await).await;
    assert_eq!((got.status, got.json()["error"]["message"].as_str()), (401, Some("say who you are")));
}
