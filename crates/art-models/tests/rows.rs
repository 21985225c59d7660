//! A host, a name and a call go in; the window or the fitted call comes out.

use art_core::{AdapterOptions, CallOptions, Effort, ModelParams, ProviderConfig, Reasoning, ToolChoice, ToolSpec};
use art_models::{Host, Model};
use serde_json::{Value, json};

fn model(host: Host, name: &str) -> Model {
    Model::find(host, &ProviderConfig::new("p", name)).unwrap()
}

fn overridden(host: Host, name: &str, row: Value) -> art_core::Result<Model> {
    let options = AdapterOptions::new().with_setting("models", json!({ name: row }));
    Model::find(host, &ProviderConfig::new("p", name).with_options(options))
}

fn call(params: ModelParams) -> CallOptions {
    let tools = ["a", "b"].map(|name| ToolSpec::new(name, "", json!({})));
    CallOptions::new("t", ProviderConfig::new("p", "m")).with_params(params).with_tools(tools.into_iter().collect())
}

/// The fitted parameters, and the number of warnings.
fn fit(model: &Model, params: ModelParams) -> (ModelParams, usize) {
    let options = call(params);
    let (fitted, warnings) = model.fit(&options);
    (fitted.params().clone(), warnings.len())
}

fn reasoning(level: &str) -> ModelParams {
    match level {
        "" => ModelParams::new(),
        "off" => ModelParams::new().with_reasoning(Reasoning::Off),
        _ => ModelParams::new().with_reasoning(Reasoning::Effort(serde_json::from_value(json!(level)).unwrap())),
    }
}

#[test]
fn a_window_is_the_prompt_that_fits_beside_the_default_cap() {
    for (host, name, window, cap) in [
        (Host::OpenAi, "gpt-5", Some(272_000), None),
        (Host::OpenAi, "gpt-5.4", Some(922_000), None),
        (Host::OpenAi, "gpt-4o-2099-01-01", Some(128_000), None),
        (Host::OpenAi, "ft:gpt-4o-mini-2024-07-18:acme::x1", Some(128_000), None),
        (Host::Anthropic, "claude-haiku-4-5", Some(136_000), Some(64_000)),
        (Host::Anthropic, "claude-sonnet-5-5", Some(872_000), Some(128_000)),
        (Host::Anthropic, "claude-opus-4-1-20250805", Some(183_616), Some(16_384)),
        (Host::Anthropic, "claude-3-haiku-20240307", Some(195_904), Some(4096)),
        (Host::Anthropic, "our-own", None, Some(16_384)),
        (Host::Gemini, "models/gemini-2.5-pro", Some(1_048_576), None),
        (Host::OpenRouter, "anthropic/claude-haiku-4.5:nitro", Some(200_000), None),
        (Host::Groq, "openai/gpt-oss-120b", Some(131_072), None),
        (Host::Together, "Qwen/Qwen3.5-397B-A17B", Some(229_376), Some(32_768)),
        (Host::Together, "Qwen/Qwen2.5-72B-Instruct", Some(24_576), Some(8192)),
        (Host::Together, "our-own", None, Some(8192)),
        (Host::OpenAi, "gpt-oss-20b", None, None),
        (Host::Compatible, "gpt-4", None, None),
        (Host::SelfHosted, "openai/gpt-oss-120b", None, None),
    ] {
        let model = model(host, name);
        assert_eq!((model.context_window(), model.default_max_tokens), (window, cap), "{name}");
    }
}

#[test]
fn the_nearest_effort_is_sent_with_a_warning() {
    for (host, name, asked, sent) in [
        (Host::OpenAi, "gpt-5", "off", "minimal"),
        (Host::OpenAi, "gpt-5.1", "minimal", "low"),
        (Host::OpenAi, "gpt-5.5", "max", "xhigh"),
        (Host::OpenAi, "gpt-5.6", "max", "max"),
        (Host::OpenAi, "gpt-5-pro", "low", "high"),
        (Host::OpenAi, "gpt-6-astra", "off", "low"),
        (Host::OpenAi, "gpt-6-luna", "off", "off"),
        (Host::OpenAi, "o3", "xhigh", "high"),
        (Host::OpenAi, "gpt-4o", "high", ""),
        (Host::Anthropic, "claude-opus-5-5", "off", "low"),
        (Host::Anthropic, "claude-fable-5", "off", "low"),
        (Host::Anthropic, "claude-opus-5", "off", "off"),
        (Host::Anthropic, "claude-sonnet-4-6", "xhigh", "max"),
        (Host::Anthropic, "claude-opus-4-7", "xhigh", "xhigh"),
        (Host::Gemini, "gemini-2.5-pro", "off", "minimal"),
        (Host::Gemini, "gemini-3-pro-preview", "medium", "high"),
        (Host::Gemini, "gemini-4-neon", "max", "xhigh"),
        (Host::Mistral, "mistral-small-latest", "minimal", "high"),
        (Host::Mistral, "mistral-large-4", "off", "low"),
        (Host::Groq, "openai/gpt-oss-20b", "off", "low"),
        (Host::OpenRouter, "openai/gpt-5-mini", "off", "minimal"),
    ] {
        let expected = (reasoning(sent), usize::from(asked != sent));
        assert_eq!(fit(&model(host, name), reasoning(asked)), expected, "{name} {asked}");
    }
}

#[test]
fn sampling_goes_where_it_is_taken() {
    for (host, name, level, temperature, top_p) in [
        (Host::OpenAi, "gpt-5.5", "", None, None),
        (Host::OpenAi, "gpt-5.5", "off", Some(0.5), Some(0.9)),
        (Host::OpenAi, "gpt-5.4", "", Some(0.5), Some(0.9)),
        (Host::OpenAi, "gpt-5.4", "low", None, None),
        (Host::OpenAi, "gpt-5-chat-latest", "", Some(0.5), Some(0.9)),
        (Host::Anthropic, "claude-sonnet-4-20250514", "", Some(0.5), Some(0.9)),
        (Host::Anthropic, "claude-haiku-4-5", "", Some(0.5), None),
        (Host::Anthropic, "us.anthropic.claude-opus-4-7-v1:0", "off", None, None),
    ] {
        let (sent, warnings) = fit(&model(host, name), reasoning(level).with_temperature(0.5).with_top_p(0.9));
        let left_out = [temperature, top_p].iter().filter(|value| value.is_none()).count();
        assert_eq!((sent.temperature, sent.top_p, warnings), (temperature, top_p, left_out), "{name} {level}");
    }
}

#[test]
fn tools_on_chat_completions_limit_reasoning() {
    for (name, asked, sent) in
        [("gpt-5.4", "", ""), ("gpt-5.4", "high", "off"), ("gpt-5.5", "high", ""), ("gpt-5.6", "", "off")]
    {
        let expected = (reasoning(sent), usize::from(asked != sent));
        assert_eq!(fit(&model(Host::OpenAiChat, name), reasoning(asked)), expected, "{name}");
        assert_eq!(fit(&model(Host::OpenAi, name), reasoning(asked)), (reasoning(asked), 0), "{name}");
    }
}

#[test]
fn a_tool_that_cannot_be_forced_is_offered_alone() {
    let options = call(ModelParams::new().with_tool_choice(ToolChoice::Tool("b".into())));
    let (fitted, warnings) = model(Host::Anthropic, "claude-sonnet-5-5").fit(&options);
    let offered: Vec<_> = fitted.tools().iter().map(|tool| &*tool.name).collect();
    assert_eq!((offered, &fitted.params().tool_choice, warnings.len()), (vec!["b"], &Some(ToolChoice::Auto), 1));
}

#[test]
fn an_unknown_model_gets_what_the_caller_asked_for() {
    let params = ModelParams::new().with_temperature(0.5).with_top_p(0.9).with_tool_choice(ToolChoice::Required);
    let params = params.with_reasoning(Reasoning::Effort(Effort::Max));
    for (host, name) in
        [(Host::OpenAi, "gpt-7"), (Host::OpenAi, "o3po"), (Host::Gemini, "m"), (Host::SelfHosted, "gpt-5")]
    {
        assert_eq!(fit(&model(host, name), params.clone()), (params.clone(), 0), "{name}");
    }
}

#[test]
fn the_configuration_overrides_a_row() {
    let row = json!({ "like": "gpt-5", "efforts": ["off", "high"], "context_window": 9000 });
    let deployed = overridden(Host::OpenAi, "ours", row).unwrap();
    assert_eq!(deployed.context_window(), Some(9000));
    assert_eq!(fit(&deployed, reasoning("low").with_temperature(0.5)), (reasoning("high"), 2));

    let shorter = overridden(Host::Anthropic, "claude-haiku-4-5", json!({ "max_output_tokens": 10_000 })).unwrap();
    assert_eq!((shorter.default_max_tokens, shorter.context_window()), (Some(10_000), Some(190_000)));

    let error = overridden(Host::OpenAi, "ours", json!({ "window": 1 })).unwrap_err();
    assert!(error.message().contains("for ours: unknown field `window`"), "{error}");
}
