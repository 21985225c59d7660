//! Costs and `--budget-usd`.

use art_core::Usage;
use art_testkit::{
    ScriptedReply,
    strict::{StrictProvider, Wire},
};
use serde_json::json;

use crate::sandbox::Sandbox;

fn calculate() -> ScriptedReply {
    ScriptedReply::tool_call("calculator", json!({"expression": "1"})).with_usage(Usage::new(900, 100))
}

#[tokio::test]
async fn a_cap_needs_a_price_and_a_higher_one_continues_the_run() {
    let done = ScriptedReply::text("done").with_usage(Usage::new(900, 100));
    let (sandbox, _provider) = Sandbox::scripted([calculate(), calculate(), done]).await;
    let refused = sandbox.art(&["run", "--json", "--thread", "t", "--budget-usd", "0.01", "Go."]).await.json(2);
    let message = refused["error"]["message"].as_str().unwrap();
    let (_, table) = message.split_once(" under ").unwrap();

    std::fs::write(sandbox.home().join("art.toml"), format!("{table}\nprice = {{ input = 5, output = 15 }}")).unwrap();
    let stopped = sandbox.art(&["resume", "--json", "t"]).await.json(4);
    assert_eq!((&stopped["status"], &stopped["usage"]["cost"]), (&json!("budget_exceeded"), &json!({"usd": 0.012})));
    let result = sandbox.art(&["resume", "--json", "t", "--budget-usd", "0.02"]).await.json(0);
    assert_eq!(result["usage"]["cost"], json!({"usd": 0.018}));
    assert_eq!(sandbox.art(&["replay", "--json", "t"]).await.json(0)["usage"], result["usage"]);
}

#[tokio::test]
async fn the_files_cap_holds_and_a_wrong_one_is_refused() {
    let (sandbox, _provider) = Sandbox::scripted([calculate()]).await;
    let write = |usd: &str| {
        let price = "[providers.openai-compatible.models.m]\nprice = { input = 5, output = 15 }";
        std::fs::write(sandbox.home().join("art.toml"), format!("budget = {{ usd = {usd} }}\n{price}")).unwrap();
    };
    write("0.005");
    let stopped = sandbox.art(&["run", "Go."]).await;
    assert!(stopped.code == 4 && stopped.stderr.contains("It has cost $0.00600."), "{}", stopped.stderr);
    for wrong in ["0", "-1", "nan", "inf"] {
        assert_eq!(sandbox.art(&["run", &format!("--budget-usd={wrong}"), "Go."]).await.code, 2, "{wrong}");
    }
    write("nan");
    assert!(sandbox.art(&["run", "Go."]).await.stderr.contains("`usd` is a number above 0"));
}

#[tokio::test]
async fn a_call_has_its_list_price_with_the_input_of_a_cut_attempt() {
    let mut usage = Usage::new(2000, 100);
    usage.cached_tokens = Some(1000);
    let reply = ScriptedReply::text("Hello.").with_usage(usage);
    let provider =
        StrictProvider::start(Wire::Anthropic, [reply.clone(), reply.clone().then_cut(), reply]).await.unwrap();
    let sandbox = Sandbox::new(provider.base_url());
    for cost in [json!({"usd": 0.0016}), json!({"at_least_usd": 0.0027, "unreported_calls": 1})] {
        let mut call = sandbox.command(&["call", "--json", "-m", "anthropic:claude-haiku-4-5", "Hello"]);
        call.env("ANTHROPIC_BASE_URL", provider.base_url()).env("ANTHROPIC_API_KEY", "test-key");
        assert_eq!(crate::sandbox::Outcome::from(call.output().await.unwrap()).json(0)["usage"]["cost"], cost);
    }
}
