use art_core::{
    AdapterOptions, CallOptions, Effort, ErrorKind, Media, Message, ModelParams, Part, Prompt, ProviderAdapter,
    ProviderConfig, Reasoning, Role, ToolChoice,
};
use art_providers_bedrock::BedrockAdapter;
use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::{Value, json};

use crate::{CLAUDE, LLAMA, NOVA, PROFILE, cases, rig, rig::warns, rig_for, samples};

fn effort(effort: Effort) -> ModelParams {
    ModelParams::new().with_reasoning(Reasoning::Effort(effort))
}

#[tokio::test]
async fn every_option_and_a_foreign_history() {
    let rig = rig(CLAUDE).await;
    insta::assert_json_snapshot!(rig.sent(samples::foreign_conversation(), &cases::every_option(&rig.options())).await);
}

/// Each turn's role and the kinds of its blocks, with those inside a result in brackets.
fn outline(sent: &Value) -> Vec<String> {
    fn kinds(blocks: &Value) -> String {
        let kind = |block: &Value| match block.get("toolResult") {
            Some(result) => format!("result({})", kinds(&result["content"])),
            None => block.as_object().unwrap().keys().next().unwrap().clone(),
        };
        blocks.as_array().unwrap().iter().map(kind).collect::<Vec<_>>().join(" ")
    }
    sent["body"]["messages"].as_array().unwrap().iter().map(|turn| kinds(&turn["content"])).collect()
}

#[tokio::test]
async fn a_tools_attachments_go_inside_its_result_where_the_model_takes_that() {
    for (model, wanted) in [
        (CLAUDE, &["result(text image) result(text document)", "text", "text document text cachePoint"][..]),
        (NOVA, &["result(text image) result(text) text document text text document text cachePoint"]),
        (
            "mistral.pixtral-large-2502-v1:0",
            &["result(text) result(text document)", "text", "text image text document text"],
        ),
        ("qwen.qwen3-vl", &["result(text) result(text) text image text document text text document text"]),
    ] {
        let rig = rig(model).await;
        let sent = rig.sent(cases::attachments(), &rig.options().with_tools(samples::find_tool())).await;
        assert_eq!(outline(&sent)[2..], *wanted, "{model}");
        assert_eq!(sent["body"]["messages"][0]["content"][0]["document"]["name"], "R sum v1 2 pdf (1)");
    }
}

#[tokio::test]
async fn calls_become_text_where_no_tool_may_be_called() {
    let forbidding = ModelParams::new().with_tool_choice(ToolChoice::None);
    let llama = rig(LLAMA).await;
    for options in [llama.options(), llama.with(forbidding.clone()).with_tools(samples::find_tool())] {
        let sent = llama.sent(samples::foreign_conversation(), &options).await["body"].to_string();
        assert!(!sent.contains("toolConfig") && !sent.contains("toolUse"), "{sent}");
        assert!(
            ["Call call00001 of the tool", "found", "bad arguments", "cG5n"].iter().all(|it| sent.contains(it)),
            "{sent}"
        );
    }
    let claude = rig(CLAUDE).await;
    let sent = claude.sent("Hello", &claude.with(forbidding).with_tools(samples::find_tool())).await;
    assert_eq!(sent["body"]["additionalModelRequestFields"], json!({"tool_choice": {"type": "none"}}));
}

#[tokio::test]
async fn each_family_is_asked_to_reason_in_its_own_words() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (model, wanted) in [
        (CLAUDE, json!({"thinking": {"type": "enabled", "budget_tokens": 2048}})),
        ("anthropic.claude-opus-4-6-v1", json!({"thinking": adaptive, "output_config": {"effort": "low"}})),
        (NOVA, json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "low"}})),
        ("openai.gpt-oss-120b-1:0", json!({"reasoning_effort": "low"})),
        ("qwen.qwen3-32b-v1:0", json!({"reasoning_config": "low"})),
        ("us.xai.grok-4.6", json!({"reasoning": {"effort": "low"}})),
        (LLAMA, Value::Null),
        (PROFILE, Value::Null),
    ] {
        let rig = rig(model).await;
        let sent = rig.sent("Hello", &rig.with(effort(Effort::Low))).await;
        assert_eq!(sent["body"]["additionalModelRequestFields"], wanted, "{model}");
        assert_eq!(warns(&sent, "none was sent"), wanted.is_null(), "{model}");
    }
}

#[tokio::test]
async fn a_profile_that_is_like_claude_gets_its_rules() {
    let options = AdapterOptions::new().with_setting("models", json!({PROFILE: {"like": CLAUDE}}));
    let rig = rig_for(PROFILE, options).await;
    let sent = rig.sent("Hello", &rig.with(effort(Effort::Low).with_temperature(0.5))).await;
    assert_eq!(sent["body"]["inferenceConfig"], json!({"maxTokens": 32_000 + 2048}));
    let path = "/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A123456789012%3Aapplication-inference-profile%2Fabcdef123456";
    assert_eq!(rig.last_request().await.url.path(), format!("{path}/converse"));
}

#[tokio::test]
async fn only_models_that_cache_get_cache_points() {
    for (model, setting, wanted) in [
        (CLAUDE, "1h", json!({"type": "default", "ttl": "1h"})),
        (NOVA, "1h", json!({"type": "default"})),
        (LLAMA, "5m", Value::Null),
        (CLAUDE, "auto", Value::Null),
    ] {
        let rig = rig_for(model, AdapterOptions::new().with_setting("prompt_cache", setting)).await;
        let body = &rig.sent([Message::system("Be brief."), "Hello".into()], &rig.options()).await["body"];
        let points = (&body["system"][1]["cachePoint"], &body["messages"][0]["content"][1]["cachePoint"]);
        assert_eq!(points, (&wanted, &wanted), "{model} {setting}");
    }
}

#[tokio::test]
async fn signed_reasoning_goes_back_only_to_the_family_that_signed_it() {
    let thinking = ScriptedReply::new().with_thinking("Hm.").with_tool_call("notes.find", json!({}));
    let provider = StrictProvider::start(Wire::Bedrock, [thinking, "A.".into(), "B.".into()]).await.unwrap();
    let ask = async |model, prompt: &Prompt| {
        let config = provider.config("bedrock", model);
        let options = CallOptions::new("thread", config.clone()).with_tools(samples::find_tool());
        BedrockAdapter::new(&config).unwrap().call(prompt, &options).await.unwrap().reply().await.unwrap()
    };
    let prompt = samples::follow_up(&ask(CLAUDE, &"Hello".into()).await.message);
    for (model, goes_back) in [(CLAUDE, true), (NOVA, false)] {
        ask(model, &prompt).await;
        assert_eq!(provider.requests().pop().unwrap().body.to_string().contains("Hm."), goes_back, "{model}");
    }
    assert_eq!(provider.refusals(), []);
}

#[tokio::test]
async fn a_sixth_document_does_not_end_the_conversation() {
    let provider = StrictProvider::start(Wire::Bedrock, ["Read."]).await.unwrap();
    let config = provider.config("bedrock", CLAUDE);
    let prompt: Prompt = (1..=7).map(|number| Message::new(Role::User, [cases::pdf(&format!("n{number}"))])).collect();
    let adapter = BedrockAdapter::new(&config).unwrap();
    let reply = adapter.call(&prompt, &CallOptions::new("thread", config)).await.unwrap().reply().await.unwrap();

    assert!(reply.notices[0].message.contains("only the last 5 documents"), "{:?}", reply.notices);
    let sent = provider.requests().pop().unwrap().body.to_string();
    assert!(sent.contains("left out here: n2") && sent.contains("n3 (3)") && sent.contains("n7 (7)"), "{sent}");
}

#[tokio::test]
async fn what_bedrock_cannot_read_is_refused_before_any_request() {
    let rig = rig(CLAUDE).await;
    for media in [
        Media::from_url("image/png", "https://pictures.example/a.png"),
        Media::from_bytes("image/tiff", "tiff"),
        Media::from_bytes("application/zip", [0xff, 0xfe]),
        Media::from_bytes("text/plain", ""),
    ] {
        let error = rig.failure([Message::new(Role::User, [Part::from(media)])], &rig.options()).await;
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    }
    assert!(rig.server.received_requests().await.unwrap().is_empty());
}

#[test]
fn what_is_missing_or_wrong_is_named() {
    let build = |model, options| BedrockAdapter::new(&ProviderConfig::new("bedrock", model).with_options(options));
    let keyed = || AdapterOptions::new().with_api_key("key");
    for (model, options, words) in [
        (CLAUDE, keyed(), "set AWS_REGION"),
        (CLAUDE, AdapterOptions::new().with_setting("region", "eu-west-1"), "set AWS_BEARER_TOKEN_BEDROCK"),
        (CLAUDE, keyed().with_setting("region", "other.example/x-1"), "not an AWS region"),
        (CLAUDE, keyed().with_setting("region", "s3-eu-west-1"), "not an AWS region"),
        ("..", keyed().with_setting("region", "eu-west-1"), "not the id of a model"),
    ] {
        let error = build(model, options).unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
    let adapter = build(CLAUDE, keyed().with_setting("region", "us-gov-west-1")).unwrap();
    assert!(format!("{adapter:?}").contains("https://bedrock-runtime.us-gov-west-1.amazonaws.com/model/us.anthropic"));
}

#[test]
fn a_model_has_its_window_under_every_spelling() {
    let window = |model: &str| BedrockAdapter::window_for(&ProviderConfig::new("bedrock", model));
    let arn = format!("arn:aws:bedrock:us-east-1:123456789012:inference-profile/{CLAUDE}");
    assert!(window(CLAUDE).is_some_and(|tokens| tokens > 100_000));
    assert_eq!([window(&arn), window(&CLAUDE["us.".len()..])], [window(CLAUDE); 2]);
    assert_eq!((window("eu.amazon.nova-pro-v1:0"), window(PROFILE)), (Some(300_000), None));
}
