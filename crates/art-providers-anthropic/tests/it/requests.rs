use art_core::{
    AdapterOptions, Effort, ErrorKind, Media, Message, ModelParams, Part, Prompt, ProviderConfig, Reasoning, Role,
    ToolChoice,
};
use art_providers_anthropic::AnthropicAdapter;
use insta::assert_json_snapshot;
use serde_json::{Value, json};

use crate::{
    MODEL, rig,
    rig::{KEY, warns},
    rig_for,
    samples::*,
};

fn reasoning(reasoning: Reasoning) -> ModelParams {
    ModelParams::new().with_reasoning(reasoning)
}

#[tokio::test]
async fn every_option() {
    let rig = rig_for(MODEL, AdapterOptions::new().with_setting("prompt_cache", "1h")).await;
    let params = reasoning(Reasoning::Effort(Effort::High)).with_temperature(0.5).with_max_tokens(99).with_seed(7);
    let params = params.with_stop("END").with_extra("metadata", json!({ "user_id": "u1" }));
    let params = params.with_tool_choice(ToolChoice::Tool("notes.find".into()));
    let options = rig.with(params).with_tools(find_tool()).with_output_schema(city_schema());
    let by_url = Part::Image(Media::from_url("image/png", "https://example.com/a.png"));
    let parts = [image(), by_url, document("application/pdf", b"%PDF"), document("text/markdown", b"# Notes")];
    let prompt = [Message::system("Be brief."), Message::new(Role::User, parts).with_name("author")];
    assert_json_snapshot!(rig.sent(prompt, &options).await);
}

#[tokio::test]
async fn foreign_history() {
    let rig = rig().await;
    assert_json_snapshot!(rig.sent(foreign_conversation(), &rig.options().with_tools(find_tool())).await);
}

#[tokio::test]
async fn awkward_schemas() {
    let rig = rig().await;
    assert_json_snapshot!(rig.sent("Hello", &rig.options().with_tools(awkward_tools())).await);
}

#[tokio::test]
async fn the_key_and_further_headers_are_sent() {
    let rig = rig_for(MODEL, AdapterOptions::new().with_header("anthropic-beta", "new-feature")).await;
    rig.reply("Hello", &rig.options()).await.unwrap();
    let request = rig.last_request().await;
    assert_eq!(request.url.path(), "/v1/messages");
    for (name, value) in [("x-api-key", KEY), ("anthropic-version", "2023-06-01"), ("anthropic-beta", "new-feature")] {
        assert_eq!(request.headers[name], value);
    }
}

#[tokio::test]
async fn cache_markers_leave_the_encoded_messages_alone() {
    let prompt = foreign_conversation();
    let caching = rig_for(MODEL, AdapterOptions::new().with_setting("prompt_cache", "5m")).await;
    let first = caching.sent(prompt.clone(), &caching.options()).await;
    assert_eq!(first.to_string().matches("cache_control").count(), 2);
    assert_eq!(caching.sent(prompt.clone(), &caching.options()).await, first);
    let plain = rig().await;
    assert!(!plain.sent(prompt, &plain.options()).await.to_string().contains("cache_control"));
}

#[tokio::test]
async fn reasoning_takes_the_form_that_the_model_knows() {
    let budget = |tokens| json!({ "type": "enabled", "budget_tokens": tokens });
    let adaptive = json!({ "type": "adaptive", "display": "summarized" });
    let medium = || reasoning(Reasoning::Effort(Effort::Medium));
    for (model, params, thinking, cap, is_warned) in [
        (MODEL, reasoning(Reasoning::Off), json!({ "type": "disabled" }), 128_000, false),
        (MODEL, reasoning(Reasoning::Budget(2000)), budget(2000), 128_000, false),
        ("claude-sonnet-4-20250514", medium(), budget(8192), 24_576, false),
        ("anthropic/claude-haiku-4.5", medium().with_max_tokens(4000), budget(2000), 4000, false),
        ("claude-sonnet-5", reasoning(Reasoning::Budget(2000)), adaptive.clone(), 128_000, true),
        ("unknown", medium(), adaptive, 16_384, false),
    ] {
        let rig = rig_for(model, AdapterOptions::new()).await;
        let sent = rig.sent("Hello", &rig.with(params)).await;
        let got = (&sent["body"]["thinking"], &sent["body"]["max_tokens"], warns(&sent, "budget"));
        assert_eq!(got, (&thinking, &json!(cap), is_warned), "{model}");
    }
}

#[tokio::test]
async fn sampling_goes_only_to_models_that_take_it() {
    for (model, temperature) in [(MODEL, json!(0.5)), ("claude-opus-4-7", Value::Null)] {
        let rig = rig_for(model, AdapterOptions::new()).await;
        let sent = rig.sent("Hello", &rig.with(ModelParams::new().with_temperature(0.5))).await;
        assert_eq!((&sent["body"]["temperature"], warns(&sent, "temperature")), (&temperature, temperature.is_null()));
    }
}

#[tokio::test]
async fn a_budget_waits_for_the_end_of_a_foreign_tool_loop() {
    let rig = rig().await;
    let (whole, options) = (foreign_conversation(), rig.with(reasoning(Reasoning::Budget(2000))));
    let in_loop: Prompt = whole[..whole.len() - 1].iter().cloned().collect();
    let sent = rig.sent(in_loop, &options).await;
    assert!(sent["body"]["thinking"]["type"] == "disabled" && warns(&sent, "reasoning is off"), "{sent}");
    assert_eq!(rig.sent(whole, &options).await["body"]["thinking"]["type"], "enabled");
}

#[tokio::test]
async fn a_schema_that_cannot_be_enforced_is_asked_for_in_the_prompt() {
    let object = |property| schema(json!({ "type": "object", "properties": { "field": property } }));
    for (model, schema) in [
        (MODEL, object(json!({ "type": "object", "additionalProperties": { "type": "string" } }))),
        (MODEL, object(json!({ "$ref": "#" }))),
        (MODEL, object(json!(true))),
        ("claude-3-5-haiku-latest", object(json!({ "type": "string" }))),
    ] {
        let rig = rig_for(model, AdapterOptions::new()).await;
        let sent = rig.sent("Hello", &rig.options().with_output_schema(schema)).await;
        assert!(sent["body"]["output_config"].is_null() && warns(&sent, "schema"), "{sent}");
        assert!(sent["body"]["system"][0]["text"].as_str().unwrap().contains("field"));
    }
}

#[tokio::test]
async fn a_message_to_continue_loses_its_trailing_space() {
    let rig = rig().await;
    let sent = rig.sent([Message::user("Hello"), Message::assistant("Well, \n")], &rig.options()).await;
    assert_eq!(sent["body"]["messages"][1]["content"][0]["text"], "Well,");
}

#[tokio::test]
async fn what_the_api_would_refuse_is_not_sent() {
    let rig = rig().await;
    for params in [
        reasoning(Reasoning::Budget(1023)),
        reasoning(Reasoning::Budget(u32::MAX)),
        reasoning(Reasoning::Budget(2000)).with_max_tokens(2000),
        reasoning(Reasoning::Budget(2000)).with_tool_choice(ToolChoice::Required),
        ModelParams::new().with_tool_choice(ToolChoice::Tool("absent".into())),
    ] {
        let error = rig.failure("Hello", &rig.with(params).with_tools(find_tool())).await;
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
    }
    for (message, kind) in [
        (Message::system("Alone."), ErrorKind::InvalidRequest),
        (Message::new(Role::System, [image()]), ErrorKind::Unsupported),
        (Message::new(Role::User, [document("application/zip", b"\xff")]), ErrorKind::Unsupported),
    ] {
        assert_eq!(rig.failure([message], &rig.options()).await.kind(), kind);
    }
    assert!(rig.server.received_requests().await.unwrap().is_empty());
}

#[test]
fn a_missing_key_and_a_wrong_setting_are_named() {
    let local = || AdapterOptions::new().with_base_url("http://127.0.0.1:1");
    for (options, kind, words) in [
        (local(), ErrorKind::Auth, "ANTHROPIC_API_KEY"),
        (local().with_setting("prompt_cache", "2h"), ErrorKind::InvalidConfig, "5m"),
        (local().with_setting("cache", true), ErrorKind::InvalidConfig, "prompt_cache"),
    ] {
        let error = AnthropicAdapter::new(&ProviderConfig::new("anthropic", MODEL).with_options(options)).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    }
}

#[tokio::test]
async fn the_beta_for_stale_thinking_joins_the_configured_ones() {
    let rig = rig_for("claude-opus-5-5", AdapterOptions::new().with_header("anthropic-beta", "new-feature")).await;
    let sent = rig.sent("Hello", &rig.with(ModelParams::new().with_max_tokens(200_000))).await;
    assert_eq!(sent["body"]["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    assert_eq!(rig.last_request().await.headers["anthropic-beta"], "new-feature,thinking-binding-controls-2026-08-01");
    assert!(sent["body"]["max_tokens"] == 128_000 && warns(&sent, "at most 128000"), "{sent}");
}
