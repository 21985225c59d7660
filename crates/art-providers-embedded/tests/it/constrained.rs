//! The synthetic model writes only noise, so whatever is sound in its replies is the grammar's doing.

use std::fs;

use art_core::{
    CallOptions, Effort, FinishReason, Message, ModelParams, ProviderAdapter, Reasoning, Reply, Schema, ToolChoice,
    ToolResult, ToolSpec,
};
use art_providers_embedded::EmbeddedAdapter;
use serde_json::{Map, Value, json};

use crate::tiny::{LETTERS, Tiny, capped, options};

const TEMPLATE: &str = r#"{% if tools %}{{ tools | tojson }}<tool_call>{"name": name}{% endif %}
{%- for message in messages %}{{ message.content }}{% endfor %}{% if enable_thinking %}<think>{% endif %}"#;

/// `Ġ` and `Ċ` are a space and a line break.
async fn model() -> EmbeddedAdapter {
    let pieces = ["<tool_call>", "</tool_call>", "</think>", "Ġ", "Ċ"].map(String::from);
    let single = r#"{}[]":,.-_0123456789abcdefghijklmnopqrstuvwxyz<"#.chars().map(String::from);
    let vocabulary: Map<_, _> = pieces.into_iter().chain(single).zip((0..).map(Value::from)).collect();
    assert_eq!(vocabulary.len(), LETTERS.len());
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false });
    let model = json!({ "type": "BPE", "vocab": vocabulary, "merges": [] });
    let tiny = Tiny::new();
    let tokenizer = json!({ "model": model, "pre_tokenizer": bytes, "decoder": bytes });
    fs::write(tiny.folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    fs::write(tiny.folder.join("chat_template.jinja"), TEMPLATE).unwrap();
    // `<` ends a reply.
    fs::write(tiny.folder.join("generation_config.json"), json!({ "eos_token_id": 51 }).to_string()).unwrap();
    tiny.load().await
}

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "score": { "type": "integer", "minimum": 3, "maximum": 27 },
            "tags": { "type": "array", "items": { "$ref": "#/$defs/tag" }, "minItems": 1, "maxItems": 2 },
        },
        "required": ["score", "tags"],
        "additionalProperties": false,
        "$defs": { "tag": { "type": "string", "pattern": "^[a-c]{2}$" } },
    })
}

fn unchecked(json: Value) -> Schema {
    Schema::with_check(json, |_| Ok(()))
}

fn tools() -> [ToolSpec; 2] {
    let nothing = json!({ "type": "object", "properties": {}, "additionalProperties": false });
    [ToolSpec::new("rate", "rates", schema()), ToolSpec::new("rest", "rests", nothing)]
}

fn sampling(seed: u64) -> ModelParams {
    capped(2000).with_temperature(3.0).with_seed(seed)
}

async fn reply(model: &EmbeddedAdapter, options: CallOptions) -> Reply {
    model.call(&"go".into(), &options).await.unwrap().reply().await.unwrap()
}

fn assert_sound_calls(reply: &Reply) {
    for call in reply.message.tool_calls() {
        let tool = tools().into_iter().find(|tool| tool.name == call.name()).expect("a tool on offer");
        assert!(jsonschema::is_valid(&tool.parameters, &call.parse_arguments().unwrap()), "{call:?}");
    }
    assert!(!reply.text().contains("<tool_call>"), "{reply:?}");
}

#[tokio::test]
async fn typed_output_always_fits() {
    let model = model().await;
    for seed in 0..20 {
        let reply = reply(&model, options(sampling(seed)).with_output_schema(unchecked(schema()))).await;
        assert!(jsonschema::is_valid(&schema(), &serde_json::from_str(&reply.text()).unwrap()), "{reply:?}");
        assert_eq!((reply.metadata.finish, reply.notices.len()), (Some(FinishReason::Stop), 0));
    }
}

#[tokio::test]
async fn a_call_names_a_tool_on_offer_and_fits_its_schema() {
    let model = model().await;
    assert!(model.has_native_tools());
    let offering = |params| options(params).with_tools(tools().into_iter().collect());
    let mut free_calls = 0;
    for seed in 0..20 {
        let free = reply(&model, offering(sampling(seed))).await;
        assert_sound_calls(&free);
        free_calls += free.message.tool_calls().count();

        let forced = reply(&model, offering(sampling(seed).with_tool_choice(ToolChoice::Tool("rate".into())))).await;
        assert_sound_calls(&forced);
        assert!(forced.message.tool_calls().all(|call| call.name() == "rate"));
        assert_eq!((forced.text().trim(), forced.metadata.finish.clone()), ("", Some(FinishReason::ToolCalls)));
    }
    assert!(free_calls > 0);
}

#[tokio::test]
async fn a_call_and_its_result_can_be_sent_back() {
    let model = model().await;
    let options = options(sampling(1).with_tool_choice(ToolChoice::Required)).with_tools(tools().into_iter().collect());
    let first = reply(&model, options.clone()).await;
    let results = first.message.tool_calls().map(|call| Message::tool(ToolResult::new(call.reference(), "done")));
    let prompt = [Message::user("go"), first.message.clone()].into_iter().chain(results).collect();
    let second = model.call(&prompt, &options).await.unwrap().reply().await.unwrap();
    let written: usize = first.message.tool_calls().map(|call| call.arguments().len()).sum();
    assert!(second.metadata.usage.input_tokens.unwrap() > first.metadata.usage.input_tokens.unwrap() + written as u64);
}

#[tokio::test]
async fn thinking_comes_apart_from_a_typed_answer() {
    let params = sampling(2).with_reasoning(Reasoning::Effort(Effort::Low));
    let reply = reply(&model().await, options(params).with_output_schema(unchecked(schema()))).await;
    assert!(jsonschema::is_valid(&schema(), &serde_json::from_str(&reply.text()).unwrap()), "{reply:?}");
    assert!(!reply.message.reasoning().is_empty() && reply.notices.is_empty(), "{reply:?}");
}

#[tokio::test]
async fn a_schema_that_cannot_be_compiled_gives_a_warning() {
    let dangling = unchecked(json!({ "$ref": "#/$defs/absent" }));
    let notices = reply(&model().await, options(capped(5)).with_output_schema(dangling)).await.notices;
    assert!(notices[0].message.contains("cannot be held to a schema"), "{notices:?}");
}
