//! Runs in which the provider uses tools of its own.

use art_agent::RunSettings;
use art_core::{Citation, FinishReason, Metadata, ModelParams, Opaque, ProviderTool, Usage};
use art_testkit::{ScriptedModel, ScriptedReply};
use serde_json::json;

use crate::support::*;

fn searching(settings: RunSettings) -> RunSettings {
    settings.with_params(ModelParams::new().with_provider_tool(ProviderTool::WebSearch))
}

fn after_search(reply: ScriptedReply, pages: &[&str]) -> ScriptedReply {
    let mut metadata = Metadata::new();
    metadata.provider_tool_calls = Some(5);
    pages.iter().for_each(|url| Citation::add_to(&mut metadata.citations, url, None));
    reply.with_event(Opaque::new("test", json!({"found": "a page"}))).with_event(metadata)
}

#[tokio::test]
async fn a_run_gathers_its_sources_and_counts_no_search_as_its_own_call() {
    let paused = after_search(ScriptedReply::new(), &["https://a.example/"]).with_finish(FinishReason::Paused);
    let model = ScriptedModel::new([paused, after_search(say("So."), &["https://b.example/", "https://a.example/"])]);
    let agent = agent(&model, searching(RunSettings::default()));
    let result = agent.run("Search.").thread("t").await.unwrap();

    assert_eq!(json!(result.citations), json!([{"url": "https://a.example/"}, {"url": "https://b.example/"}]));
    assert_eq!(result.tool_calls_made, []);
    assert!(json!(model.prompts()[1]).to_string().contains("a page"));
    assert_eq!(json!(agent.threads().get("t").records().await.unwrap()[0])["v"], 2);
    assert_replays(&agent, "t", &result).await;
}

#[tokio::test]
async fn input_that_was_counted_for_each_search_does_not_bring_on_a_summary() {
    let filler = "word ".repeat(400);
    let first = calculate("1").with_text(&filler);
    let model =
        ScriptedModel::new([first, after_search(calculate("2"), &[]).with_usage(Usage::new(50_000, 9)), say("So.")]);
    let mut settings = searching(RunSettings::default());
    settings.context_window = Some(20_000);
    let result = agent(&model, settings).run("Search.").await.unwrap();
    assert_eq!((result.model_calls, result.usage.input_tokens >= Some(50_000)), (3, true));
}

#[tokio::test]
async fn a_planner_is_told_of_them_and_only_the_steps_and_the_answer_get_them() {
    let model = ScriptedModel::new([plan(json!([{"id": 1, "task": "Search."}])), say("Found."), say("So.")]);
    agent(&model, searching(pes())).run("Search.").await.unwrap();
    assert_eq!(
        model.calls().iter().map(|call| call.options.params().provider_tools.len()).collect::<Vec<_>>(),
        [0, 1, 1]
    );
    assert!(all_text(&model.prompts()[0]).contains("can search the web by itself"));
}
