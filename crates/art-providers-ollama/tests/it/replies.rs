use art_core::ErrorKind;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{rig, rig::warns, samples::*};

fn lines(chunks: impl IntoIterator<Item = Value>) -> String {
    chunks.into_iter().map(|chunk| format!("{chunk}\n")).collect()
}

fn piece(message: Value) -> Value {
    json!({ "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false })
}

fn thinks_and_calls() -> String {
    let name = find_tool()[0].wire_name().into_owned();
    let function = json!({ "name": name, "arguments": { "text": "a" } });
    lines([
        piece(json!({ "content": "", "thinking": "Let me " })),
        piece(json!({ "content": "", "thinking": "\"see\"." })),
        piece(json!({ "content": "One " })),
        piece(json!({ "content": "moment." })),
        piece(json!({ "tool_calls": [{ "id": "call_1", "function": function }] })),
        piece(json!({ "tool_calls": [{ "function": { "name": name, "arguments": "{\"text\":\"b\"}" } }] })),
        json!({ "done": true, "done_reason": "stop", "prompt_eval_count": 12, "eval_count": 34 }),
    ])
}

#[tokio::test]
async fn events() {
    let rig = rig().await.answering(200, thinks_and_calls()).await;
    assert_snapshot!(rig.events(&rig.streamed().with_tools(find_tool())).await);
}

#[tokio::test]
async fn its_own_reasoning_and_ids_go_back() {
    let rig = rig().await.answering(200, thinks_and_calls()).await;
    let reply = rig.reply("Hello", &rig.streamed()).await.unwrap();
    let messages = &rig.sent(follow_up(&reply.message), &rig.streamed()).await["body"]["messages"];
    assert_eq!(messages[1]["thinking"], "Let me \"see\".");
    assert_eq!(messages[2]["tool_call_id"], "call_1");
    assert_eq!(messages[3]["tool_call_id"], messages[1]["tool_calls"][1]["id"]);
}

#[tokio::test]
async fn a_reply_that_is_not_done_is_truncated() {
    let rig = rig().await.answering(200, lines([piece(json!({ "content": "Hal" }))])).await;
    for options in [rig.streamed(), rig.options()] {
        assert_eq!(rig.failure("Hello", &options).await.kind(), ErrorKind::Truncated);
    }
}

#[tokio::test]
async fn an_error_in_the_stream_keeps_its_words() {
    let stream = lines([piece(json!({ "content": "Hal" })), json!({ "error": "the model runner has stopped" })]);
    let rig = rig().await.answering(200, stream).await;
    let error = rig.failure("Hello", &rig.streamed()).await;
    assert_eq!((error.kind(), error.status()), (ErrorKind::Server, None));
    assert!(error.message().contains("runner has stopped"), "{error}");
}

#[tokio::test]
async fn errors_say_what_to_do() {
    for (status, words, kind, advice) in [
        (404, "model 'qwen3:8b' not found", ErrorKind::NotFound, "ollama pull qwen3:8b"),
        (400, "the input length exceeds the context length", ErrorKind::ContextOverflow, "num_ctx"),
        (200, "the input length exceeds the context length", ErrorKind::ContextOverflow, "num_ctx"),
        (400, "qwen3:8b does not support tools", ErrorKind::InvalidRequest, "prompted_tools"),
        (500, "error parsing tool call: unexpected end", ErrorKind::Server, "the model wrote"),
        (503, "server busy, please try again", ErrorKind::Overloaded, "busy"),
    ] {
        let rig = rig().await.answering(status, json!({ "error": words })).await;
        let error = rig.failure("Hello", &rig.streamed()).await;
        assert!(error.kind() == kind && error.message().contains(advice), "{error:?}");
    }
}

#[tokio::test]
async fn a_prompt_that_was_cut_gives_a_warning() {
    let prompt = "word ".repeat(16_000);
    for (read, is_warned) in [(2048, true), (16_384, true), (16_000, false)] {
        let rig = rig().await.answering(200, json!({ "done": true, "prompt_eval_count": read })).await;
        assert_eq!(warns(&rig.sent(&*prompt, &rig.options()).await, "cut the prompt"), is_warned, "{read}");
    }
}
