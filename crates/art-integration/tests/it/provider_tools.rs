//! A provider's own tools on each wire. Apart from the recordings, all traffic here is synthetic.

#[path = "../../../art-http/tests/support/rig.rs"]
mod rig;

use std::path::{Path, PathBuf};

use art_core::{
    AdapterFactory, AdapterOptions, CallOptions, Message, ModelParams, Opaque, Part, Prompt, ProviderTool,
    ReasoningEngine, Role, ToolCall, ToolChoice, ToolResult, ToolSpec,
};
use art_manager::{Engine, Manager};
use art_providers_anthropic::AnthropicAdapter;
use art_providers_gemini::GeminiAdapter;
use art_providers_openai::{ChatAdapter, Preset, ResponsesAdapter};
use art_testkit::strict::{StrictProvider, Wire};
use futures_util::FutureExt;
use rig::Rig;
use serde_json::{Value, json};
use wiremock::{Mock, ResponseTemplate, matchers::body_string_contains};

use crate::provider;

fn both() -> ModelParams {
    ModelParams::new().with_provider_tool(ProviderTool::WebSearch).with_provider_tool(ProviderTool::CodeExecution)
}

/// The body and the warnings of a call that a strict provider takes, with a function named `function` on offer.
async fn sent(wire: Wire, model: &str, prompt: &Prompt, params: ModelParams, function: &str) -> (Value, String) {
    let server = StrictProvider::start(wire, ["Done."]).await.unwrap();
    let config = server.config("host", model);
    let engine = Engine::new(Manager::builder().provider(provider(wire, &config)).build());
    let tools = [ToolSpec::new(function, "Does it.", json!({"type": "object"}))].into_iter().collect();
    let options = CallOptions::new("t", config).with_params(params).with_tools(tools);
    let reply = engine.call(prompt, &options).await.unwrap().reply().await.unwrap();
    assert_eq!(server.refusals(), []);
    (server.requests().pop().unwrap().body, reply.notices.into_iter().map(|notice| notice.message).collect())
}

fn after_function(body: &Value) -> Value {
    body["tools"].as_array().unwrap()[1..].into()
}

#[tokio::test]
async fn they_are_offered_beside_the_agents_or_the_call_warns() {
    let offer = async |wire, model| sent(wire, model, &"Go.".into(), both(), "f").await;
    let (body, _) = offer(Wire::Anthropic, "claude-sonnet-4-6").await;
    let search = json!({"type": "web_search_20250305", "name": "web_search"});
    assert_eq!(after_function(&body), json!([search, {"type": "code_execution_20250825", "name": "code_execution"}]));

    let (body, _) = offer(Wire::Responses, "gpt-5").await;
    let code = json!({"type": "code_interpreter", "container": {"type": "auto"}});
    assert_eq!(after_function(&body), json!([{"type": "web_search"}, code]));
    assert_eq!(body["include"][1], "code_interpreter_call.outputs");

    let (body, _) = offer(Wire::Gemini, "gemini-3-flash-preview").await;
    assert_eq!(after_function(&body), json!([{"googleSearch": {}}, {"codeExecution": {}}]));
    assert_eq!(body["toolConfig"], json!({"includeServerSideToolInvocations": true}));

    for (wire, model) in [(Wire::Gemini, "gemini-2.5-flash"), (Wire::ChatCompletions, "m"), (Wire::Ollama, "m")] {
        let (body, warnings) = offer(wire, model).await;
        assert!(after_function(&body) == json!([]) && warnings.contains("offered"), "{wire:?}: {body} {warnings}");
    }
}

#[tokio::test]
async fn hosts_of_chat_completions_each_have_their_own_form() {
    let answer = json!({"choices": [{"finish_reason": "stop", "message": {"content": "Hi", "annotations": [
        {"type": "url_citation", "url_citation": {"url": "https://a.example/", "title": "A"}},
        {"type": "url_citation", "url_citation": {"url": "javascript:alert(1)"}},
    ]}}]});
    for (model, field, expected) in [
        ("openrouter:m", "tools", json!([{"type": "openrouter:web_search"}])),
        ("groq:openai/gpt-oss-120b", "tools", json!([{"type": "browser_search"}, {"type": "code_interpreter"}])),
        ("vllm:m", "web_search_options", json!({"search_context_size": "low"})),
    ] {
        let preset = Preset::find(model.split(':').next().unwrap()).unwrap();
        let rig = Rig::start(|config| preset.build(config).now_or_never().unwrap(), model, AdapterOptions::new())
            .await
            .answering(200, &answer)
            .await;
        let options = ProviderTool::defined("vllm", json!({"web_search_options": {"search_context_size": "low"}}));
        let reply = rig.reply("Go.", &rig.with(both().with_provider_tool(options))).await.unwrap();
        assert_eq!(json!(reply.metadata.citations), json!([{"url": "https://a.example/", "title": "A"}]));
        assert_eq!(rig.last_request().await.body_json::<Value>().unwrap()[field], expected);
    }
}

#[tokio::test]
async fn a_definition_goes_to_its_provider_alone_and_no_name_is_offered_twice() {
    let offer =
        async |params, function| sent(Wire::Anthropic, "claude-sonnet-4-6", &"Go.".into(), params, function).await;
    let narrow = json!({"type": "web_search_20260209", "name": "web_search", "max_uses": 1});
    let search_and = |owner: &str| {
        let defined = ProviderTool::defined(owner, narrow.clone());
        ModelParams::new().with_provider_tool(ProviderTool::WebSearch).with_provider_tool(defined)
    };
    assert_eq!(after_function(&offer(search_and("host"), "f").await.0), json!([narrow]));
    assert_eq!(after_function(&offer(search_and("other"), "f").await.0)[0]["type"], "web_search_20250305");

    let misspelt = ModelParams::new().with_provider_tool(ProviderTool::defined("hots", narrow.clone()));
    for (params, function, warning) in [
        (misspelt, "f", "defined for hots were not offered to host"),
        (search_and("host"), "web_search", "another tool has that name"),
        (both().with_tool_choice(ToolChoice::None), "f", ""),
    ] {
        let (body, warnings) = offer(params, function).await;
        assert!(after_function(&body) == json!([]) && warnings.contains(warning), "{body} {warnings}");
    }
}

fn own(block: Value) -> Part {
    Part::Opaque(Opaque::new("host", block))
}

#[tokio::test]
async fn half_of_a_search_is_sent_only_while_the_other_half_can_come() {
    let search = || own(json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}));
    let found = || own(json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}));
    let call = ToolCall::new("f", "{}");
    let said = |part| Message::new(Role::Assistant, [part, Part::text("So.")]);
    let mixed = || Message::new(Role::Assistant, [search(), Part::ToolCall(call.clone())]);
    let result = || Message::tool(ToolResult::new(call.reference(), "Done."));
    let more = || Message::user("More.");
    for (case, rest, halves) in [
        ("paused", vec![said(search())], 1),
        ("waiting for a function", vec![mixed(), result()], 1),
        ("finished a reply later", vec![mixed(), result(), said(found()), more()], 2),
        ("cancelled in the pause", vec![said(search()), more()], 0),
        ("steered", vec![mixed(), result(), more()], 0),
        ("answered by another provider", vec![mixed(), result(), Message::assistant("So."), more()], 0),
        ("summarised", vec![said(found()), more()], 0),
    ] {
        let prompt: Prompt = [Message::user("Go.")].into_iter().chain(rest).collect();
        let (body, _) = sent(Wire::Anthropic, "claude-sonnet-4-6", &prompt, both(), "f").await;
        assert_eq!(body.to_string().matches("srvtoolu_1").count(), halves, "{case}");
    }
}

#[tokio::test]
async fn earlier_work_that_the_provider_takes_no_longer_is_left_out() {
    let anthropic = Rig::start(AnthropicAdapter::new, "host:claude-sonnet-4-6", AdapterOptions::new()).await;
    let search = vec![
        own(json!({"type": "server_tool_use", "id": "s"})),
        own(json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": "stale"})),
    ];
    let responses = Rig::start(ResponsesAdapter::new, "host:gpt-5", AdapterOptions::new()).await;
    let code = vec![own(json!({"item": {"type": "code_interpreter_call", "container_id": "stale"}}))];
    let answer = json!({"content": [], "stop_reason": "end_turn", "status": "completed", "output": []});
    for (rig, work, refusal) in [
        (anthropic, search, "Invalid encrypted_content in search_result block"),
        (responses, code, "Container is expired."),
    ] {
        let rig = rig.answering(200, &answer).await;
        let refusal = ResponseTemplate::new(400).set_body_json(json!({"error": {"message": refusal}}));
        Mock::given(body_string_contains("stale")).respond_with(refusal).with_priority(1).mount(&rig.server).await;
        let reply = Message::new(Role::Assistant, work.into_iter().chain([Part::text("It is 42.")]));
        let sent = rig.sent([Message::user("Go."), reply, Message::user("More.")], &rig.with(both())).await;
        assert!(rig::warns(&sent, "provider's own tools") && sent["body"].to_string().contains("It is 42."), "{sent}");
    }
}

/// Each has a mark of its provider's work, which must go back there and nowhere else.
const RECORDED: [(&str, &str, &str, bool); 10] = [
    ("anthropic", "b2d63b", "web_search_tool_result", true),
    ("anthropic", "52e01f", "encrypted_index", true),
    ("anthropic", "7c434d", "bash_code_execution_tool_result", false),
    ("openai-responses", "b3c00b", "url_citation", true),
    ("openai-responses", "aa18ba", "web_search_call", true),
    ("openai-responses", "112b7e", "container_id", false),
    ("gemini", "9ff7fd", "", true),
    ("gemini", "c044a4", "toolResponse", false),
    ("gemini", "7ec870", "codeExecutionResult", false),
    ("openai-chat", "3f6096", "", true),
];

#[tokio::test]
#[ignore = "needs ../shared/recordings; `cargo xtask test` runs it where they are"]
async fn work_in_shared_recordings_goes_back_to_its_provider_and_harms_no_other() {
    let beside_workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/recordings");
    let folder = std::env::var_os("RECORDINGS").map_or(beside_workspace, PathBuf::from);
    for (wire, id, mark, cites) in RECORDED {
        let cases = std::fs::read_to_string(folder.join(format!("{wire}.jsonl"))).unwrap();
        let line = cases.lines().find(|line| line.contains(&format!("-{id}\""))).expect(id);
        let case: Value = serde_json::from_str(line).unwrap();
        let (model, options) = (format!("first:{}", case["model"].as_str().unwrap()), AdapterOptions::new());
        let rig = match wire {
            "anthropic" => Rig::start(AnthropicAdapter::new, &model, options).await,
            "gemini" => Rig::start(GeminiAdapter::new, &model, options).await,
            "openai-chat" => Rig::start(ChatAdapter::new, &model, options).await,
            _ => Rig::start(ResponsesAdapter::new, &model, options).await,
        };
        let rig = rig.answering(200, case["response"]["body"].as_str().unwrap()).await;
        let options = rig.with(both()).with_stream(case["stream"] == true);
        let reply = rig.reply("Go.", &options).await.expect(id);
        assert_eq!(reply.message.tool_calls().count(), 0, "{id}");
        assert_eq!(reply.metadata.provider_tool_calls.is_some(), wire != "openai-chat", "{id}");
        assert!(!cites || !reply.metadata.citations.is_empty(), "{id}");

        let stored = serde_json::from_value(json!(reply.message)).unwrap();
        let prompt = Prompt::from([Message::user("Go."), stored, Message::user("More.")]);
        assert!(rig.sent(prompt.clone(), &options).await["body"].to_string().contains(mark), "{id}");
        for other in Wire::ALL {
            let (body, _) = sent(*other, "m", &prompt, ModelParams::new(), "f").await;
            assert!(mark.is_empty() || !body.to_string().contains(mark), "{id} to {other:?}");
        }
    }
}
