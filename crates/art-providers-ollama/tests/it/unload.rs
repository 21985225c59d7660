use art_core::{AdapterOptions, ErrorKind};
use serde_json::{Value, json};
use wiremock::{Mock, ResponseTemplate, matchers::path};

use crate::{rig::Rig, rig_for};

fn listing(names: &[&str]) -> Mock {
    let models: Vec<_> = names.iter().map(|name| json!({ "name": name, "model": name })).collect();
    Mock::given(path("/api/ps")).respond_with(ResponseTemplate::new(200).set_body_json(json!({ "models": models })))
}

async fn rig_with(options: AdapterOptions, lists: impl IntoIterator<Item = Mock>) -> Rig {
    let rig = rig_for("Llama3", options).await;
    for list in lists {
        list.with_priority(1).mount(&rig.server).await;
    }
    rig
}

#[tokio::test]
async fn shutdown_waits_until_the_model_has_left() {
    let lists = [listing(&["llama3:latest", "llama3:70b"]).up_to_n_times(2), listing(&["llama3:70b"])];
    let rig = rig_with(AdapterOptions::new(), lists).await;
    rig.adapter.shutdown().await.unwrap();

    let requests = rig.server.received_requests().await.unwrap();
    let paths: Vec<_> = requests.iter().map(|request| request.url.path()).collect();
    assert_eq!(paths, ["/api/chat", "/api/ps", "/api/ps", "/api/ps"]);
    let unload = json!({ "model": "Llama3", "messages": [], "keep_alive": 0, "stream": false });
    assert_eq!(requests[0].body_json::<Value>().unwrap(), unload);
}

#[tokio::test]
async fn a_model_that_stays_is_a_timeout() {
    let rig = rig_with(AdapterOptions::new().with_setting("unload_timeout_secs", 1), [listing(&["llama3"])]).await;
    assert_eq!(rig.adapter.shutdown().await.unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn an_unknown_model_needs_no_unloading_but_a_failure_is_reported() {
    let rig = rig_with(AdapterOptions::new(), []).await.answering(404, json!({ "error": "not found" })).await;
    rig.adapter.shutdown().await.unwrap();
    let rig = rig.answering(500, json!({ "error": "broken" })).await;
    assert_eq!(rig.adapter.shutdown().await.unwrap_err().kind(), ErrorKind::Server);
}
