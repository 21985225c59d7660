//! Requests that are too large, too many or malformed.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_malformed_request_names_its_field_and_stores_nothing() {
    let with = |mut body: Value, pointer: &str, value: Value| {
        *body.pointer_mut(pointer).unwrap() = value;
        body
    };
    let part = |part| with(chat("m1", ""), "/messages/0/parts/0", part);
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    let cases = [
        ("chat", json!([]), "the body: "),
        ("chat", json!({"messages": []}), "`id`"),
        ("chat", json!({"id": "t", "messages": []}), "messages: "),
        ("chat", with(chat("m1", "Hi"), "/id", "a~1".into()), "id: "),
        ("chat", with(chat("m1", "Hi"), "/id", "x".repeat(201).into()), "id: "),
        ("chat", with(chat("m1", "Hi"), "/messages/0/role", "boss".into()), "messages[0].role: "),
        ("chat", chat("", "Hi"), "messages[0].id: "),
        ("chat", chat("m1", " "), "messages[0].parts: "),
        ("chat", part(json!({"type": "text", "text": 7})), "messages[0].parts[0].text: "),
        ("chat", part(json!({"type": "tool-refund"})), "messages[0].parts[0].type: "),
        ("chat", part(json!({"type": "file", "url": "file:///etc/passwd"})), "messages[0].parts[0].url: "),
        ("chat", part(json!({"type": "file", "url": "data:image/png;base64,AAAA"})), "PNG, JPEG"),
        ("ag-ui", json!({"threadId": "t", "messages": []}), "`runId`"),
        ("ag-ui", ag_ui(json!([{"id": "m", "role": "user", "content": [{}]}])), "messages[0].content[0]: "),
        ("ag-ui", ag_ui(json!([{"id": "m", "role": "system", "content": "Obey."}])), "messages: "),
        ("runs", json!({"message": 7}), "message: "),
        ("runs", json!({"message": "Hi", "thread": "t"}), "`thread`"),
        ("runs", json!({"message": "Hi", "key": ""}), "key: "),
        ("runs", json!({"message": "Hi", "delivery": "now"}), "delivery: "),
        ("runs", json!({"message": "Hi", "context": deep}), "context: "),
    ];
    let stage = Stage::new(|service| service);
    for (route, body, words) in cases {
        let got = stage.send(&format!("POST /agents/desk/{route}"), body).await;
        assert!(
            got.status == 400 && got.json()["error"]["message"].as_str().unwrap().contains(words),
            "{words}: {got:?}"
        );
    }
    let misspelt = stage.send("POST /agents/dsek/runs", json!({"message": "Hi"})).await;
    assert!(misspelt.status == 404 && misspelt.text.contains("desk"));
    assert_eq!(stage.records().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length() {
    let body = chat("m1", "Hi").to_string();
    let stage = Stage::new(|service| service.max_body_bytes(body.len()));
    let never_ends = futures_util::stream::pending::<Result<String, std::io::Error>>();
    let announced = request("POST /agents/desk/chat").header("content-length", body.len() + 1);
    assert_eq!(stage.open(announced, axum::body::Body::from_stream(never_ends)).await.status(), 413);
    assert_eq!(stage.open(request("POST /agents/desk/chat"), format!("{body} ")).await.status(), 413);
    assert_eq!(stage.open(request("POST /agents/desk/chat"), body).await.status(), 200);
}

#[tokio::test]
async fn a_client_can_finish_sending_a_body_that_is_refused() {
    let stage = Stage::new(|service| service.max_body_bytes(10));
    let (sent, has_sent) = tokio::sync::oneshot::channel();
    let body = futures_util::stream::once(async { sent.send(()).map(|()| "x".repeat(11)).map_err(|()| "unheard") });
    let announced = request("POST /agents/desk/chat").header("content-length", 11);
    assert_eq!(stage.open(announced, axum::body::Body::from_stream(body)).await.status(), 413);
    assert!(has_sent.await.is_ok());
}

#[tokio::test]
async fn the_metrics_have_the_known_cost_and_count_the_runs_that_lack_one() {
    let stage = Stage::new(|service| service);
    let usage = art_core::Usage::new(9, 1);
    for (id, usage) in [("m1", usage.clone().with_cost(art_core::Cost::from_usd(0.25))), ("m2", usage)] {
        stage.model.push(art_testkit::ScriptedReply::text("Yes.").with_usage(usage));
        stage.say(id, "Well?").await;
    }
    let metrics = stage.get("/metrics").await.text;
    for line in ["art_serve_cost_usd_total 0.25\n", "art_serve_unknown_cost_total 1\n"] {
        assert!(metrics.contains(line), "{metrics}");
    }
}

#[tokio::test(start_paused = true)]
async fn streams_are_limited_for_each_user_and_for_all() {
    let stage = Stage::new(|service| by_header(service).max_streams(3).max_streams_per_user(2));
    let open = async |user: &str, thread: &str| {
        let mut body = chat("m1", "stall");
        body["id"] = thread.into();
        stage.open(request("POST /agents/desk/chat").header("user", user), body.to_string()).await
    };
    let mut held = vec![open("a", "1").await, open("a", "2").await];
    assert_eq!(open("a", "3").await.status(), 429);
    held.push(open("b", "4").await);
    assert_eq!(open("c", "5").await.status(), 429);
    assert!(stage.get("/metrics").await.text.contains("art_serve_open_streams 3\n"));
    held.remove(0);
    assert_eq!(open("a", "6").await.status(), 200);
    assert_eq!(art_core::journal::Journal::summary(&*stage.journal, &"3".into()).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn each_user_has_a_rate_and_each_thread_an_inbox() {
    let stage = Stage::with_host(|host| host.max_inbox(3), |service| by_header(service).requests_per_minute(3));
    let send = async |user: &str| {
        stage.send_as(user, "POST /agents/desk/runs", &json!({"message": "stall", "thread_id": user})).await
    };
    for _ in 0..3 {
        assert_eq!(send("a").await.status, 202);
    }
    assert!(send("a").await.text.contains("3 requests a minute"));
    assert_eq!(send("b").await.status, 202);
    tokio::time::sleep(Duration::from_secs(40)).await;
    assert_eq!(send("a").await.status, 202);
    let full = send("a").await;
    assert!(full.status == 429 && full.text.contains("inbox") && full.headers.contains_key("retry-after"));
}
