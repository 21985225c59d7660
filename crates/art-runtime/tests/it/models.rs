//! Current models against the strict providers, and what the configuration can change about them.

use art_core::{
    AdapterOptions, CallOptions, Effort, Error, ErrorKind, Message, ModelParams, Prompt, ProviderConfig, Reasoning,
    ReasoningEngine, Reply, Result, ToolChoice, ToolSpec,
};
use art_manager::{Engine, Manager, Provider};
use art_providers_anthropic::AnthropicAdapter;
use art_runtime::Runtime;
use art_testkit::{
    ScriptedReply,
    strict::{ChatHost, StrictProvider, Wire, WireFormat},
};
use serde_json::{Value, json};

use crate::runtime;

struct Rig {
    server: StrictProvider,
    runtime: Runtime,
}

impl Rig {
    async fn new(format: impl WireFormat, toml: &str) -> Self {
        Self { server: StrictProvider::start(format, [""; 0]).await.unwrap(), runtime: runtime(toml, &[]).unwrap() }
    }

    fn options(&self, model: &str) -> CallOptions {
        let (provider, name) = model.split_once(':').unwrap();
        CallOptions::new("t", self.server.config(provider, name))
    }

    fn with_tool(&self, model: &str) -> CallOptions {
        let schema = json!({ "type": "object", "properties": {} });
        self.options(model).with_tools([ToolSpec::new("find", "Finds.", schema)].into_iter().collect())
    }

    async fn ask(&self, prompt: impl Into<Prompt>, options: &CallOptions) -> Result<Reply> {
        self.server.push(ScriptedReply::new().with_thinking("Hm.").with_text("Fine."));
        self.runtime.engine().call(&prompt.into(), options).await?.reply().await
    }

    fn last_body(&self) -> Value {
        self.server.requests().pop().unwrap().body
    }
}

fn says(reply: &Reply, words: &str) -> bool {
    reply.notices.iter().any(|notice| notice.message.contains(words))
}

async fn takes_every_option(format: impl WireFormat, provider: &str, names: &str) {
    let rig = Rig::new(format, "").await;
    let efforts = [Effort::Minimal, Effort::Low, Effort::Medium, Effort::High, Effort::Xhigh, Effort::Max];
    let others = [None, Some(Reasoning::Off), Some(Reasoning::Budget(2000))];
    for name in names.split_whitespace() {
        for reasoning in efforts.map(|effort| Some(Reasoning::Effort(effort))).into_iter().chain(others.clone()) {
            let mut params = ModelParams::new().with_temperature(0.5).with_top_p(0.9);
            // A thinking budget and a forced tool exclude each other, which is the caller's to settle.
            params.tool_choice = (!name.contains("-4-")).then_some(ToolChoice::Required);
            params.max_tokens = name.starts_with("gpt").then_some(5000);
            params.reasoning = reasoning;
            let outcome =
                rig.ask("Hi.", &rig.with_tool(&format!("{provider}:{name}")).with_params(params.clone())).await;
            assert_eq!((outcome.err(), rig.server.refusals()), (None, vec![]), "{name} {params:?}");
        }
    }
}

#[tokio::test]
async fn no_request_to_a_current_model_is_refused() {
    let gpt = "gpt-4o o3 o4-mini gpt-5 gpt-5-pro gpt-5.1 gpt-5.2-chat-latest gpt-5.4 gpt-5.5 gpt-5.6-sol gpt-6-luna";
    takes_every_option(ChatHost::OpenAi, "openai-compatible", gpt).await;
    takes_every_option(Wire::Responses, "openai", &format!("{gpt} gpt-5.5-pro gpt-6.3-astra")).await;
    let claude = "claude-haiku-4-5 claude-sonnet-4-6 claude-opus-4-8 claude-opus-5 claude-haiku-5-5 claude-sonnet-5-5 \
        claude-opus-5-5 claude-fable-5 claude-mythos-5-2";
    takes_every_option(Wire::Anthropic, "anthropic", claude).await;
    let gemini = "gemini-2.5-pro gemini-2.5-flash gemini-3-pro-preview gemini-3.8-flash gemini-4-argon gemini-4-neon";
    takes_every_option(Wire::Gemini, "gemini", gemini).await;
    takes_every_option(ChatHost::Mistral, "mistral", "mistral-large-latest mistral-small-latest").await;
    takes_every_option(Wire::Ollama, "ollama", "qwen3:8b").await;
}

#[tokio::test]
async fn a_model_that_cannot_stop_reasoning_names_the_wire_that_takes_tools() {
    let rig = Rig::new(ChatHost::OpenAi, "").await;
    let error = rig.ask("Hi.", &rig.with_tool("openai-compatible:gpt-6-astra")).await.unwrap_err();
    assert!(error.message().contains("the provider kind `openai`"), "{error}");
}

#[tokio::test]
async fn a_thread_goes_on_after_the_prompt_that_its_thinking_is_bound_to_has_changed() {
    let unaware = "providers.anthropic.models.claude-sonnet-5-5.binds_thinking = false";
    for (toml, reasoning, is_sent_again) in [("", None, false), ("", Some(Reasoning::Off), true), (unaware, None, true)]
    {
        let rig = Rig::new(Wire::Anthropic, toml).await;
        let first = rig.ask("Hi.", &rig.options("anthropic:claude-sonnet-5-5")).await.unwrap();
        let mut params = ModelParams::new();
        params.reasoning = reasoning;
        let with_tool = rig.with_tool("anthropic:claude-sonnet-5-5").with_params(params);
        let second = rig.ask([Message::user("Hi."), first.message, Message::user("More.")], &with_tool).await.unwrap();
        assert_eq!(rig.server.refusals().len(), usize::from(is_sent_again));
        assert_eq!(says(&second, "without the model's earlier thinking"), is_sent_again);
        let first_block = if is_sent_again { "text" } else { "thinking" };
        assert_eq!(rig.last_body()["messages"][1]["content"][0]["type"], first_block);
    }
}

#[tokio::test]
async fn an_api_version_without_sampling_gets_none() {
    let rig = Rig::new(Wire::Anthropic, "providers.anthropic.headers.anthropic-version = '2026-10-21'").await;
    let options = rig.options("anthropic:claude-haiku-4-5").with_params(ModelParams::new().with_temperature(0.5));
    assert!(says(&rig.ask("Hi.", &options).await.unwrap(), "no temperature"));
}

/// The field at `pointer` is in the first request, and after the refusal has the value `then`.
async fn gives_up(format: impl WireFormat, model: &str, refusal: Error, pointer: &str, then: Option<Value>) {
    let rig = Rig::new(format, "").await;
    rig.server.push(ScriptedReply::error(refusal));
    let reply = rig.ask("Hi.", &rig.with_tool(model).with_stream(true)).await.unwrap();
    let [first, second] = &rig.server.requests()[..] else { panic!("{model} {pointer}") };
    assert!(first.body.pointer(pointer).is_some_and(|sent| Some(sent) != then.as_ref()), "{model} {pointer}");
    assert_eq!(second.body.pointer(pointer), then.as_ref(), "{model} {pointer}");
    assert!(says(&reply, "so it was sent again"), "{model} {pointer}");
}

#[tokio::test]
async fn an_option_that_art_chose_is_given_up_when_it_is_refused() {
    let refusal =
        |words: &str| Error::new(ErrorKind::InvalidRequest, format!("{words}: Extra inputs are not permitted"));
    let (claude, chat) = ("anthropic:claude-sonnet-5-5", ChatHost::Compatible);
    gives_up(Wire::Anthropic, claude, refusal("cache_control"), "/cache_control", None).await;
    gives_up(Wire::Anthropic, claude, refusal("thinking.block_binding"), "/thinking", None).await;
    gives_up(Wire::Anthropic, claude, refusal("max_tokens"), "/max_tokens", Some(json!(4096))).await;
    gives_up(Wire::Responses, "openai:m", refusal("'include'"), "/include", None).await;
    gives_up(chat, "vllm:m", refusal("stream_options"), "/stream_options", None).await;
    gives_up(chat, "together:m", Error::new(ErrorKind::ContextOverflow, ""), "/max_tokens", None).await;
    let mark = "/messages/0/content/0/cache_control";
    gives_up(chat, "openrouter:anthropic/claude-haiku-4.5", refusal("cache_control"), mark, None).await;
}

#[tokio::test]
async fn a_cap_goes_under_its_other_name_when_the_first_is_refused() {
    let rig = Rig::new(ChatHost::OpenAi, "").await;
    let options = rig.options("vllm:o3").with_params(ModelParams::new().with_max_tokens(99));
    assert!(says(&rig.ask("Hi.", &options).await.unwrap(), "other name"));
    assert_eq!(rig.last_body()["max_completion_tokens"], 99);
}

#[tokio::test]
async fn the_callers_own_option_is_never_given_up_and_arts_only_once() {
    for (cap, requests) in [(Some(9000), 1), (None, 2)] {
        let rig = Rig::new(Wire::Anthropic, "").await;
        let refusal = || ScriptedReply::error(Error::new(ErrorKind::InvalidRequest, "max_tokens: too many"));
        (0..3).for_each(|_| rig.server.push(refusal()));
        let mut params = ModelParams::new();
        params.max_tokens = cap;
        let error = rig.ask("Hi.", &rig.options("anthropic:m").with_params(params)).await.unwrap_err();
        assert_eq!((error.kind(), rig.server.requests().len()), (ErrorKind::InvalidRequest, requests));
    }
}

#[tokio::test]
async fn claude_caches_in_a_tool_loop_and_not_otherwise() {
    let off = "providers.openrouter.settings.prompt_cache = 'off'";
    let (direct, routed) = (Rig::new(Wire::Anthropic, "").await, Rig::new(ChatHost::OpenRouter, "").await);
    let turned_off = Rig::new(ChatHost::OpenRouter, off).await;
    for (rig, options, marks) in [
        (&direct, direct.with_tool("anthropic:claude-haiku-4-5"), 2),
        (&direct, direct.options("anthropic:claude-haiku-4-5"), 0),
        (&routed, routed.with_tool("openrouter:anthropic/claude-haiku-4.5"), 2),
        (&routed, routed.options("openrouter:anthropic/claude-haiku-4.5"), 0),
        (&routed, routed.with_tool("openrouter:openai/gpt-4o"), 0),
        (&turned_off, turned_off.with_tool("openrouter:anthropic/claude-haiku-4.5"), 0),
    ] {
        rig.ask([Message::system("Be brief."), Message::user("Hi.")], &options).await.unwrap();
        assert_eq!(rig.last_body().to_string().matches("cache_control").count(), marks, "{}", options.provider());
    }
}

#[tokio::test]
async fn any_field_can_be_removed() {
    let toml = "providers.vllm.remove_fields = ['stream_options', 'seed', 'tools.function.description', 'absent.too']";
    let rig = Rig::new(ChatHost::Compatible, toml).await;
    let options = rig.with_tool("vllm:m").with_stream(true).with_params(ModelParams::new().with_seed(7));
    rig.ask("Hi.", &options).await.unwrap();
    let function = json!({ "name": "find", "parameters": { "type": "object", "properties": {} } });
    let (tools, messages) =
        (json!([{ "type": "function", "function": function }]), json!([{ "role": "user", "content": "Hi." }]));
    assert_eq!(rig.last_body(), json!({ "model": "m", "stream": true, "tools": tools, "messages": messages }));

    let rig = Rig::new(Wire::Ollama, "providers.ollama.remove_fields = ['options.num_ctx']").await;
    let params = ModelParams::new().with_extra("options", json!({ "top_k": 5 }));
    rig.ask("Hi.", &rig.options("ollama:m").with_params(params)).await.unwrap();
    assert_eq!(rig.last_body()["options"], json!({ "top_k": 5 }));

    let error = runtime("providers.vllm.remove_fields = ['a..b']", &[]).unwrap_err();
    assert!(error.message().contains("cannot remove the field `a..b`"), "{error}");
}

#[test]
fn the_engine_knows_a_window_without_a_key_or_a_call() {
    let toml = r#"
        providers.groq = { context_window = 5000, models.big.context_window = 7000 }
        providers.openai.models.ours.like = "gpt-5"
        providers.wide = { kind = "ollama", settings.num_ctx = 40000 }
        providers.azure = { kind = "openai-compatible", base_url = "https://a.services.ai.azure.com/openai/v1" }
    "#;
    let runtime = runtime(toml, &[]).unwrap();
    for (model, window) in [
        ("anthropic:claude-haiku-4-5", Some(136_000)),
        ("google:gemini-2.5-flash", Some(1_048_576)),
        ("openai:gpt-5-mini", Some(272_000)),
        ("openai:ours", Some(272_000)),
        ("azure:gpt-4o", Some(128_000)),
        ("cerebras:gpt-oss-120b", Some(131_072)),
        ("groq:openai/gpt-oss-120b", Some(5000)),
        ("groq:big", Some(7000)),
        ("wide:qwen3:8b", Some(40_000)),
        ("ollama:qwen3:8b", None),
        ("vllm:openai/gpt-oss-120b", None),
        ("openai-compatible:gpt-4o", None),
        ("nobody:m", None),
    ] {
        assert_eq!(runtime.engine().context_window(&model.parse().unwrap()), window, "{model}");
    }
    assert_eq!(runtime.settings(&"groq:big".parse().unwrap()).context_window, Some(7000));
}

#[test]
fn an_adapters_constructor_is_a_factory_that_knows_the_window() {
    let capped = AdapterOptions::new().with_setting("default_max_tokens", 1000);
    let provider = Provider::new("claude", AnthropicAdapter::new).with_options(capped);
    let engine = Engine::new(Manager::builder().provider(provider).build());
    assert_eq!(engine.context_window(&ProviderConfig::new("claude", "claude-haiku-4-5")), Some(199_000));
}

#[test]
fn a_wrong_key_of_a_row_is_named_with_its_line() {
    let error = runtime("[providers.openai.models.ours]\ncontext_windw = 5", &[]).unwrap_err();
    assert!(error.message().contains("line 2: unknown key `context_windw`; the nearest known key is `context_window`"));
}
