//! The Responses adapter, both ways.

use art_core::{Effort, ErrorKind, FinishReason, ModelParams, Reasoning, Schema, ToolChoice};
use insta::assert_json_snapshot;
use serde_json::{Value, json};

use crate::support::{Call, RESPONSES, after, awkward_conversation, sorted, sse, tools};

fn event(kind: &str, position: u32, field: &str, value: impl Into<Value>) -> Value {
    json!({ "type": format!("response.{kind}"), "output_index": position, field: value.into() })
}

fn last(status: &str, response: Value) -> Value {
    json!({ "type": format!("response.{status}"), "response": response })
}

fn reasoning(encrypted: Option<&str>) -> Value {
    json!({ "type": "reasoning", "id": "rs_1", "status": "completed", "encrypted_content": encrypted })
}

fn message() -> Value {
    let content = json!([{ "type": "output_text", "text": "Let me look." }]);
    json!({ "type": "message", "id": "msg_1", "phase": "commentary", "content": content })
}

fn call(arguments: &str) -> Value {
    json!({ "type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "weather", "arguments": arguments })
}

/// The reasoning item finishes after the message that follows it, and the last event lists no output.
fn stream() -> String {
    let usage = json!({ "input_tokens": 9, "output_tokens": 4, "output_tokens_details": { "reasoning_tokens": 1 } });
    sse([
        event("reasoning_summary_text.delta", 0, "delta", "Hm"),
        event("reasoning_text.delta", 0, "delta", "Hm"),
        event("output_text.delta", 1, "delta", "Let me "),
        event("output_text.delta", 1, "delta", "look."),
        event("output_item.added", 2, "item", call("")),
        event("function_call_arguments.delta", 2, "delta", r#"{"city":"Oslo"}"#),
        event("output_item.done", 0, "item", reasoning(Some("sealed"))),
        event("output_item.done", 1, "item", message()),
        event("output_item.done", 2, "item", call("")),
        last("completed", json!({ "status": "completed", "output": [], "usage": usage })),
    ])
}

/// The type and id of each input item that a reply of `output` goes back as.
async fn sent_back(call: Call, output: Value) -> Vec<String> {
    let reply = call.reply(&json!({ "status": "completed", "output": output }).to_string()).await.unwrap();
    let body = call.prompt(after(&reply)).body().await;
    let items = body["input"].as_array().unwrap().iter().skip(1).filter(|item| item.get("output").is_none());
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    items.map(|item| format!("{} {}", text(&item["type"]), text(&item["id"]))).collect()
}

#[tokio::test]
async fn every_option_and_an_awkward_conversation() {
    let params = ModelParams::new().with_temperature(0.5).with_top_p(0.9).with_max_tokens(64);
    let params =
        params.with_reasoning(Reasoning::Effort(Effort::Low)).with_extra("reasoning", json!({ "summary": "auto" }));
    let params = params.with_tool_choice(ToolChoice::Tool("weather".into()));
    let schema = Schema::with_check(tools().find("weather").unwrap().parameters.clone(), |_| Ok(()));
    let call = Call::to(RESPONSES).prompt(awkward_conversation());
    let call = call.options(|options| options.with_params(params).with_tools(tools()).with_output_schema(schema));
    assert_eq!(call.request().await.unwrap().0.url.path(), "/v1/responses");
    assert_json_snapshot!(sorted(call.body().await));
}

#[tokio::test]
async fn events_of_a_stream() {
    assert_json_snapshot!(sorted(Call::to(RESPONSES).events(&stream()).await));
}

#[tokio::test]
async fn a_turn_goes_back_in_its_own_order() {
    let reply = Call::to(RESPONSES).reply(&stream()).await.unwrap();
    assert_json_snapshot!(sorted(Call::to(RESPONSES).prompt(after(&reply)).body().await));
}

#[tokio::test]
async fn a_turns_items_are_kept_or_dropped_together() {
    let (sealed, plain) = (reasoning(Some("sealed")), reasoning(None));
    let search = json!({ "type": "web_search_call", "id": "ws_1" });
    let custom = json!({ "type": "custom_tool_call", "id": "ct_1", "call_id": "call_2" });
    for (output, wanted) in [
        (json!([sealed, search, message()]), &["reasoning rs_1", "web_search_call ws_1", "message msg_1"][..]),
        (json!([plain, search, message(), call("{}")]), &["- -", "function_call -"]),
        (json!([message(), sealed]), &["message msg_1"]),
        (json!([sealed, custom, call("{}")]), &["function_call -"]),
    ] {
        assert_eq!(sent_back(Call::to(RESPONSES), output).await, wanted);
    }
    let trusting = Call::to(RESPONSES).setting("send_plain_reasoning", true);
    assert_eq!(sent_back(trusting, json!([plain, call("{}")])).await, ["reasoning rs_1", "function_call fc_1"]);
}

#[tokio::test]
async fn an_incomplete_response_keeps_what_came() {
    for (cause, finish) in
        [("max_output_tokens", FinishReason::Length), ("content_filter", FinishReason::ContentFilter)]
    {
        let stream = sse([
            event("output_item.added", 0, "item", call("")),
            event("function_call_arguments.delta", 0, "delta", "{\"ci"),
            last("incomplete", json!({ "incomplete_details": { "reason": cause } })),
        ]);
        let reply = Call::to(RESPONSES).reply(&stream).await.unwrap();
        let arguments: Vec<_> = reply.message.tool_calls().map(|call| call.arguments()).collect();
        assert_eq!((arguments, &reply.metadata.finish), (vec!["{\"ci"], &Some(finish)));
    }
}

#[tokio::test]
async fn a_completed_response_that_fills_the_token_cap_was_cut() {
    for (written, finish) in [(15, FinishReason::Stop), (16, FinishReason::Length)] {
        let usage = json!({ "input_tokens": 9, "output_tokens": written });
        let stream = sse([last("completed", json!({ "status": "completed", "output": [message()], "usage": usage }))]);
        let call = Call::to(RESPONSES).options(|options| options.with_params(ModelParams::new().with_max_tokens(16)));
        assert_eq!(call.reply(&stream).await.unwrap().metadata.finish, Some(finish));
    }
}

#[tokio::test]
async fn items_that_only_the_last_event_lists_count_once() {
    let completed = last("completed", json!({ "output": [message(), call("{}")] }));
    let (delta, done) =
        (event("output_text.delta", 0, "delta", "Let me look."), event("output_item.done", 0, "item", message()));
    for frames in [vec![&completed], vec![&delta, &completed], vec![&delta, &done, &completed]] {
        let reply = Call::to(RESPONSES).reply(&sse(frames.into_iter().cloned())).await.unwrap();
        assert_eq!((&*reply.text(), reply.message.tool_calls().count()), ("Let me look.", 1));
    }
}

#[tokio::test]
async fn failures_keep_their_kind_and_words() {
    let overflow = json!({ "code": "context_length_exceeded", "message": "too long" });
    for (frame, kind, words) in [
        (json!({ "type": "error", "code": "rate_limit_exceeded", "message": "slow" }), ErrorKind::RateLimited, "slow"),
        (
            json!({ "type": "error", "error": { "code": "insufficient_quota", "message": "pay" } }),
            ErrorKind::Quota,
            "pay",
        ),
        (last("failed", json!({ "error": overflow })), ErrorKind::ContextOverflow, "too long"),
        (last("failed", json!({})), ErrorKind::Server, "no reason"),
        (json!("[DONE]"), ErrorKind::Truncated, "before the reply was complete"),
        (json!({ "choices": [] }), ErrorKind::Protocol, "openai-compatible"),
    ] {
        let error =
            Call::to(RESPONSES).reply(&sse([event("output_text.delta", 0, "delta", "a"), frame])).await.unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    }
}
