//! A run uses the key that it began with, or none.

use art_agent::{Agent, AgentBuilder, AgentTool, Decision, RunError, RunResult, Team};
use art_core::{
    AdapterOptions, Error, ErrorKind, ProviderConfig, Result,
    journal::{Journal, MemoryJournal},
};
use art_testkit::ScriptedModel;
use art_tools::ToolRegistry;

use crate::support::*;

fn model_with(url: Option<&str>, key: Option<&str>) -> ProviderConfig {
    let mut options = AdapterOptions::new();
    options.base_url = url.map(Into::into);
    options.api_key = key.map(Into::into);
    ProviderConfig::new("test", "model").with_options(options)
}

fn platform(model: &ScriptedModel, journal: impl Journal + 'static) -> AgentBuilder {
    let builder = Agent::builder(model.clone(), model_with(Some("http://platform"), Some("platform")));
    builder.tools(tools(&Effects::default())).tool_context(suspending()).journal(journal)
}

/// The address and the key of each call.
fn sent(model: &ScriptedModel) -> Vec<String> {
    let describe = |options: &AdapterOptions| {
        format!(
            "{} {}",
            options.base_url.as_deref().unwrap_or("-"),
            options.api_key.as_ref().map_or("-", |key| key.expose())
        )
    };
    model.calls().iter().map(|seen| describe(seen.options.provider().options())).collect()
}

async fn approve(agent: &Agent, model: Option<ProviderConfig>) -> Result<RunResult, RunError> {
    let open = agent.threads().get("t").suspension().await.unwrap().expect("the decision is not used up");
    let run = agent.resume("t").decision(open.id, Decision::approve());
    match model {
        Some(model) => run.model(model).await,
        None => run.await,
    }
}

fn own_models() -> [ProviderConfig; 4] {
    [
        model_with(Some("http://tenant"), Some("tenant")),
        model_with(None, Some("tenant")),
        model_with(Some("http://tenant"), None),
        model_with(Some("http://platform?tenant=1"), Some("tenant")),
    ]
}

#[tokio::test]
async fn after_a_restart_a_run_without_its_own_key_or_address_sends_nothing() {
    for own in own_models() {
        let (journal, model) = (Stored::default(), ScriptedModel::new([call("send", "x"), say("done")]));
        platform(&model, journal.clone()).build().run("Go.").thread("t").model(own.clone()).await.unwrap();
        let restarted = platform(&model, journal).build();

        let failure = approve(&restarted, None).await.unwrap_err();
        assert!(
            failure.error().kind() == ErrorKind::InvalidConfig && failure.to_string().contains("began with its own")
        );
        if own.options().api_key.is_some() {
            let stored = restarted.threads().get("t").last_run().await.unwrap().unwrap().model;
            approve(&restarted, Some(stored)).await.unwrap_err();
        }
        assert_eq!(model.calls().len(), 1);
        approve(&restarted, Some(own)).await.unwrap();
        assert_eq!(sent(&model)[0], sent(&model)[1]);
    }
}

#[tokio::test]
async fn in_the_same_process_both_kinds_of_journal_send_what_the_run_began_with() {
    for own in own_models() {
        let script = || ScriptedModel::new([call("send", "x"), say("done")]);
        let (on_disk, in_memory, memory) = (script(), script(), MemoryJournal::new());
        let agent = platform(&on_disk, Stored::default()).build();
        agent.run("Go.").thread("t").model(own.clone()).await.unwrap();
        approve(&agent, None).await.unwrap();
        platform(&in_memory, memory.clone()).build().run("Go.").thread("t").model(own).await.unwrap();
        approve(&platform(&in_memory, memory).build(), None).await.unwrap();

        assert_eq!(sent(&on_disk)[0], sent(&on_disk)[1]);
        assert_eq!(sent(&on_disk), sent(&in_memory));
    }
}

#[tokio::test]
async fn an_agents_key_goes_only_to_its_own_address() {
    let (journal, model) = (Stored::default(), ScriptedModel::new([call("send", "x"), say("done")]));
    let tenants = Agent::builder(model.clone(), model_with(Some("http://tenant"), Some("tenant")));
    let tenants = tenants.tools(tools(&Effects::default())).tool_context(suspending()).journal(journal.clone()).build();
    tenants.run("Go.").thread("t").await.unwrap();
    let platform = platform(&model, journal).build();
    approve(&platform, None).await.unwrap_err();
    approve(&tenants, None).await.unwrap();

    let own = model_with(Some("http://tenant"), Some("tenant"));
    platform.threads().get("u").update_config(|config| config.model = Some(own.clone())).await.unwrap();
    assert!(platform.run("Go.").thread("u").await.unwrap_err().to_string().contains("its own API key"));
    assert_eq!(sent(&model), ["http://tenant tenant"; 2]);
}

fn vault(name: &str, _: &ProviderConfig) -> Result<AdapterOptions> {
    match name {
        "acme" => Ok(AdapterOptions::new().with_api_key("acme-key")),
        "keyless" => Ok(AdapterOptions::new()),
        _ => Err(Error::new(ErrorKind::NotFound, "no such tenant")),
    }
}

#[tokio::test]
async fn a_named_credential_is_resolved_wherever_the_run_goes_on_and_never_replaced() {
    let (journal, model) = (Stored::default(), ScriptedModel::new([call("send", "x"), say("done")]));
    let agent = || platform(&model, journal.clone());
    for name in ["unknown", "keyless"] {
        let failure = agent().credentials(vault).build().run("Go.").thread("t").credential(name).await.unwrap_err();
        assert!(failure.to_string().contains(name));
    }
    agent().credentials(vault).build().run("Go.").thread("t").credential("acme").await.unwrap();
    assert!(approve(&agent().build(), None).await.unwrap_err().to_string().contains("`acme`"));
    approve(&agent().credentials(vault).build(), None).await.unwrap();
    assert_eq!(sent(&model), ["http://platform acme-key"; 2]);
    assert!(!agent().build().threads().get("t").export().await.unwrap().contains("acme-key"));
}

#[tokio::test]
async fn a_delegate_an_agent_tool_and_a_handoff_use_their_runs_key() {
    for is_named in [false, true] {
        let script = [
            delegate("billing"),
            call("send", "x"),
            say("a"),
            delegate("tool"),
            say("b"),
            transfer("billing"),
            say("c"),
        ];
        let (journal, model) = (Stored::default(), ScriptedModel::new(script));
        let lead = || {
            let inner = AgentTool::new("tool", "", platform(&model, MemoryJournal::new()).build());
            let lead = platform(&model, journal.clone()).name("lead").delegate("billing").handoff("billing");
            let lead = lead.credentials(vault).tools(ToolRegistry::new().with(inner).unwrap()).build();
            Team::new([lead, platform(&model, MemoryJournal::new()).name("billing").build()])
                .unwrap()
                .agent("lead")
                .unwrap()
        };
        let (run, own) = (lead().run("Go.").thread("t"), model_with(Some("http://tenant"), Some("tenant")));
        if is_named { run.credential("acme") } else { run.model(own.clone()) }.await.unwrap();
        approve(&lead(), (!is_named).then_some(own)).await.unwrap();
        assert_eq!(sent(&model), [if is_named { "http://platform acme-key" } else { "http://tenant tenant" }; 7]);
    }
}

#[tokio::test]
async fn a_handoff_through_another_provider_and_back_keeps_the_runs_key() {
    let model = ScriptedModel::new([transfer("other"), transfer("home"), say("done")]);
    let elsewhere = Agent::builder(model.clone(), ProviderConfig::new("elsewhere", "model"));
    let team = Team::new([
        platform(&model, Stored::default()).name("front").handoff("other").build(),
        elsewhere.name("other").handoff("home").build(),
        platform(&model, Stored::default()).name("home").build(),
    ]);
    let own = model_with(Some("http://tenant"), Some("tenant"));
    team.unwrap().agent("front").unwrap().run("Go.").model(own).await.unwrap();
    assert_eq!(sent(&model), ["http://tenant tenant", "- -", "http://tenant tenant"]);
}
