//! A support agent with two typed tools. Looking up an order is free. A refund needs approval, so the run is suspended,
//! the process exits, and a later process resumes the run from the journal in `support.sqlite`.
//!
//! ```sh
//! cargo run -p art-integration --example support_agent -- ollama:qwen3:8b ticket-1 "Order 1042 came broken. Please refund it."
//! cargo run -p art-integration --example support_agent -- ollama:qwen3:8b ticket-1 --approve   # or --deny
//! ```

use art_agent::{Agent, AgentBuilder, Decision, RunResult};
use art_core::{Approval, ToolContext, ToolSpec};
use art_runtime::{Config, Runtime};
use art_store_sqlite::SqliteJournal;
use art_tools::{FnTool, ToolRegistry};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Deserialize, JsonSchema)]
struct Lookup {
    /// The order's number.
    order: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    /// The order's number.
    order: u32,
    /// How much to pay back, in cents.
    cents: u64,
}

async fn look_up_order(Lookup { order }: Lookup) -> std::result::Result<Value, String> {
    match order {
        1042 => Ok(json!({"item": "Teapot", "paid_cents": 2500, "status": "delivered"})),
        _ => Err(format!("There is no order {order}.")),
    }
}

async fn refund(Refund { order, cents }: Refund) -> String {
    format!("Refunded {cents} cents on order {order}.")
}

fn support_agent(builder: AgentBuilder) -> Result<Agent> {
    let look_up = FnTool::new("look_up_order", "Finds an order.", look_up_order).with_spec(ToolSpec::read_only);
    let refund = FnTool::new("refund", "Pays money back.", refund)
        .with_spec(ToolSpec::needing_approval)
        .with_preview(|Refund { order, cents }, _| async move { Some(format!("{cents} cents on order {order}")) });
    Ok(builder
        .settings(|it| it.with_system_prompt("You help a shop's customers. Look an order up first."))
        .tools(ToolRegistry::new().with(look_up)?.with(refund)?)
        .tool_context(ToolContext::new().with_approver(Approval::Suspend))
        .build())
}

/// Takes a customer's message, or the answer to the refund that the ticket waits for.
async fn handle(agent: &Agent, ticket: &str, input: &str) -> Result<RunResult> {
    let decision = match input {
        "--approve" => Decision::approve(),
        "--deny" => Decision::deny().with_reason("A supervisor declined the refund."),
        message => return Ok(agent.run(message).thread(ticket).await?),
    };
    let open = agent.threads().get(ticket).suspension().await?.ok_or("nothing waits for approval")?;
    Ok(agent.resume(ticket).decision(open.id, decision).await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, ticket, input] = arguments.as_slice() else {
        return Err("usage: support_agent PROVIDER:MODEL TICKET (MESSAGE | --approve | --deny)".into());
    };
    let runtime = Runtime::new(Config::load(None)?)?;
    let agent = support_agent(runtime.agent(model.parse()?).journal(SqliteJournal::open("support.sqlite").await?))?;

    let result = handle(&agent, ticket, input).await?;
    match result.suspension {
        Some(open) => println!("Approve {}: {}?", open.request.call.name(), open.request.preview.unwrap_or_default()),
        None => println!("{}", result.response.unwrap_or_default()),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use art_agent::RunStatus;
    use art_testkit::{ScriptedModel, ScriptedReply};

    use super::*;

    /// Runs up to the refund, and answers from a new agent that shares only the journal's file.
    async fn refund_answered_with(answer: &str) -> Result<RunResult> {
        let model = ScriptedModel::new([
            ScriptedReply::tool_call("look_up_order", json!({"order": 1042})),
            ScriptedReply::tool_call("refund", json!({"order": 1042, "cents": 2500})),
            ScriptedReply::text("That is settled."),
        ]);
        let folder = tempfile::tempdir()?;
        let start = async || {
            let journal = SqliteJournal::open(folder.path().join("support.sqlite")).await?;
            support_agent(Agent::builder(model.clone(), "any:model".parse()?).journal(journal))
        };

        let waiting = handle(&start().await?, "ticket-1", "Refund order 1042.").await?;
        assert_eq!(waiting.status, RunStatus::Suspended);
        assert_eq!(waiting.tool_calls_made.len(), 1);
        assert_eq!(waiting.suspension.unwrap().request.preview.unwrap(), "2500 cents on order 1042");

        handle(&start().await?, "ticket-1", answer).await
    }

    #[tokio::test]
    async fn an_approved_refund_is_paid() -> Result<()> {
        let result = refund_answered_with("--approve").await?;
        assert_eq!(result.tool_calls_made[1].output.render(), "Refunded 2500 cents on order 1042.");
        assert_eq!(result.response.as_deref(), Some("That is settled."));
        Ok(())
    }

    #[tokio::test]
    async fn a_denied_refund_is_not() -> Result<()> {
        let result = refund_answered_with("--deny").await?;
        assert!(result.tool_calls_made[1].output.render().starts_with("[REJECTED]"));
        Ok(())
    }
}
