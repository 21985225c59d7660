//! What the Chat Completions adapter makes of replies.

use art_core::{ErrorKind, FinishReason, Usage};
use insta::assert_json_snapshot;
use serde_json::{Value, json};

use crate::support::{CHAT, Call, chat_stream, chunk, sorted, sse, tools};

fn piece(index: Option<u32>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments.into() } }] })
}

#[tokio::test]
async fn events_of_a_stream() {
    let usage = json!({
        "completion_tokens": 4, "completion_tokens_details": { "reasoning_tokens": 1 },
        "prompt_tokens": 9, "prompt_tokens_details": { "cached_tokens": 2 },
    });
    let deltas = [
        json!({ "role": "assistant", "content": "" }),
        json!({ "reasoning_content": "Hm" }),
        json!({ "content": "Let me " }),
        json!({ "content": "look.\n" }),
        piece(Some(0), "call_1", &tools()[0].wire_name(), ""),
    ];
    let ending = [json!({ "choices": [{ "finish_reason": "stop" }] }), json!({ "choices": [], "usage": usage })];
    let stream = sse(deltas.map(chunk).into_iter().chain(ending).chain([json!("[DONE]")]));
    assert_json_snapshot!(sorted(Call::to(CHAT).options(|options| options.with_tools(tools())).events(&stream).await));
}

#[tokio::test]
async fn calls_are_told_apart_however_their_pieces_are_marked() {
    let (zero, one, a, b) = (Some(0), Some(1), r#"{"a":1}"#, r#"{"b":2}"#);
    let (a1, a2, b1, b2) = (&a[..3], &a[3..], &b[..3], &b[3..]);
    let (two, twice, single) = (format!("f{a} g{b}"), format!("f{a} f{b}"), format!("f{a}"));
    let cases = [
        ("interleaved", vec![(zero, "x", "f", a1), (one, "y", "g", b1), (zero, "", "", a2), (one, "", "", b2)], &*two),
        ("all index 0", vec![(zero, "x", "f", a1), (zero, "", "", a2), (zero, "y", "g", b1), (zero, "", "", b2)], &two),
        ("no index", vec![(None, "x", "f", a1), (None, "", "", a2), (None, "y", "g", b1), (None, "", "", b2)], &two),
        ("by id", vec![(zero, "x", "f", a1), (zero, "y", "g", b1), (zero, "x", "", a2), (zero, "y", "", b2)], &two),
        ("one id for all", vec![(zero, "x", "f", a), (one, "x", "g", b)], &two),
        ("no marks", vec![(None, "", "f", a), (None, "", "f", b)], &twice),
        ("name first", vec![(zero, "", "f", ""), (zero, "", "", a), (zero, "", "f", ""), (zero, "", "", b)], &twice),
        ("no arguments", vec![(None, "", "f", ""), (None, "", "g", "")], "f{} g{}"),
        ("name repeated", vec![(zero, "x", "f", a1), (zero, "x", "f", a2), (zero, "x", "f", "")], &single),
        ("call repeated", vec![(zero, "x", "f", a1), (zero, "", "", a2), (zero, "x", "f", a)], &single),
        ("an id a piece", vec![(zero, "x", "f", a1), (zero, "y", "", a2), (zero, "z", "", "")], &single),
        ("an index a piece", vec![(zero, "x", "f", a1), (one, "", "", a2)], &single),
        ("name in pieces", vec![(zero, "x", "f", ""), (zero, "", "g", "")], "fg{}"),
    ];
    for (case, pieces, wanted) in cases {
        let deltas = pieces.into_iter().map(|(index, id, name, arguments)| piece(index, id, name, arguments));
        let reply = Call::to(CHAT).reply(&chat_stream(deltas, "stop")).await.unwrap();
        let calls: Vec<_> =
            reply.message.tool_calls().map(|call| format!("{}{}", call.name(), call.arguments())).collect();
        assert_eq!((&*calls.join(" "), reply.metadata.finish), (wanted, Some(FinishReason::ToolCalls)), "{case}");
    }
}

#[tokio::test]
async fn arguments_may_be_an_object_or_cut_short() {
    for (arguments, wanted) in [(json!({ "a": 1 }), r#"{"a":1}"#), (json!(null), "{}"), (json!("{\"a"), "{\"a")] {
        let reply = Call::to(CHAT).reply(&chat_stream([piece(None, "x", "f", arguments)], "length")).await.unwrap();
        assert_eq!(reply.message.tool_calls().next().unwrap().arguments(), wanted);
        assert_eq!(reply.metadata.finish, Some(FinishReason::Length));
    }
}

#[tokio::test]
async fn a_stream_is_complete_only_with_a_finish_reason_or_closing_usage() {
    let (text, done) = (chunk(json!({ "content": "a" })), json!("[DONE]"));
    let usage = json!({ "choices": [], "usage": { "prompt_tokens": 1 } });
    let finish = json!({ "choices": [{ "finish_reason": "stop" }] });
    for (frames, is_complete) in [
        (vec![&text], false),
        (vec![&text, &done], false),
        (vec![&text, &usage], false),
        (vec![&usage, &text, &text, &done], false),
        (vec![&text, &usage, &done], true),
        (vec![&text, &finish], true),
    ] {
        let stream = sse(frames.into_iter().cloned());
        let failure = Call::to(CHAT).reply(&stream).await.err().map(|error| error.kind());
        assert_eq!(failure, (!is_complete).then_some(ErrorKind::Truncated), "{stream}");
    }
    let events = Call::to(CHAT).events(&sse([chunk(piece(None, "x", "f", "{}")), done])).await;
    assert!(events.iter().all(|event| event.get("tool_call").is_none()), "{events:?}");
}

#[tokio::test]
async fn failures_inside_a_200_keep_their_kind_and_words() {
    let too_many_calls =
        (0..=4096).map(|index| json!({ "index": index, "function": { "name": "f" } })).collect::<Value>();
    for (frame, kind, words) in [
        (json!({ "error": { "message": "on fire", "code": 500 } }), ErrorKind::Server, "on fire"),
        (json!({ "error": "does not fit in context length" }), ErrorKind::ContextOverflow, "does not fit"),
        (json!({ "object": "error", "message": "bad", "code": 400 }), ErrorKind::InvalidRequest, "bad"),
        (json!({ "choices": [{ "error": { "code": 429, "message": "slow" } }] }), ErrorKind::RateLimited, "slow"),
        (json!({ "choices": [{ "finish_reason": "error" }] }), ErrorKind::Server, "`error`"),
        (json!({ "choices": "none" }), ErrorKind::Protocol, "none"),
        (json!({ "choices": vec![json!({}); 20_000] }), ErrorKind::Protocol, "more than 16384"),
        (json!({ "choices": [{ "delta": { "tool_calls": too_many_calls } }] }), ErrorKind::TooLarge, "4096"),
    ] {
        for body in [frame.to_string(), sse([frame])] {
            let error = Call::to(CHAT).reply(&body).await.unwrap_err();
            assert!(error.kind() == kind && error.message().contains(words) && error.status().is_none(), "{error:?}");
        }
    }
    assert_eq!(Call::to(CHAT).reply("{}").await.unwrap_err().kind(), ErrorKind::Protocol);
}

#[tokio::test]
async fn finish_reasons_and_usage_are_read_leniently() {
    let beside = json!({ "prompt_tokens": 5, "completion_tokens": 2.0, "reasoning_tokens": 3, "total_tokens": 10 });
    let mut added = Usage::new(5, 5);
    added.reasoning_tokens = Some(3);
    for (reason, usage, finish, counts) in [
        ("abort", json!({}), FinishReason::Other("abort".into()), Usage::default()),
        ("model_length", json!("n/a"), FinishReason::Length, Usage::default()),
        ("content_filter", beside, FinishReason::ContentFilter, added),
    ] {
        let body = json!({ "choices": [{ "message": { "content": null }, "finish_reason": reason }], "usage": usage });
        let metadata = Call::to(CHAT).reply(&body.to_string()).await.unwrap().metadata;
        assert_eq!((metadata.finish, metadata.usage), (Some(finish), counts));
    }
}

#[tokio::test]
async fn text_counts_once_and_other_choices_are_reported() {
    let other = json!({ "choices": [{ "index": 1, "delta": { "content": "x" } }] });
    let summary = json!({ "choices": [{ "message": { "content": "a" }, "finish_reason": "stop" }] });
    let reply =
        Call::to(CHAT).reply(&sse([chunk(json!({ "content": "a" })), other.clone(), other, summary])).await.unwrap();
    assert_eq!((&*reply.text(), reply.notices.len()), ("a", 1));
}

#[tokio::test]
async fn long_arguments_are_not_parsed_again_for_every_piece() {
    let start = format!(r#"{{"a":[{}"#, "1,".repeat(250_000));
    let more = std::iter::repeat_n(piece(None, "y", "", "{}"), 5000);
    let stream = chat_stream([piece(None, "x", "f", &*start)].into_iter().chain(more), "stop");
    let began = std::time::Instant::now();
    let reply = Call::to(CHAT).reply(&stream).await.unwrap();
    let lengths: Vec<_> = reply.message.tool_calls().map(|call| call.arguments().len()).collect();
    assert_eq!(lengths, [start.len() + 10_000]);
    assert!(began.elapsed().as_secs() < 20);
}

#[tokio::test]
async fn a_name_that_later_calls_inherit_counts_each_time() {
    let named = ["{}", ""].map(|arguments| piece(None, "", &"f".repeat(1 << 20), arguments));
    let stream = chat_stream(named.into_iter().chain(std::iter::repeat_n(piece(None, "", "", " "), 70)), "stop");
    assert_eq!(Call::to(CHAT).reply(&stream).await.unwrap_err().kind(), ErrorKind::TooLarge);
}
