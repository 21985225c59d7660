use std::sync::Arc;

use art_core::{
    CallContext, CallOptions, Channel, Error, ErrorKind, EventKind, EventStream, FinishReason, Metadata, Opaque, Part,
    ProviderConfig, ReplyBuilder, Text, ToolCall, Usage,
};
use futures_util::{StreamExt, stream};
use serde_json::json;

fn options() -> CallOptions {
    CallOptions::new("t", ProviderConfig::new("p", "m"))
}

#[tokio::test]
async fn whatever_the_source_does_the_stream_ends_once() {
    let (a, failure) = (EventKind::text("a"), EventKind::Error(Error::new(ErrorKind::Server, "down")));
    let read =
        |source: Vec<EventKind>| EventStream::new(&options(), stream::iter(source)).into_kinds().collect::<Vec<_>>();
    assert_eq!(read(vec![EventKind::End, a.clone(), EventKind::End]).await, [EventKind::End]);
    assert_eq!(read(vec![failure.clone(), a.clone()]).await, [failure, EventKind::End]);
    let cut = read(vec![a]).await;
    assert!(matches!(&cut[1..], [EventKind::Error(error), EventKind::End] if error.kind() == ErrorKind::Truncated));
}

#[tokio::test]
async fn a_guard_is_released_at_the_end_without_a_drop() {
    let guard = Arc::new(());
    let mut events =
        EventStream::from_events(&options(), [EventKind::text("a")]).holding(guard.clone()).holding(guard.clone());
    events.next().await;
    assert_eq!(Arc::strong_count(&guard), 3);
    events.next().await;
    assert_eq!(Arc::strong_count(&guard), 1);
}

#[tokio::test]
async fn the_call_context_prefixes_token_types() {
    for (context, prefix) in [
        (CallContext::AGENT_THOUGHT, "AGENT_THOUGHT_"),
        (CallContext::PLANNING_THOUGHTS, "PLANNING_"),
        (CallContext::EXECUTION_THOUGHTS, "EXECUTION_"),
        (CallContext::FINAL_SYNTHESIS, "FINAL_SYNTHESIS_"),
        (CallContext::SYNTHESIS_THOUGHTS, "SYNTHESIS_"),
        (CallContext::new("other"), ""),
    ] {
        let events = EventStream::from_events(
            &options().with_call_context(context),
            [EventKind::thinking("a"), EventKind::text("b")],
        );
        let types: Vec<_> = events.map(|event| event.token_type()).collect().await;
        assert_eq!(types, [Some(format!("{prefix}LLM_THINKING")), Some(format!("{prefix}LLM_RESPONSE")), None]);
    }
}

#[tokio::test]
async fn events_add_up_to_ordered_parts() {
    let (signature, call) = (Opaque::new("p", json!("sig")), ToolCall::new("f", "{}"));
    let mut later = Usage::default();
    later.output_tokens = Some(9);
    let events = [
        EventKind::text("forgotten"),
        EventKind::Discard,
        Metadata::new().with_usage(Usage::new(5, 1)).into(),
        EventKind::thinking("a"),
        EventKind::thinking("b"),
        EventKind::part_end(Channel::Thinking, Some(signature.clone())),
        EventKind::part_end(Channel::Thinking, Some(signature.clone())),
        EventKind::text("c"),
        call.clone().into(),
        Metadata::new().with_usage(later).with_finish(FinishReason::Stop).into(),
    ];
    let reply = EventStream::from_events(&options(), events).reply().await.unwrap();
    let signed = |text| Part::Reasoning(Text::new(text).with_opaque(signature.clone()));
    assert_eq!(reply.message.parts(), [signed("ab"), signed(""), Part::text("c"), Part::ToolCall(call)]);
    assert_eq!((reply.metadata.usage, reply.metadata.finish), (Usage::new(5, 9), Some(FinishReason::ToolCalls)));
}

#[tokio::test]
async fn an_endless_reply_is_refused() {
    for event in [EventKind::text("x".repeat(1 << 20)), ToolCall::new("f", "{}").into()] {
        let error = EventStream::new(&options(), stream::repeat(event)).reply().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
    }
}

#[test]
fn whatever_a_reply_keeps_counts_towards_its_size() {
    let mebibyte = || "x".repeat(1 << 20);
    let (opaque, call) = (Opaque::new("p", json!({"data": [mebibyte()]})), ToolCall::new("f", "{}"));
    for event in [
        EventKind::part_end(Channel::Thinking, Some(opaque.clone())),
        call.clone().with_opaque(opaque.clone()).into(),
        call.with_provider_id("p", mebibyte()).into(),
        ToolCall::new(mebibyte(), "{}").into(),
        EventKind::warning(mebibyte()),
        opaque.into(),
    ] {
        let mut reply = ReplyBuilder::new();
        let refused_at = (1..100).find(|_| reply.push(event.clone()).is_err());
        assert!(matches!(refused_at, Some(64 | 65)), "{refused_at:?}");
    }
}
