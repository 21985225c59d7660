use art_core::{
    AdapterOptions, Effort, ErrorKind, Media, Message, ModelParams, Part, ProviderAdapter, ProviderConfig, Reasoning,
    Role, ToolChoice,
};
use art_providers_ollama::OllamaAdapter;
use insta::assert_json_snapshot;
use serde_json::json;

use crate::{MODEL, rig, rig::warns, rig_for, samples::*};

#[tokio::test]
async fn every_option() {
    let rig =
        rig_for(MODEL, AdapterOptions::new().with_setting("num_ctx", 4096).with_setting("keep_alive", "1h")).await;
    let params = ModelParams::new().with_temperature(0.5).with_top_p(0.9).with_max_tokens(99).with_seed(7);
    let params = params.with_stop("END").with_extra("options", json!({ "top_k": 5 }));
    let options = rig.with(params.with_reasoning(Reasoning::Effort(Effort::High))).with_output_schema(city_schema());
    let message = Message::new(Role::User, [Part::text("Look."), image(), document("text/markdown", b"# Notes")]);
    assert_json_snapshot!(rig.sent([message], &options).await);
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
async fn think_is_sent_only_when_asked_for() {
    let rig = rig().await;
    assert_eq!(rig.sent("Hello", &rig.options()).await["body"].get("think"), None);
    for (reasoning, think, is_warned) in [
        (Reasoning::Off, json!(false), false),
        (Reasoning::Effort(Effort::Minimal), json!("low"), false),
        (Reasoning::Budget(2000), json!(true), true),
    ] {
        let sent = rig.sent("Hello", &rig.with(ModelParams::new().with_reasoning(reasoning))).await;
        assert_eq!((&sent["body"]["think"], warns(&sent, "budget")), (&think, is_warned));
    }
}

#[tokio::test]
async fn a_tool_choice_narrows_the_offer_and_warns_that_it_cannot_force() {
    let rig = rig().await;
    for (choice, offered, is_warned) in [
        (ToolChoice::Auto, Some(6), false),
        (ToolChoice::None, None, false),
        (ToolChoice::Required, Some(6), true),
        (ToolChoice::Tool("bare".into()), Some(1), true),
    ] {
        let options = rig.with(ModelParams::new().with_tool_choice(choice)).with_tools(awkward_tools());
        let sent = rig.sent("Hello", &options).await;
        assert_eq!((sent["body"]["tools"].as_array().map(Vec::len), warns(&sent, "force")), (offered, is_warned));
    }
}

#[tokio::test]
async fn a_schema_beside_tools_is_asked_for_in_the_prompt() {
    let rig = rig().await;
    let options = rig.options().with_tools(find_tool()).with_output_schema(city_schema());
    let sent = rig.sent([Message::system("Be brief."), Message::user("Hello")], &options).await;
    let instruction = &sent["body"]["messages"][1];
    assert!(instruction["role"] == "system" && instruction["content"].as_str().unwrap().contains("people"));
    assert!(sent["body"]["format"].is_null() && warns(&sent, "schema"), "{sent}");
}

#[tokio::test]
async fn what_the_wire_cannot_carry_is_refused_before_sending() {
    let rig = rig().await;
    let by_url = Part::Image(Media::from_url("image/png", "https://example.com/a.png"));
    for part in [document("application/pdf", b"%PDF"), document("application/zip", b"\xff"), by_url] {
        assert_eq!(
            rig.failure([Message::new(Role::User, [part])], &rig.options()).await.kind(),
            ErrorKind::Unsupported
        );
    }
    assert_eq!(rig.failure([Message::assistant("")], &rig.options()).await.kind(), ErrorKind::InvalidRequest);
    assert!(rig.server.received_requests().await.unwrap().is_empty());
}

#[test]
fn a_wrong_setting_is_refused() {
    for (name, value) in [("numctx", json!(1)), ("num_ctx", json!(0)), ("keep_alive", json!([]))] {
        let config = ProviderConfig::new("ollama", MODEL).with_options(AdapterOptions::new().with_setting(name, value));
        assert_eq!(OllamaAdapter::new(&config).unwrap_err().kind(), ErrorKind::InvalidConfig, "{name}");
    }
}

#[tokio::test]
async fn a_base_url_needs_no_scheme() {
    let rig = rig().await;
    let options = AdapterOptions::new().with_base_url(rig.server.address().to_string());
    let adapter = OllamaAdapter::new(&ProviderConfig::new("ollama", MODEL).with_options(options)).unwrap();
    adapter.call(&"Hello".into(), &rig.options()).await.unwrap();
    assert_eq!(rig.last_request().await.url.path(), "/api/chat");
}
