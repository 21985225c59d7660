//! rig: its model for streams and calls, and its agent for the tool loop.

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use rig::{
    Agent, AgentBuilder,
    agent::MultiTurnStreamItem,
    completion::{CompletionRequest, Message},
    driver::Model,
    message::ToolName,
    providers::openai::{OpenAIConfig, wire::Chat},
    streaming::{Item, StreamEvent},
    tool::{DynamicTool, ToolExecutionError, ToolOutput},
};
use workload::{
    Client, KEY, MODEL, Setup,
    text::{QUESTION, Role, SYSTEM},
    tools::{self, Arguments},
};

struct Rig {
    model: Model<Chat>,
    agent: Agent,
}

fn tool(name: String) -> Result<DynamicTool> {
    Ok(DynamicTool::new(ToolName::new(name)?, tools::DESCRIPTION, tools::schema(), |arguments| {
        Box::pin(async move {
            let arguments: Arguments =
                serde_json::from_value(arguments).map_err(|error| ToolExecutionError::other(error.to_string()))?;
            Ok(ToolOutput::text(arguments.run()))
        })
    }))
}

impl Client for Rig {
    async fn new(setup: &Setup) -> Result<Self> {
        let provider = OpenAIConfig::new(KEY).with_base_url(&setup.base_url).client();
        let tools = tools::names().map(tool).collect::<Result<_>>()?;
        let agent = AgentBuilder::new(provider.chat(MODEL)).preamble(SYSTEM).dynamic_tools(tools).build();
        Ok(Self { model: provider.chat(MODEL), agent })
    }

    async fn stream(&self, mut on_text: impl FnMut(&str) + Send) -> Result<()> {
        let mut items = self.model.stream(CompletionRequest::new(QUESTION))?;
        while let Some(item) = items.try_next().await? {
            if let Item::Event(StreamEvent::Text { text, .. }) = item {
                on_text(&text);
            }
        }
        Ok(())
    }

    async fn call(&self, messages: &[(Role, String)]) -> Result<String> {
        let message = |(role, text): &(Role, String)| match role {
            Role::System => Message::system(text),
            Role::User => Message::user(text),
            Role::Assistant => Message::assistant(text),
        };
        let (last, earlier) = messages.split_last().context("there is no message")?;
        let request = CompletionRequest::new(message(last)).messages(earlier.iter().map(message));
        Ok(self.model.call(request).await?.text())
    }

    async fn tool_loop(&self, steps: usize) -> Result<String> {
        let (mut items, mut answer) = (self.agent.prompt(QUESTION).max_turns(steps).stream(), None);
        while let Some(item) = items.try_next().await? {
            if let MultiTurnStreamItem::FinalResponse(response) = item {
                answer = Some(response.output());
            }
        }
        answer.context("the loop has no answer")
    }
}

fn main() -> Result<()> {
    workload::measure::<Rig>()
}
