use art_core::{ErrorKind, FinishReason, ModelParams, Reasoning};
use insta::{assert_json_snapshot, assert_snapshot};
use serde_json::{Value, json};

use crate::{
    rig,
    rig::{sse, warns},
    samples::*,
};

fn block(index: usize, start: Value, deltas: &[(&str, &str, Value)]) -> Vec<Value> {
    let mut events = vec![json!({ "type": "content_block_start", "index": index, "content_block": start })];
    events.extend(deltas.iter().map(|(kind, field, value)| {
        json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, *field: value } })
    }));
    events.push(json!({ "type": "content_block_stop", "index": index }));
    events
}

fn text(words: &str) -> Vec<Value> {
    block(0, json!({ "type": "text", "text": "" }), &[("text_delta", "text", words.into())])
}

fn ending(stop_reason: &str) -> Vec<Value> {
    let usage = json!({ "output_tokens": 30, "output_tokens_details": { "thinking_tokens": 9 } });
    let delta = json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage });
    vec![delta, json!({ "type": "message_stop" })]
}

fn every_kind_of_block() -> String {
    let usage = json!({
        "input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1,
    });
    let thinking = || json!({ "type": "thinking", "thinking": "", "signature": "" });
    let signature = |value: &str| ("signature_delta", "signature", json!(value));
    let input = |piece: &str| ("input_json_delta", "partial_json", json!(piece));
    let search = json!({ "type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {} });
    let citation = json!({
        "type": "web_search_result_location", "encrypted_index": "e", "cited_text": "c", "title": "t", "url": "u",
    });
    let cited = [("citations_delta", "citation", citation), ("text_delta", "text", json!("Found."))];
    let call = json!({ "type": "tool_use", "id": "toolu_1", "name": find_tool()[0].wire_name(), "input": {} });
    sse([
        vec![json!({ "type": "message_start", "message": { "content": [], "usage": usage } })],
        vec![json!({ "type": "ping" }), json!({ "type": "new_kind_of_event" })],
        block(0, thinking(), &[("thinking_delta", "thinking", json!("Hmm.")), signature("s1")]),
        block(1, thinking(), &[signature("s2")]),
        block(2, json!({ "type": "redacted_thinking", "data": "hidden" }), &[]),
        block(3, search, &[input(r#"{"query":"#), input(r#""a"}"#)]),
        block(4, json!({ "type": "text", "text": "" }), &cited),
        block(5, json!({ "type": "text", "text": "" }), &[]),
        block(6, call, &[input(r#"{"text":"#), input(r#""a"}"#)]),
        ending("tool_use"),
    ]
    .concat())
}

#[tokio::test]
async fn events() {
    let rig = rig().await.answering(200, every_kind_of_block()).await;
    assert_snapshot!(rig.events(&rig.streamed().with_tools(find_tool())).await);
}

#[tokio::test]
async fn own_blocks_go_back_in_order() {
    let rig = rig().await.answering(200, every_kind_of_block()).await;
    let options = rig.with(ModelParams::new().with_reasoning(Reasoning::Budget(2000))).with_stream(true);
    let reply = rig.reply("Hello", &options).await.unwrap();
    assert_json_snapshot!(rig.sent(follow_up(&reply.message), &options).await);
}

#[tokio::test]
async fn an_unknown_block_grows_by_its_deltas() {
    let deltas = [("new_delta", "content", json!("a")), ("new_delta", "content", json!("b"))];
    let stream = [block(0, json!({ "type": "new", "content": null }), &deltas), ending("pause_turn")].concat();
    let rig = rig().await.answering(200, sse(stream)).await;
    let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
    let sent = rig.sent(follow_up(&reply.message), &rig.streamed()).await;
    assert_eq!(sent["body"]["messages"][1]["content"], json!([{ "type": "new", "content": "ab" }]));
}

#[tokio::test]
async fn a_reply_of_thinking_alone_does_not_go_back() {
    let content = json!([{ "type": "thinking", "thinking": "Hmm.", "signature": "s" }]);
    let rig = rig().await.answering(200, json!({ "content": content, "stop_reason": "max_tokens" })).await;
    let reply = rig.reply("Hello", &rig.options()).await.unwrap();
    let sent = rig.sent(follow_up(&reply.message), &rig.options()).await;
    assert_eq!(sent["body"]["messages"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn an_empty_reply_keeps_its_stop_reason() {
    for (stop_reason, finish) in [
        ("end_turn", FinishReason::Stop),
        ("refusal", FinishReason::Refusal),
        ("pause_turn", FinishReason::Paused),
        ("model_context_window_exceeded", FinishReason::Length),
        ("new_reason", FinishReason::Other("new_reason".into())),
    ] {
        for body in [json!({ "content": [], "stop_reason": stop_reason }).to_string(), sse(ending(stop_reason))] {
            let rig = rig().await.answering(200, body).await;
            let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
            assert_eq!((reply.message.parts().len(), reply.metadata.finish), (0, Some(finish.clone())));
        }
    }
}

#[tokio::test]
async fn a_refusal_gives_its_explanation() {
    let body = json!({ "content": [], "stop_reason": "refusal", "stop_details": { "explanation": "It is unsafe." } });
    let rig = rig().await.answering(200, body).await;
    assert!(warns(&rig.sent("Hello", &rig.options()).await, "It is unsafe."));
}

#[tokio::test]
async fn a_call_that_the_cap_cut_keeps_its_broken_arguments() {
    let start = json!({ "type": "tool_use", "id": "toolu_1", "name": "find", "input": {} });
    let call = block(0, start, &[("input_json_delta", "partial_json", json!(r#"{"te"#))]);
    let rig = rig().await.answering(200, sse([&call[..2], &ending("max_tokens")].concat())).await;
    let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
    assert_eq!(reply.message.tool_calls().next().unwrap().arguments(), r#"{"te"#);
    assert_eq!(reply.metadata.finish, Some(FinishReason::Length));
}

#[tokio::test]
async fn a_broken_reply_is_never_an_answer() {
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let stray = json!({ "type": "content_block_delta", "index": 9, "delta": { "partial_json": "{" } });
    let starts = (0..2000).map(|index| block(index, json!({ "type": "text" }), &[]).remove(0));
    for (body, kind) in [
        (sse(text("Hal")), ErrorKind::Truncated),
        (sse(text("Hal")) + "data: [DONE]\n\n", ErrorKind::Truncated),
        (sse(text("Hal")) + &sse([json!({ "type": "message_stop" })]), ErrorKind::Truncated),
        (sse(text("Hal")) + &sse([overloaded.clone()]), ErrorKind::Overloaded),
        (overloaded.to_string(), ErrorKind::Overloaded),
        (sse([stray]), ErrorKind::Protocol),
        (json!({ "choices": [] }).to_string(), ErrorKind::Protocol),
        (sse(starts), ErrorKind::TooLarge),
    ] {
        let rig = rig().await.answering(200, &body).await;
        assert_eq!(rig.failure("Hello", &rig.streamed()).await.kind(), kind, "{body:.300}");
    }
}

#[tokio::test]
async fn refusals_of_the_request_have_their_kinds() {
    for (status, label, message, kind) in [
        (529, "overloaded_error", "Overloaded", ErrorKind::Overloaded),
        (400, "invalid_request_error", "prompt is too long: 210000 tokens", ErrorKind::ContextOverflow),
        (400, "invalid_request_error", "Your credit balance is too low", ErrorKind::Quota),
    ] {
        let rig = rig().await.answering(status, json!({ "error": { "type": label, "message": message } })).await;
        let error = rig.failure("Hello", &rig.streamed()).await;
        assert_eq!((error.kind(), error.status()), (kind, Some(status)));
    }
}

#[tokio::test]
async fn json_whose_tree_would_be_huge_is_refused() {
    let tree = json!(vec![json!({}); 140_000]);
    let other = json!({ "type": "new_kind" });
    for body in [
        json!({ "content": [{ "type": "new_kind", "data": tree }] }).to_string(),
        sse(block(0, json!({ "type": "text", "citations": tree }), &[])),
        sse(block(0, other.clone(), &[("new_delta", "data", tree.clone())])),
        sse(block(0, other, &[("input_json_delta", "partial_json", tree.to_string().into())])),
    ] {
        let rig = rig().await.answering(200, &body).await;
        assert_eq!(rig.failure("Hello", &rig.streamed()).await.kind(), ErrorKind::TooLarge, "{body:.200}");
    }
}
