//! Extracts a struct from a letter. A transient failure is retried, a model that keeps failing gives way to a second
//! one, and an answer of the wrong shape goes back to the model to be mended.
//!
//! ```sh
//! cargo run -p art-integration --example typed_extraction -- ollama:qwen3:8b ollama:llama3.2
//! ```

use art_agent::Agent;
use art_core::{ProviderConfig, ReasoningEngine, Result};
use art_manager::{Engine, Fallback, Retry};
use art_runtime::{Config, Runtime};

const LETTER: &str = "Dear Ada Lovelace, please pay 129.50 euros for the punched cards by 1 March 2027.";

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Invoice {
    /// Who has to pay.
    customer: String,
    /// The total, in cents.
    total_cents: u64,
    /// The due date as YYYY-MM-DD, if the letter gives one.
    due: Option<String>,
}

async fn extract(
    engine: impl ReasoningEngine + 'static,
    [first, second]: [ProviderConfig; 2],
    letter: &str,
) -> Result<Invoice> {
    // In this order, each model gets its retries before the next is asked.
    let engine = Fallback::new(Retry::new(engine).with_retries(1), [second]);
    let agent = Agent::builder(engine, first)
        .settings(|it| it.with_system_prompt("Extract the invoice from the letter."))
        .build();
    Ok(agent.run(letter).typed().await?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [first, second] = arguments.as_slice() else {
        return Err("usage: typed_extraction PROVIDER:MODEL FALLBACK_PROVIDER:MODEL".into());
    };
    let runtime = Runtime::new(Config::load(None)?)?;
    // Not `runtime.engine()`: that already retries, and the attempts would multiply.
    let engine = Engine::new(runtime.manager().clone());
    println!("{:#?}", extract(engine, [first.parse()?, second.parse()?], LETTER).await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use art_core::{Error, ErrorKind};
    use art_testkit::{ScriptedModel, ScriptedReply};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_second_model_takes_over_and_mends_its_answer() -> Result<()> {
        let model = ScriptedModel::from_fn(|prompt, options| match (options.provider().model_id(), prompt.len()) {
            ("busy", _) => ScriptedReply::error(Error::new(ErrorKind::Overloaded, "Too busy.")),
            (_, 2) => ScriptedReply::text(r#"{"customer": "Ada Lovelace", "total_cents": "129.50"}"#),
            _ => ScriptedReply::text(r#"{"customer": "Ada Lovelace", "total_cents": 12950, "due": "2027-03-01"}"#),
        });

        let invoice = extract(model.clone(), ["any:busy".parse()?, "any:spare".parse()?], LETTER).await?;

        let due = Some("2027-03-01".into());
        assert_eq!(invoice, Invoice { customer: "Ada Lovelace".into(), total_cents: 12950, due });
        let asked: Vec<_> = model.calls().iter().map(|call| call.options.provider().model_id().to_owned()).collect();
        // The repair is a new call, so it starts at the head of the chain again.
        assert_eq!(asked, ["busy", "busy", "spare", "busy", "busy", "spare"]);
        Ok(())
    }
}
