use art_core::{
    AdapterOptions, Effort, ErrorKind, Media, Message, ModelParams, Part, ProviderConfig, Reasoning, Role, ToolChoice,
};
use art_providers_gemini::GeminiAdapter;
use insta::assert_json_snapshot;
use serde_json::json;

use crate::{
    MODEL, rig,
    rig::{KEY, warns},
    rig_for,
    samples::*,
};

#[tokio::test]
async fn every_option() {
    let rig = rig().await;
    let params = ModelParams::new().with_temperature(0.5).with_top_p(0.9).with_max_tokens(99).with_seed(7);
    let params = params.with_stop("END").with_extra("generationConfig", json!({ "topK": 5 }));
    let params = params.with_reasoning(Reasoning::Effort(Effort::High));
    let params = params.with_tool_choice(ToolChoice::Tool("notes.find".into()));
    let options = rig.with(params).with_tools(find_tool()).with_output_schema(city_schema());
    let by_url = Part::Image(Media::from_url("image/png", "https://example.com/a.png"));
    let message = Message::new(Role::User, [image(), by_url, document("application/pdf", b"%PDF")]);
    assert_json_snapshot!(rig.sent([Message::system("Be brief."), message], &options).await);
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
async fn the_key_goes_in_a_header_and_the_model_in_the_path() {
    let plain = AdapterOptions::new;
    for (model, options, stream, path, query) in [
        ("m", plain(), false, "/v1beta/models/m:generateContent", None),
        ("models/m", plain(), true, "/v1beta/models/m:streamGenerateContent", Some("alt=sse")),
        ("tunedModels/m", plain().with_setting("api_path", "v1"), false, "/v1/tunedModels/m:generateContent", None),
    ] {
        let rig = rig_for(model, options).await;
        rig.reply("Hello", &rig.options().with_stream(stream)).await.unwrap();
        let request = rig.last_request().await;
        assert_eq!((request.url.path(), request.url.query()), (path, query));
        assert_eq!(request.headers["x-goog-api-key"], KEY);
    }
}

#[tokio::test]
async fn reasoning_takes_the_form_that_the_model_knows() {
    let budget = |tokens| json!({ "thinkingBudget": tokens, "includeThoughts": true });
    for (model, reasoning, config) in [
        ("gemini-2.5-flash", Reasoning::Off, json!({ "thinkingBudget": 0 })),
        (MODEL, Reasoning::Off, json!({ "thinkingLevel": "minimal", "includeThoughts": true })),
        (MODEL, Reasoning::Budget(2000), budget(2000)),
        ("gemini-2.5-flash", Reasoning::Effort(Effort::Medium), budget(8192)),
    ] {
        let rig = rig_for(model, AdapterOptions::new()).await;
        let sent = rig.sent("Hello", &rig.with(ModelParams::new().with_reasoning(reasoning))).await;
        assert_eq!(sent["body"]["generationConfig"], json!({ "thinkingConfig": config }));
    }
}

#[tokio::test]
async fn each_tool_choice_has_its_mode() {
    let rig = rig().await;
    for (choice, mode) in [(ToolChoice::Auto, "AUTO"), (ToolChoice::None, "NONE"), (ToolChoice::Required, "ANY")] {
        let options = rig.with(ModelParams::new().with_tool_choice(choice)).with_tools(find_tool());
        assert_eq!(rig.sent("Hello", &options).await["body"]["toolConfig"]["functionCallingConfig"]["mode"], mode);
    }
}

#[tokio::test]
async fn an_older_model_with_tools_is_asked_for_the_schema_in_the_prompt() {
    let rig = rig_for("gemini-2.5-flash", AdapterOptions::new()).await;
    let sent = rig.sent("Hello", &rig.options().with_tools(find_tool()).with_output_schema(city_schema())).await;
    assert!(sent["body"]["generationConfig"].is_null() && warns(&sent, "schema"), "{sent}");
    assert!(sent["body"]["systemInstruction"]["parts"][0]["text"].as_str().unwrap().contains("people"));
}

#[tokio::test]
async fn a_conversation_ends_with_the_user() {
    let rig = rig().await;
    let sent = rig.sent([Message::user("Hello"), Message::assistant("Well,")], &rig.options()).await;
    assert_eq!(sent["body"]["contents"][2], json!({ "role": "user", "parts": [{ "text": "Continue." }] }));
    assert_eq!(rig.failure([Message::system("Alone.")], &rig.options()).await.kind(), ErrorKind::InvalidRequest);
}

#[test]
fn a_missing_key_a_wrong_setting_and_a_bad_model_are_named() {
    let local = || AdapterOptions::new().with_base_url("http://127.0.0.1:1");
    for (model, options, kind, words) in [
        (MODEL, local(), ErrorKind::Auth, "GEMINI_API_KEY"),
        (MODEL, local().with_setting("version", "v1"), ErrorKind::InvalidConfig, "api_path"),
        ("../files?x", local().with_api_key(KEY), ErrorKind::InvalidConfig, "../files?x"),
    ] {
        let error = GeminiAdapter::new(&ProviderConfig::new("gemini", model).with_options(options)).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    }
}
