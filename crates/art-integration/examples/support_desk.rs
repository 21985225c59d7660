//! A support desk for two tenants, each with its own API key. Triage gives refunds to a billing delegate. A refund needs
//! approval, so the process exits, and a later one goes on from the journal in `desk.sqlite`.
//!
//! ```sh
//! export ACME_KEY=... GLOBEX_KEY=...
//! cargo run -p art-integration --example support_desk -- anthropic:MODEL acme "Please refund order 1042."
//! cargo run -p art-integration --example support_desk -- anthropic:MODEL acme --approve
//! ```

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use art_agent::{Agent, AgentBuilder, Decision, Hook, RunResult, Team, Verdict};
use art_core::{
    AdapterOptions, Approval, Error, ErrorKind, Message, ProviderConfig, Result, ToolContext, ToolSpec, async_trait,
};
use art_runtime::{Config, Runtime};
use art_store_sqlite::SqliteJournal;
use art_tools::{FnTool, ToolRegistry};
use serde_json::json;

/// Stands for a database pool: the tenant and the order of each refund.
#[derive(Clone, Default)]
struct Database(Arc<Mutex<Vec<(String, u32)>>>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    /// The order's number.
    order: u32,
}

async fn refund(Refund { order }: Refund, context: ToolContext) -> Result<String> {
    let tenant = context.run_context()["tenant"].as_str().unwrap_or_default();
    context.dependency::<Database>()?.0.lock().unwrap().push((tenant.into(), order));
    Ok(format!("Order {order} is refunded."))
}

struct NoCardNumbers;

#[async_trait]
impl Hook for NoCardNumbers {
    async fn before_run(&self, question: &Message, _: &ToolContext) -> Result<Verdict<Message>> {
        let digits = question.text().replace([' ', '-'], "");
        let has_card = digits.split(|letter: char| !letter.is_ascii_digit()).any(|number| number.len() >= 15);
        Ok(if has_card { Verdict::Block("Please never send a card number.".into()) } else { Verdict::Pass })
    }
}

/// `variables` holds each tenant's key, as `TENANT_KEY`.
fn desk(
    agent: impl Fn() -> AgentBuilder,
    journal: SqliteJournal,
    database: Database,
    variables: HashMap<String, String>,
) -> Result<Agent> {
    let key_of = move |tenant: &str, _: &ProviderConfig| {
        let key = variables.get(&format!("{}_KEY", tenant.to_uppercase()));
        let key = key.ok_or_else(|| Error::new(ErrorKind::InvalidConfig, "this tenant has no key"))?;
        Ok(AdapterOptions::new().with_api_key(key.as_str()))
    };
    let refund =
        FnTool::new_with_context("refund", "Pays an order back.", refund).with_spec(ToolSpec::needing_approval);
    let billing = agent().name("billing").description("Refunds orders.").tools(ToolRegistry::new().with(refund)?);
    let triage = agent()
        .name("triage")
        .system_prompt_from(async |context| {
            Ok(format!("You help the customers of {}.", context.run_context()["tenant"]))
        })
        .delegate("billing")
        .hook(NoCardNumbers)
        .dependency(database)
        .credentials(key_of)
        .tool_context(ToolContext::new().with_approver(Approval::Suspend))
        .journal(journal);
    Team::new([triage.build(), billing.build()])?.agent("triage")
}

/// Takes a customer's message, or the approval of the refund that waits. Each tenant has one thread here.
async fn handle(desk: &Agent, tenant: &str, input: &str) -> Result<RunResult> {
    if input != "--approve" {
        return Ok(desk.run(input).thread(tenant).context(json!({"tenant": tenant})).credential(tenant).await?);
    }
    let open = desk.threads().get(tenant).suspension().await?;
    let open = open.ok_or_else(|| Error::new(ErrorKind::InvalidState, "nothing waits for approval"))?;
    Ok(desk.resume(tenant).decision(open.id, Decision::approve()).await?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, tenant, input] = arguments.as_slice() else {
        return Err("usage: support_desk PROVIDER:MODEL TENANT (MESSAGE | --approve)".into());
    };
    let runtime = Runtime::new(Config::load(None)?)?;
    let model = model.parse::<ProviderConfig>()?;
    let journal = SqliteJournal::open("desk.sqlite").await?;
    let desk = desk(|| runtime.agent(model.clone()), journal, Database::default(), std::env::vars().collect())?;
    let result = handle(&desk, tenant, input).await?;
    match result.suspension {
        Some(open) => println!("Approve {} {}?", open.request.call.name(), open.request.call.arguments()),
        None => println!("{}", result.response.unwrap_or_default()),
    }
    Ok(())
}

#[tokio::test]
async fn each_tenants_refund_is_approved_after_a_restart_and_on_its_own_key() -> Result<(), Box<dyn std::error::Error>>
{
    use art_testkit::{ScriptedModel, ScriptedReply};
    let model = ScriptedModel::from_fn(|prompt, options| match options.tools().find("refund") {
        _ if prompt.iter().any(|message| message.tool_results().next().is_some()) => ScriptedReply::text("Refunded."),
        Some(_) => ScriptedReply::tool_call("refund", json!({"order": 1042})),
        None => ScriptedReply::tool_call("billing", json!({"task": "Refund order 1042."})),
    });
    let folder = tempfile::tempdir()?;
    let database = Database::default();
    let restart = async || {
        let keys = [("ACME_KEY".into(), "a".into()), ("GLOBEX_KEY".into(), "g".into())].into();
        let journal = SqliteJournal::open(folder.path().join("desk.sqlite")).await?;
        desk(|| Agent::builder(model.clone(), ProviderConfig::new("any", "model")), journal, database.clone(), keys)
    };

    let blocked = handle(&restart().await?, "acme", "My card is 4111 1111 1111 1111.").await.unwrap_err();
    for (tenant, input) in
        [("acme", "Refund 1042."), ("globex", "Refund 1042."), ("globex", "--approve"), ("acme", "--approve")]
    {
        handle(&restart().await?, tenant, input).await?;
    }

    assert_eq!(blocked.kind(), ErrorKind::Blocked);
    assert_eq!(*database.0.lock().unwrap(), [("globex".into(), 1042), ("acme".into(), 1042)]);
    let key =
        |seen: &art_testkit::SeenCall| seen.options.provider().options().api_key.clone().unwrap().expose().to_owned();
    assert_eq!(model.calls().iter().map(key).collect::<String>(), "aaggggaa");
    Ok(())
}
