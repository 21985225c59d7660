use art_core::{ErrorKind, FinishReason, ModelParams, ProviderTool};
use art_testkit::strict::{Wire, WireFormat};
use serde_json::{Value, json};
use wiremock::{Mock, ResponseTemplate, matchers::any};

use crate::{CLAUDE, NOVA, rig, rig::Rig, samples};

fn events(events: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<u8> {
    events.into_iter().flat_map(|(name, payload)| Wire::Bedrock.frame_bytes(format!("{name} {payload}"))).collect()
}

fn delta(index: u64, delta: Value) -> (&'static str, Value) {
    ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}))
}

fn start(index: u64, start: Value) -> (&'static str, Value) {
    ("contentBlockStart", json!({"contentBlockIndex": index, "start": start}))
}

fn stop(index: u64) -> (&'static str, Value) {
    ("contentBlockStop", json!({"contentBlockIndex": index}))
}

fn ending(reason: &str) -> (&'static str, Value) {
    ("messageStop", json!({"stopReason": reason}))
}

async fn streaming(rig: &Rig, body: Vec<u8>) {
    rig.server.reset().await;
    Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_bytes(body)).mount(&rig.server).await;
}

#[tokio::test]
async fn reasoning_and_the_providers_own_tools_go_back_in_order() {
    let used = json!({"toolUseId": "t1", "name": "nova_grounding", "type": "server_tool_use"});
    let cited = json!({"title": "A page", "location": {"web": {"url": "https://page.example"}}});
    let body = events([
        delta(0, json!({"reasoningContent": {"redactedContent": "YQ=="}})),
        delta(0, json!({"reasoningContent": {"redactedContent": "Yg=="}})),
        stop(0),
        start(1, json!({"toolUse": used})),
        delta(1, json!({"toolUse": {"input": "{\"query\": \"a\"}"}})),
        stop(1),
        start(2, json!({"toolResult": {"toolUseId": "t1", "status": "success"}})),
        delta(2, json!({"toolResult": [{"text": "found"}]})),
        stop(2),
        delta(3, json!({"text": "It is so."})),
        delta(3, json!({"citation": cited})),
        stop(3),
        start(4, json!({"toolUse": {"toolUseId": "t2", "name": "notes_find"}})),
        stop(4),
        ("futureEvent", json!({})),
        ending("tool_use"),
    ]);
    let rig = rig(NOVA).await;
    streaming(&rig, body).await;
    let options = rig.with(ModelParams::new().with_provider_tool(ProviderTool::WebSearch)).with_stream(true);
    let reply = rig.reply("Hello", &options).await.unwrap();
    assert_eq!((reply.message.tool_calls().count(), &*reply.metadata.citations[0].url), (1, "https://page.example"));

    let body = &rig.sent(samples::follow_up(&reply.message), &options).await["body"];
    assert_eq!(body["toolConfig"], json!({"tools": [{"systemTool": {"name": "nova_grounding"}}]}));
    let wanted = json!([
        {"reasoningContent": {"redactedContent": "YWI="}},
        {"toolUse": {"toolUseId": "t1", "name": "nova_grounding", "type": "server_tool_use", "input": {"query": "a"}}},
        {"toolResult": {"toolUseId": "t1", "status": "success", "content": [{"text": "found"}]}},
        {"text": "It is so."},
        {"toolUse": {"toolUseId": "t2", "name": "notes_find", "input": {}}},
    ]);
    assert_eq!(body["messages"][1]["content"], wanted);
}

#[tokio::test]
async fn a_whole_reply_keeps_its_cited_text_and_warns_of_what_it_leaves_out() {
    let content = json!([{"text": "It "}, {"citationsContent": {"content": [{"text": "is so."}]}}, {"image": {}}]);
    let body = json!({"output": {"message": {"content": content}}, "stopReason": "malformed_tool_use"});
    let rig = rig(CLAUDE).await.answering(200, body).await;
    let reply = rig.reply("Hello", &rig.options()).await.unwrap();
    assert_eq!((&*reply.text(), reply.notices.len()), ("It is so.", 2));
    assert_eq!(reply.metadata.finish, Some(FinishReason::Other("malformed_tool_use".into())));
}

#[tokio::test]
async fn a_stream_that_is_cut_or_damaged_anywhere_is_no_answer() {
    let whole = events([delta(0, json!({"text": "Hi"})), ending("end_turn")]);
    let rig = rig(CLAUDE).await;
    for at in (0..whole.len()).step_by(3) {
        streaming(&rig, whole[..at].into()).await;
        assert_eq!(rig.failure("Hello", &rig.streamed()).await.kind(), ErrorKind::Truncated, "cut at {at}");
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        streaming(&rig, damaged).await;
        assert_eq!(rig.failure("Hello", &rig.streamed()).await.kind(), ErrorKind::Protocol, "damaged at {at}");
    }
    streaming(&rig, whole).await;
    assert_eq!(rig.reply("Hello", &rig.streamed()).await.unwrap().metadata.usage.input_tokens, None);
}

#[tokio::test]
async fn a_failure_has_the_same_kind_as_a_status_and_inside_a_stream() {
    for (status, name, message, kind) in [
        (429, "throttlingException", "Too many tokens, please wait before trying again.", ErrorKind::RateLimited),
        (429, "throttlingException", "Too many tokens per day, please wait before trying again.", ErrorKind::Quota),
        (400, "validationException", "Input is too long for requested model.", ErrorKind::ContextOverflow),
        (400, "validationException", "Malformed input request", ErrorKind::InvalidRequest),
        (424, "modelStreamErrorException", "The model failed.", ErrorKind::Server),
        (408, "modelTimeoutException", "The model took too long.", ErrorKind::Timeout),
        (503, "serviceUnavailableException", "Bedrock is unable to process your request.", ErrorKind::Overloaded),
        (403, "accessDeniedException", "You don't have access to the model.", ErrorKind::Auth),
    ] {
        let rig = rig(NOVA).await.answering(status, json!({"Message": message})).await;
        let refused = rig.failure("Hello", &rig.streamed()).await;
        streaming(&rig, events([delta(0, json!({"text": "Hi"})), (name, json!({"message": message}))])).await;
        for error in [refused, rig.failure("Hello", &rig.streamed()).await] {
            assert!(error.kind() == kind && error.message().contains(&format!(": {message}")), "{error:?}");
        }
    }
}

#[tokio::test]
async fn another_services_reply_is_not_an_empty_answer() {
    let body = json!({"Output": {"__type": "com.amazon.coral.service#UnknownOperationException"}, "Version": "1.0"});
    let rig = rig(NOVA).await.answering(200, body).await;
    for options in [rig.options(), rig.streamed()] {
        assert!(rig.failure("Hello", &options).await.message().contains("check the base URL"));
    }
}

#[tokio::test]
async fn the_input_count_takes_in_the_cache() {
    let writes = json!([{"ttl": "1h", "inputTokens": 200}, {"ttl": "5m", "inputTokens": 100}]);
    let usage =
        json!({"inputTokens": 1, "cacheReadInputTokens": 20, "cacheWriteInputTokens": 300, "cacheDetails": writes});
    let rig = rig(CLAUDE).await.answering(200, json!({"output": {}, "usage": usage})).await;
    let usage = rig.reply("Hello", &rig.options()).await.unwrap().metadata.usage;
    let counts = [usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens, usage.cache_write_1h_tokens];
    assert_eq!(counts, [321, 20, 300, 200].map(Some));
}
