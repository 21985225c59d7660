//! genai. It has no agent, so the tool loop is the least that a user would write.

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use genai::{
    ModelIden, ModelSpec, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, MessageContent, Tool, ToolResponse},
    resolver::{AuthData, Endpoint},
};
use serde::Deserialize;
use workload::{
    Client, KEY, MODEL, Setup,
    text::{QUESTION, Role, SYSTEM},
    tools::{self, Arguments},
};

struct Genai {
    client: genai::Client,
    model: ModelSpec,
    tools: Vec<Tool>,
}

impl Genai {
    async fn step(&self, request: ChatRequest) -> Result<MessageContent> {
        let options = ChatOptions::default().with_capture_content(true).with_capture_tool_calls(true);
        let mut events = self.client.exec_chat_stream(self.model.clone(), request, Some(&options)).await?.stream;
        let mut content = None;
        while let Some(event) = events.try_next().await? {
            if let ChatStreamEvent::End(end) = event {
                content = end.captured_content;
            }
        }
        content.context("the reply is empty")
    }
}

impl Client for Genai {
    async fn new(setup: &Setup) -> Result<Self> {
        let model = ModelSpec::Target(ServiceTarget {
            model: ModelIden::from_static(AdapterKind::OpenAI, MODEL),
            endpoint: Endpoint::from_owned(format!("{}/", setup.base_url)),
            auth: AuthData::Key(KEY.into()),
        });
        let tool = |name: String| Tool::new(name).with_description(tools::DESCRIPTION).with_schema(tools::schema());
        Ok(Self { client: genai::Client::new()?, model, tools: tools::names().map(tool).collect() })
    }

    async fn stream(&self, mut on_text: impl FnMut(&str) + Send) -> Result<()> {
        let mut events =
            self.client.exec_chat_stream(self.model.clone(), ChatRequest::from_user(QUESTION), None).await?.stream;
        while let Some(event) = events.try_next().await? {
            if let ChatStreamEvent::Chunk(chunk) = event {
                on_text(&chunk.content);
            }
        }
        Ok(())
    }

    async fn call(&self, messages: &[(Role, String)]) -> Result<String> {
        let message = |(role, text): &(Role, String)| match role {
            Role::System => ChatMessage::system(text),
            Role::User => ChatMessage::user(text),
            Role::Assistant => ChatMessage::assistant(text),
        };
        let request = ChatRequest::new(messages.iter().map(message).collect());
        self.client
            .exec_chat(self.model.clone(), request, None)
            .await?
            .into_first_text()
            .context("the reply has no text")
    }

    async fn tool_loop(&self, steps: usize) -> Result<String> {
        let mut request = ChatRequest::from_user(QUESTION).with_system(SYSTEM).with_tools(self.tools.clone());
        for _ in 0..steps {
            let content = self.step(request.clone()).await?;
            let Some(call) = content.tool_calls().pop() else {
                return content.into_first_text().context("the answer has no text");
            };
            let result = ToolResponse::new(call.call_id.clone(), Arguments::deserialize(&call.fn_arguments)?.run());
            request = request.append_message(ChatMessage::assistant(content)).append_message(result);
        }
        bail!("the loop did not end")
    }
}

fn main() -> Result<()> {
    workload::measure::<Genai>()
}
