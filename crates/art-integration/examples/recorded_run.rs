//! An offline test from a recorded run. It fails, with a diff, when the agent's prompt or tools no longer match the
//! recording. No model is called and no tool runs. `recorded_run.jsonl` was recorded from SmolLM2-1.7B-Instruct.
//!
//! ```sh
//! cargo test -p art-integration --example recorded_run
//! cargo run -p art-integration --example recorded_run -- ollama:qwen3:8b   # prints a new recording
//! ```

use art_agent::{Agent, AgentBuilder};
use art_core::{Result, ToolExecutor, ToolSpec};
use art_runtime::{Config, Runtime};
use art_tools::{FnTool, ToolRegistry};

const QUESTION: &str = "What is the weather in Oslo?";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    /// The city's name.
    city: String,
}

fn tools() -> Result<ToolRegistry> {
    let weather = |Place { city }| async move { format!("Rain in {city}") };
    ToolRegistry::new().with(FnTool::new("weather", "Today's weather.", weather).with_spec(ToolSpec::read_only))
}

fn forecaster(builder: AgentBuilder, tools: impl ToolExecutor + 'static) -> Agent {
    builder.settings(|it| it.with_system_prompt("Be brief.")).tools(tools).build()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = std::env::args().nth(1).ok_or("usage: recorded_run PROVIDER:MODEL")?;
    let agent = forecaster(Runtime::new(Config::load(None)?)?.agent(model.parse()?), tools()?);
    agent.run(QUESTION).thread("recording").await?;
    print!("{}", agent.threads().get("recording").export().await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use art_core::ErrorKind;
    use art_testkit::Replayer;

    use super::*;

    /// The agent on the recording. It offers today's tools, so that a change to them is caught too.
    fn replayed() -> Result<(Agent, Replayer)> {
        let replayer = Replayer::parse(include_str!("recorded_run.jsonl"))?;
        let tools = replayer.tools().offering(&tools()?);
        Ok((forecaster(Agent::builder(replayer.clone(), "any:model".parse()?), tools), replayer))
    }

    #[tokio::test]
    async fn the_agent_still_does_what_was_recorded() -> Result<()> {
        let (agent, replayer) = replayed()?;
        let outcome = agent.run(QUESTION).await;
        replayer.finish()?;
        assert_eq!(outcome?.tool_calls_made[0].output.render(), "Rain in Oslo");
        Ok(())
    }

    #[tokio::test]
    async fn a_changed_prompt_is_caught() -> Result<()> {
        let (agent, replayer) = replayed()?;
        assert!(agent.run(QUESTION).guidance("Answer in verse.").await.is_err());
        assert_eq!(replayer.finish().unwrap_err().kind(), ErrorKind::Diverged);
        Ok(())
    }
}
