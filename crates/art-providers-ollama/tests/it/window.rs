use std::sync::Mutex;

use art_core::AdapterOptions;
use serde_json::{Value, json};
use wiremock::{Mock, Request, ResponseTemplate, matchers::any};

use crate::{MODEL, rig, rig::Rig, rig_for};

/// Plays a server that loads the model with `own` tokens unless it is told a number.
async fn serve(rig: &Rig, parameters: &'static str, trained: u32, own: u32, loaded: Option<u32>) {
    let loaded = Mutex::new(loaded);
    let answer = move |request: &Request| {
        let mut loaded = loaded.lock().unwrap();
        ResponseTemplate::new(200).set_body_json(match request.url.path() {
            "/api/show" => json!({
                "parameters": parameters,
                "model_info": { "a.rope.scaling.original_context_length": 1, "qwen3.context_length": trained },
            }),
            "/api/ps" => {
                json!({ "models": Vec::from_iter(loaded.map(|it| json!({ "name": MODEL, "context_length": it }))) })
            }
            _ => {
                *loaded = Some(own);
                json!({ "message": { "content": "Hi" }, "done": true })
            }
        })
    };
    rig.server.reset().await;
    Mock::given(any()).respond_with(answer).mount(&rig.server).await;
}

async fn num_ctx(rig: &Rig) -> Value {
    rig.sent("Hello", &rig.options()).await["body"]["options"]["num_ctx"].clone()
}

#[tokio::test]
async fn the_window_is_never_below_what_the_model_file_or_the_server_chose() {
    for (parameters, trained, own, loaded, window, requests) in [
        ("stop   \"x\"\nnum_ctx                65536", 131_072, 4096, None, 65_536, 1),
        ("", 131_072, 32_768, None, 32_768, 4),
        ("", 131_072, 32_768, Some(2048), 32_768, 4),
        ("", 131_072, 4096, Some(16_384), 16_384, 2),
        ("", 131_072, 4096, None, 16_384, 4),
        ("", 8192, 4096, None, 8192, 1),
    ] {
        let rig = rig().await;
        serve(&rig, parameters, trained, own, loaded).await;
        assert_eq!(rig.adapter.learned_window(), None);
        assert_eq!([num_ctx(&rig).await, num_ctx(&rig).await], [window, window]);
        assert_eq!(rig.adapter.learned_window(), Some(window));
        assert_eq!(rig.server.received_requests().await.unwrap().len(), requests + 2, "the server is asked once");
    }
}

#[tokio::test]
async fn a_window_that_was_set_is_sent_without_a_question() {
    let rig = rig_for(MODEL, AdapterOptions::new().with_setting("num_ctx", 2048)).await;
    assert_eq!(num_ctx(&rig).await, 2048);
    assert_eq!(rig.server.received_requests().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_gateway_that_serves_only_chat_gets_the_least_window_and_none_is_claimed() {
    let rig = rig().await;
    let missing = Mock::given(wiremock::matchers::path("/api/show")).respond_with(ResponseTemplate::new(404));
    missing.with_priority(1).mount(&rig.server).await;
    assert_eq!((num_ctx(&rig).await, rig.adapter.learned_window()), (json!(16_384), None));
    assert_eq!(num_ctx(&rig).await, 16_384);
    assert_eq!(rig.server.received_requests().await.unwrap().len(), 3, "the server is asked once");
}
