use art_core::{
    AdapterOptions, Effort, ErrorKind, EventKind, FinishReason, Message, ModelParams, ProviderAdapter, Reasoning,
    ToolCall, ToolResult,
};
use art_providers_embedded::EmbeddedAdapter;
use serde_json::json;

use crate::{
    reference::{Reference, assert_agreement},
    tiny::{LETTERS, Tiny, ask, at, capped, options, tokens},
};

async fn load_with(tiny: &Tiny, setting: &str, value: u32) -> EmbeddedAdapter {
    tiny.factory.load(&tiny.config().with_options(AdapterOptions::new().with_setting(setting, value))).await.unwrap()
}

async fn text(model: &EmbeddedAdapter, params: ModelParams) -> String {
    ask(model, "hello", params).await.unwrap().text().into()
}

#[tokio::test]
async fn conforms() {
    let tiny = Tiny::new();
    art_testkit::conformance::unscripted(tiny.config(), at(&tiny.folder.join("absent")), tiny.factory.clone()).await;
}

#[tokio::test]
async fn choices_agree_with_the_reference_across_batches() {
    let (tiny, prompt) = (Tiny::new(), LETTERS.repeat(3));
    let reply = ask(&tiny.load().await, &*prompt, capped(80)).await.unwrap();
    assert_agreement(&Reference::read(&tiny.folder).shortfalls(&tokens(&prompt), &tokens(&reply.text())));
    let (usage, finish) = (reply.metadata.usage, reply.metadata.finish);
    assert_eq!((usage.input_tokens, usage.output_tokens, finish), (Some(156), Some(80), Some(FinishReason::Length)));
}

#[tokio::test]
async fn smollm3_leaves_every_fourth_layer_unrotated() {
    let (tiny, prompt) = (Tiny::new(), LETTERS.repeat(3));
    let as_llama = ask(&tiny.load().await, &*prompt, capped(80)).await.unwrap();
    let with_rotated_layers = |layers| {
        let class = json!(["SmolLM3ForCausalLM"]);
        tiny.configure_all([("model_type", json!("smollm3")), ("architectures", class), ("no_rope_layers", layers)]);
    };
    with_rotated_layers(json!([1, 1, 1, 0]));
    let reply = ask(&tiny.load().await, &*prompt, capped(80)).await.unwrap();
    assert_agreement(&Reference::read(&tiny.folder).shortfalls(&tokens(&prompt), &tokens(&reply.text())));
    assert_ne!(reply.text(), as_llama.text());

    with_rotated_layers(json!([1, 0, 1, 0]));
    assert!(tiny.factory.load(&tiny.config()).await.unwrap_err().message().contains("no_rope_layers"));
}

#[tokio::test]
async fn a_shared_start_is_not_read_again_and_changes_nothing() {
    let tiny = Tiny::new();
    let model = tiny.load().await;
    let first = ask(&model, "hello", capped(40)).await.unwrap();
    assert_eq!(first.metadata.usage.cached_tokens, Some(0));
    // The last token of a reply is written but never read.
    for (prompt, cached) in [(format!("hello{}more", first.text()), 44), ("help".into(), 3), ("help".into(), 3)] {
        let warm = ask(&model, &*prompt, capped(20)).await.unwrap();
        let cold = ask(&load_with(&tiny, "threads", 3).await, &*prompt, capped(20)).await.unwrap();
        assert_eq!((warm.text(), warm.metadata.usage.cached_tokens), (cold.text(), Some(cached)));
    }
}

#[tokio::test]
async fn a_seed_repeats_a_sample() {
    let model = Tiny::new().load().await;
    let sample = |seed| text(&model, capped(30).with_temperature(1.0).with_seed(seed));
    assert_eq!(sample(1).await, sample(1).await);
    assert_ne!(sample(1).await, sample(2).await);
}

#[tokio::test]
async fn a_stop_sequence_ends_the_reply_unseen() {
    let model = Tiny::new().load().await;
    let whole = text(&model, capped(30)).await;
    let (stop, unmet) = (&whole[10..14], format!("{}!", &whole[28..]));
    let reply = ask(&model, "hello", capped(30).with_stop(stop)).await.unwrap();
    assert_eq!(reply.text(), whole[..whole.find(stop).unwrap()]);
    assert_eq!(reply.metadata.finish, Some(FinishReason::Stop));
    assert_eq!(text(&model, capped(30).with_stop(unmet)).await, whole);
}

#[tokio::test]
async fn the_context_bounds_prompt_and_reply() {
    let model = load_with(&Tiny::new(), "context_tokens", 33).await;
    let reply = ask(&model, &*"a".repeat(32), ModelParams::new()).await.unwrap();
    assert_eq!((reply.text().len(), reply.metadata.finish), (1, Some(FinishReason::Length)));
    for length in [33, 10_000_000] {
        let error = ask(&model, &*"a".repeat(length), ModelParams::new()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ContextOverflow, "{error}");
    }
}

#[tokio::test]
async fn a_dropped_call_stops() {
    let model = load_with(&Tiny::new(), "context_tokens", 1_000_000).await;
    // Left to run, this reply would take days.
    let mut stream = model.call(&"hello".into(), &options(capped(u32::MAX))).await.unwrap();
    assert!(matches!(stream.next().await.unwrap().kind(), EventKind::Token(_)));
    drop(stream);
    assert_eq!(text(&model, capped(3)).await.len(), 3);
}

#[tokio::test]
async fn what_cannot_be_carried_is_refused_or_warned_about() {
    let model = Tiny::new().load().await;
    let params = capped(1).with_reasoning(Reasoning::Effort(Effort::Low)).with_extra("top_k", 3);
    let notices = ask(&model, "hello", params).await.unwrap().notices;
    let messages: Vec<_> = notices.iter().map(|notice| &notice.message).collect();
    assert_eq!(messages, ["the embedded model ignores `reasoning`", "the embedded model ignores `top_k`"]);

    for params in [capped(0), capped(1).with_temperature(f64::NAN), capped(1).with_top_p(1.5)] {
        assert_eq!(ask(&model, "hello", params).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
    let call = ToolCall::new("clock", "{}");
    let result = Message::tool(ToolResult::new(call.reference(), "noon"));
    let prompt = [Message::new(art_core::Role::Assistant, [art_core::Part::ToolCall(call)]), result];
    assert_eq!(ask(&model, prompt, capped(1)).await.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[tokio::test]
async fn shutdown_lets_go_of_the_model() {
    let model = Tiny::new().load().await;
    model.shutdown().await.unwrap();
    assert_eq!(ask(&model, "hello", capped(1)).await.unwrap_err().kind(), ErrorKind::InvalidState);
}
