//! What the Chat Completions adapter sends.

use art_core::{Effort, Message, ModelParams, Reasoning, Schema, ToolChoice};
use insta::assert_json_snapshot;
use serde_json::{Value, json};

use crate::support::{CHAT, Call, after, awkward_conversation, chat_stream, sorted, tools};

fn with_everything(preset: &'static str) -> Call {
    let params = ModelParams::new().with_temperature(0.5).with_top_p(0.9).with_max_tokens(64).with_seed(7);
    let params = params.with_stop("END").with_reasoning(Reasoning::Effort(Effort::Low));
    let params = params.with_tool_choice(ToolChoice::Tool("weather".into())).with_extra("user", "u-1");
    let schema = Schema::with_check(tools().find("weather").unwrap().parameters.clone(), |_| Ok(()));
    let call = Call::to(preset).prompt(awkward_conversation());
    call.options(|options| options.with_params(params).with_tools(tools()).with_output_schema(schema))
}

#[tokio::test]
async fn sends_only_what_is_set() {
    let (request, _) = Call::to(CHAT).options(|options| options.with_stream(false)).request().await.unwrap();
    assert_eq!(request.url.path(), "/v1/chat/completions");
    assert_eq!(request.headers["authorization"], "Bearer test-key");
    let messages = json!([{ "role": "user", "content": "Hello" }]);
    assert_eq!(
        request.body_json::<Value>().unwrap(),
        json!({ "model": "model", "stream": false, "messages": messages })
    );
}

#[tokio::test]
async fn every_option_and_an_awkward_conversation() {
    assert_json_snapshot!(sorted(with_everything(CHAT).body().await));
}

#[tokio::test]
async fn presets_differ_by_their_quirks() {
    let mistral = with_everything("mistral").body().await;
    assert_eq!((&mistral["random_seed"], mistral.get("seed"), mistral.get("stream_options")), (&json!(7), None, None));
    assert_eq!(mistral["messages"][1]["content"][3]["document_url"], "data:application/pdf;base64,cGRm");
    let roles: Vec<_> = mistral["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "tool", "assistant", "user"]);

    let deepseek = with_everything("deepseek").body().await;
    assert_eq!(deepseek["response_format"], json!({ "type": "json_object" }));
    assert!(deepseek["messages"][0]["content"].as_str().unwrap().contains(r#""required":["city"]"#));
    assert_eq!(deepseek["messages"][2]["reasoning_content"], "");

    let lmstudio = with_everything("lmstudio").body().await;
    assert_eq!((&lmstudio["tool_choice"], lmstudio["tools"].as_array().unwrap().len()), (&json!("required"), 1));
    assert_eq!(lmstudio["tools"][0]["function"]["name"], "weather");
}

#[tokio::test]
async fn settings_override_a_preset() {
    let call = with_everything("mistral").setting("stream_usage", true).setting("system_role", "developer");
    let body = call.setting("max_tokens_field", "max_completion_tokens").body().await;
    assert_eq!((&body["max_completion_tokens"], body.get("max_tokens")), (&json!(64), None));
    assert_eq!((&body["stream_options"]["include_usage"], &body["random_seed"]), (&json!(true), &json!(7)));
    assert_eq!(body["messages"][0]["role"], "developer");
}

#[tokio::test]
async fn reasoning_is_asked_for_in_each_hosts_way() {
    let high = || Reasoning::Effort(Effort::High);
    for (preset, reasoning, wanted) in [
        ("groq", Reasoning::Off, json!({ "reasoning_effort": "none" })),
        ("openrouter", high(), json!({ "reasoning": { "effort": "high" } })),
        ("openrouter", Reasoning::Budget(900), json!({ "reasoning": { "max_tokens": 900 } })),
        ("deepseek", Reasoning::Off, json!({ "thinking": { "type": "disabled" } })),
        ("deepseek", high(), json!({ "thinking": { "type": "enabled" }, "reasoning_effort": "high" })),
        ("vllm", Reasoning::Off, json!({ "chat_template_kwargs": { "enable_thinking": false } })),
    ] {
        let params = ModelParams::new().with_reasoning(reasoning);
        let mut body = Call::to(preset).options(|options| options.with_params(params)).body().await;
        body.as_object_mut()
            .unwrap()
            .retain(|name, _| !["model", "messages", "stream", "stream_options"].contains(&&**name));
        assert_eq!(body, wanted, "{preset}");
    }
}

#[tokio::test]
async fn reasoning_goes_back_where_it_came_from_and_to_no_one_else() {
    let signature = json!({ "google": { "thought_signature": "sig" } });
    let call =
        json!({ "id": "call/1", "function": { "name": "weather", "arguments": "{}" }, "extra_content": signature });
    let detail = |field: &str, value: &str| json!({ "reasoning_details": [{ "type": "reasoning.text", "index": 0, field: value }] });
    let blocks = json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] }]);
    let merged = json!([{ "type": "reasoning.text", "index": 0, "text": "hm", "signature": "s" }]);
    for (deltas, field, wanted) in [
        (
            vec![json!({ "reasoning_content": "h" }), json!({ "reasoning_content": "m" })],
            "reasoning_content",
            json!("hm"),
        ),
        (vec![json!({ "reasoning_content": "" })], "reasoning_content", json!("")),
        (vec![json!({ "reasoning": "hm" })], "reasoning", json!("hm")),
        (vec![json!({ "content": blocks })], "content", blocks.clone()),
        (vec![detail("text", "h"), detail("text", "m"), detail("signature", "s")], "reasoning_details", merged),
    ] {
        let stream = chat_stream(deltas.into_iter().chain([json!({ "tool_calls": [call] })]), "tool_calls");
        let conversation = after(&Call::to("groq").reply(&stream).await.unwrap());
        let own = Call::to("groq").prompt(conversation.clone()).body().await;
        assert_eq!(
            (&own["messages"][1][field], &own["messages"][1]["tool_calls"][0]["extra_content"]),
            (&wanted, &signature)
        );
        assert_eq!(own["messages"][2]["tool_call_id"], "call/1");
        let other = Call::to("xai").prompt(conversation).body().await.to_string();
        assert!(!["hm", "sig", "call/1", "reasoning"].iter().any(|own| other.contains(&format!("\"{own}"))), "{other}");
    }
}

#[tokio::test]
async fn a_message_that_was_merged_once_still_stands_alone() {
    let (first, second) = (Message::user("one"), Message::user("two"));
    let merged = Call::to(CHAT).prompt([first.clone(), second]).body().await;
    let alone = Call::to(CHAT).prompt([first]).body().await;
    assert_eq!([&merged["messages"][0]["content"], &alone["messages"][0]["content"]], ["one\n\ntwo", "one"]);
}
