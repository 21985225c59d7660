//! Keys, settings, and options that a wire cannot carry.

use art_core::{
    AdapterFactory, AdapterOptions, ErrorKind, Media, Message, ModelParams, Part, ProviderConfig, Reasoning, Role,
    Schema, ToolChoice, ToolSpec,
};
use art_providers_openai::Preset;
use serde_json::{Value, json};

use crate::support::{CHAT, Call, RESPONSES, tools};

#[tokio::test]
async fn a_preset_needs_its_key_or_sends_none() {
    for preset in Preset::all() {
        let call = Call { adapter: AdapterOptions::new().with_api_key(" "), ..Call::to(preset.name()) };
        match call.request().await {
            Ok((request, _)) => assert!(!preset.requires_key() && !request.headers.contains_key("authorization")),
            Err(error) => {
                assert!(preset.requires_key() && error.kind() == ErrorKind::Auth, "{error}");
                assert!(error.message().contains(preset.key_variable().unwrap()), "{error}");
            }
        }
    }
    let local: Vec<_> = Preset::all().iter().filter(|preset| preset.is_local()).map(Preset::name).collect();
    assert_eq!(local, ["lmstudio", "llamacpp"]);
}

#[tokio::test]
async fn a_compatible_host_needs_an_address() {
    let error = Preset::find(CHAT).unwrap().build(&ProviderConfig::new("lab", "model")).await.err().unwrap();
    assert!(error.kind() == ErrorKind::InvalidConfig && error.message().contains("lab has no base URL"), "{error}");
}

#[tokio::test]
async fn what_cannot_be_sent_is_an_error() {
    let image = Message::new(Role::Assistant, [Part::Image(Media::from_bytes("image/png", b"png"))]);
    for wire in [CHAT, RESPONSES] {
        let with = |params: ModelParams| Call::to(wire).options(|options| options.with_params(params));
        let unknown_tool = with(ModelParams::new().with_tool_choice(ToolChoice::Tool("nope".into())));
        for (call, kind, words) in [
            (Call::to(wire).setting("stritc", true), ErrorKind::InvalidConfig, "stritc"),
            (Call::to(wire).setting("output_form", "xml"), ErrorKind::InvalidConfig, "json_schema"),
            (Call::to(wire).prompt([]), ErrorKind::InvalidRequest, "no messages"),
            (Call::to(wire).prompt(["Draw".into(), image.clone()]), ErrorKind::Unsupported, "user messages"),
            (with(ModelParams::new().with_temperature(f64::NAN)), ErrorKind::InvalidRequest, "temperature"),
            (with(ModelParams::new().with_tool_choice(ToolChoice::Required)), ErrorKind::InvalidRequest, "tool"),
            (unknown_tool.options(|options| options.with_tools(tools())), ErrorKind::InvalidRequest, "`nope`"),
        ] {
            let error = call.request().await.unwrap_err();
            assert!(error.kind() == kind && error.message().contains(words), "{wire}: {error:?}");
        }
    }
}

#[tokio::test]
async fn what_is_left_out_or_changed_is_a_warning() {
    let params = ModelParams::new().with_seed(1).with_stop("END").with_reasoning(Reasoning::Budget(4000));
    for (wire, topics) in [(CHAT, &["`medium`"][..]), (RESPONSES, &["seed", "stop", "`medium`"])] {
        let call = Call::to(wire).options(|options| options.with_params(params.clone()));
        let (_, warnings) = call.request().await.unwrap();
        assert_eq!(warnings.len(), topics.len(), "{warnings:?}");
        assert!(warnings.iter().zip(topics).all(|(warning, topic)| warning.contains(topic)), "{warnings:?}");
    }
}

#[tokio::test]
async fn strict_is_for_schemas_that_convert() {
    let object = |property: Value| json!({ "type": "object", "properties": { "a": property } });
    let specs = [
        ToolSpec::new("a_nullable", "", object(json!({ "type": ["string", "null"], "default": null }))),
        ToolSpec::new("b_optional", "", object(json!({ "type": "string" }))),
        ToolSpec::new("c_map", "", object(json!({ "type": ["object", "null"] }))),
    ];
    let call =
        Call::to(RESPONSES).setting("strict", true).options(|options| options.with_tools(specs.into_iter().collect()));
    let (request, warnings) = call.request().await.unwrap();
    let tools = &request.body_json::<Value>().unwrap()["tools"];
    assert_eq!([0, 1, 2].map(|index| tools[index]["strict"].clone()), [true, false, false]);
    let mut closed = object(json!({ "type": ["string", "null"] }));
    (closed["required"], closed["additionalProperties"]) = (json!(["a"]), json!(false));
    assert_eq!(tools[0]["parameters"], closed);
    assert!(warnings[0].ends_with("b_optional, c_map"), "{warnings:?}");
}

#[tokio::test]
async fn a_schema_that_openai_would_refuse_goes_in_the_prompt() {
    let list = Schema::with_check(json!({ "type": "array" }), |_| Ok(()));
    let body = Call::to(RESPONSES).options(|options| options.with_output_schema(list)).body().await;
    assert!(body.get("text").is_none() && body["input"][0]["content"].as_str().unwrap().contains("array"), "{body}");
}
